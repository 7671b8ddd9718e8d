/* Passes over the gradient and the slopes. loops.h says what each computes. */

enum { ROWS_AT_ONCE = 4 }; /* spreads the load and store of a sum over this many products */

INLINE void accumulate_rows(const int n_rows, double *sums, const real *const *rows,
                            const double *coef, ptrdiff_t length) {
    const real *row[ROWS_AT_ONCE];
    wide factor[ROWS_AT_ONCE];
    UNROLLED for (int r = 0; r < n_rows; r++) row[r] = rows[r], factor[r] = splat_wide(coef[r]);
    for (ptrdiff_t j = 0; j + WIDE_LANES <= length; j += WIDE_LANES) {
        wide sum = load_wide(sums + j);
        UNROLLED for (int r = 0; r < n_rows; r++)
            sum = madd_wide(factor[r], load_widened(row[r] + j), sum);
        store_wide(sums + j, sum);
    }
}

static void accumulate(double *sums, void **untyped_rows, const double *coef, ptrdiff_t n_rows,
                       ptrdiff_t length) {
    const real *rows[ROWS_AT_ONCE];
    double kept[ROWS_AT_ONCE];
    int waiting = 0;
    for (ptrdiff_t j = length - length % WIDE_LANES; j < length; j++) {
        wide sum = splat_wide(sums[j]); /* through the same vector operation, to round alike */
        for (ptrdiff_t r = 0; r < n_rows; r++)
            sum = madd_wide(splat_wide(coef[r]), splat_wide(((real *)untyped_rows[r])[j]), sum);
        sums[j] = sum[0];
    }
    if (length < WIDE_LANES) return;
    for (ptrdiff_t r = 0; r < n_rows; r++) {
        /* With many classes, most of a support vector's coefficients are zero. */
        rows[waiting] = untyped_rows[r], kept[waiting] = coef[r];
        waiting += coef[r] != 0;
        if (waiting == ROWS_AT_ONCE) {
            accumulate_rows(ROWS_AT_ONCE, sums, rows, kept, length);
            waiting = 0;
        }
    }
    for (int r = 0; r < waiting; r++) accumulate_rows(1, sums, rows + r, kept + r, length);
}

/* The products of `group` rows at a time are added up plainly, and those sums with compensation. */
INLINE void compensate_rows(const int n_rows, const int group, CompensatedSums to, void **rows,
                            const double *coef, ptrdiff_t length) {
    const real *row[ROWS_AT_ONCE];
    wide factor[ROWS_AT_ONCE];
    UNROLLED for (int r = 0; r < n_rows; r++) row[r] = rows[r], factor[r] = splat_wide(coef[r]);
    for (ptrdiff_t j = 0; j < length; j += WIDE_LANES) {
        wide sum = load_wide(to.values + j), correction = load_wide(to.corrections + j);
        wide magnitude = load_wide(to.magnitudes + j);
        UNROLLED for (int first = 0; first < n_rows; first += group) {
            wide part = splat_wide(0);
            UNROLLED for (int r = first; r < first + group; r++) {
                wide product = factor[r] * load_widened(row[r] + j);
                part += product;
                magnitude += larger_wide(product, -product);
            }
            /* Knuth's two-sum: the correction gains exactly what the addition rounds away. */
            const wide after = sum + part, added = after - sum;
            correction += (sum - (after - added)) + (part - added);
            sum = after;
        }
        store_wide(to.values + j, sum);
        store_wide(to.corrections + j, correction);
        store_wide(to.magnitudes + j, magnitude);
    }
}

INLINE void compensate_all(const int group, CompensatedSums to, void **rows, const double *coef,
                           ptrdiff_t n_rows, ptrdiff_t length) {
    ptrdiff_t r = 0;
    for (; r + ROWS_AT_ONCE <= n_rows; r += ROWS_AT_ONCE)
        compensate_rows(ROWS_AT_ONCE, group, to, rows + r, coef + r, length);
    for (; r < n_rows; r++) compensate_rows(1, 1, to, rows + r, coef + r, length);
}

static void accumulate_compensated(CompensatedSums to, void **rows, const double *coef,
                                   ptrdiff_t n_rows, ptrdiff_t length) {
    compensate_all(ROWS_AT_ONCE, to, rows, coef, n_rows, length);
}

static void accumulate_each_compensated(CompensatedSums to, void **rows, const double *coef,
                                        ptrdiff_t n_rows, ptrdiff_t length) {
    compensate_all(1, to, rows, coef, n_rows, length);
}

static void scan(const double *gradient, const double *rise, const double *fall, ptrdiff_t length,
                 double *tops, double *bottoms) {
    for (ptrdiff_t strip = 0; strip < length / STRIP; strip++) {
        wide top = splat_wide(-INFINITY), depth = top;
        for (ptrdiff_t j = strip * STRIP; j < (strip + 1) * STRIP; j += WIDE_LANES) {
            wide g = load_wide(gradient + j);
            top = larger_wide(g + load_wide(rise + j), top);
            depth = larger_wide(-(g + load_wide(fall + j)), depth);
        }
        tops[strip] = largest_wide_lane(top);
        bottoms[strip] = -largest_wide_lane(depth);
    }
}

/* A running maximum per lane, and where it was last seen. Positions are held as reals, which is
 * exact for a working set's length, so that a vector maximum can update them too. */
typedef struct {
    vec value, at, next; /* `next` has the positions of the vector that comes next */
} RunningMax;

INLINE RunningMax empty_max(void) {
    return (RunningMax){splat(-INFINITY), splat(0), __builtin_convertvector(lane_numbers(), vec)};
}

INLINE void update_max(RunningMax *running, vec value) {
    running->at = larger(running->at, (vec)((ivec)(value >= running->value) & (ivec)running->next));
    running->value = larger(value, running->value);
    running->next += splat(LANES);
}

INLINE ptrdiff_t position_of(const RunningMax *running, vec largest) {
    return (ptrdiff_t)largest_lane((vec)((ivec)(running->value == largest) & (ivec)running->at))[0];
}

static Extremes shift_slopes(void *untyped_up, void *untyped_down, const void *untyped_i,
                             const void *untyped_j, double step, ptrdiff_t length) {
    real *up = untyped_up, *down = untyped_down;
    const real *row_i = untyped_i, *row_j = untyped_j;
    const vec factor = splat(step);
    RunningMax top = empty_max();
    vec bottom = splat(INFINITY);
    for (ptrdiff_t k = 0; k < length; k += LANES) {
        vec difference = load(row_j + k) - load(row_i + k);
        vec upward = madd(factor, difference, load(up + k));
        vec downward = madd(factor, difference, load(down + k));
        store(up + k, upward);
        store(down + k, downward);
        update_max(&top, upward);
        bottom = smaller(downward, bottom);
    }
    vec largest = largest_lane(top.value);
    return (Extremes){largest[0], -largest_lane(-bottom)[0], position_of(&top, largest)};
}

static ptrdiff_t best_partner(const void *untyped_down, const void *untyped_diagonal,
                              const void *untyped_i, double top, double diagonal_i,
                              double least_curvature, ptrdiff_t length) {
    const real *down = untyped_down, *diagonal = untyped_diagonal, *row_i = untyped_i;
    RunningMax best = empty_max();
    for (ptrdiff_t k = 0; k < length; k += LANES) {
        vec slope = larger(splat(top) - load(down + k), splat(0));
        vec curvature = madd(splat(-2), load(row_i + k), load(diagonal + k) + splat(diagonal_i));
        update_max(&best, slope * slope / larger(curvature, splat(least_curvature)));
    }
    return position_of(&best, largest_lane(best.value));
}
