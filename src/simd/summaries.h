/* Passes over the user's dense rows, as they lie in memory. loops.h says what each computes. */

static uint64_t fingerprint(const void *untyped_row, const uint64_t *keys, ptrdiff_t width) {
    const real *row = untyped_row;
    uint64_t total = 0;
    for (ptrdiff_t k = 0; k < width; k++) total += fingerprint_term(row[k], keys[k]);
    return total;
}

/* Each sum stays in a register while it takes the rows in order. */
static void add_moments(const void *untyped_rows, ptrdiff_t n_rows, ptrdiff_t width,
                        const double *origin, double *sums) {
    const real *rows = untyped_rows;
    double *squares = sums + width, *counts = squares + width;
    ptrdiff_t k = 0;
    for (; k + WIDE_LANES <= width; k += WIDE_LANES) {
        wide sum = load_wide(sums + k), square = load_wide(squares + k);
        wide count = load_wide(counts + k);
        for (ptrdiff_t r = 0; r < n_rows; r++) {
            const wide x = load_widened(rows + r * width + k), deviation = x - load_wide(origin + k);
            sum += deviation;
            square += deviation * deviation;
            count += one_unless_zero(x);
        }
        store_wide(sums + k, sum);
        store_wide(squares + k, square);
        store_wide(counts + k, count);
    }
    for (; k < width; k++) {
        double sum = sums[k], square = squares[k];
        ptrdiff_t count = 0;
        for (ptrdiff_t r = 0; r < n_rows; r++) {
            const double x = rows[r * width + k], deviation = x - origin[k];
            sum += deviation;
            square += deviation * deviation;
            count += x != 0;
        }
        sums[k] = sum, squares[k] = square, counts[k] += count;
    }
}
