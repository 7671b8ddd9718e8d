/* One table of vector loops. The build sets the instruction set, BITS and the name TABLE. */
#include "vector.h"

#include "shapes.h"
#include "slopes.h"
#include "tile.h"

const Loops TABLE = {tile, accumulate, accumulate_compensated, scan, shift_slopes, best_partner};
