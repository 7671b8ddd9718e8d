/* One table of vector loops. The build sets the instruction set, BITS and the name TABLE. */
#include "vector.h"

#include "in_place.h"
#include "shapes.h"

#include "compact.h"
#include "gridding.h"
#include "lookup.h"
#include "shapley.h"
#include "slopes.h"
#include "summaries.h"
#include "tile.h"
#include "transpose.h"

const Loops TABLE = {
    tile, look_up, mirror, compare_in_place, fingerprint, add_moments,
    accumulate, accumulate_compensated, accumulate_each_compensated,
    scan, shift_slopes, best_partner,
    COMPACT_LOOPS, GRIDDING_LOOPS, SHAPLEY_LOOP,
};
