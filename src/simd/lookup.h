/* Kernel values from a row of a table of metrics. Columns that are neighbours there load at once. */

enum { INTO_L2 = 2 }; /* a prefetch's locality. That cache can have more requests under way than L1 */

/* The metrics of the points from j on. Also prefetches those of a later row. */
INLINE wide metrics_at(const double *row, const double *later_row, Columns columns, ptrdiff_t j) {
    const ptrdiff_t *offsets = columns.offsets + j;
    if (columns.run_lengths[j] >= WIDE_LANES) {
        __builtin_prefetch(later_row + offsets[0], 0, INTO_L2);
        return load_wide(row + offsets[0]);
    }
    wide metrics = {0};
    UNROLLED for (int lane = 0; lane < WIDE_LANES; lane++) {
        if (later_row != row) __builtin_prefetch(later_row + offsets[lane], 0, INTO_L2);
        metrics[lane] = row[offsets[lane]];
    }
    return metrics;
}

INLINE void look_up_shaped(const Shape shape, const Formula *formula, const double *row,
                           const double *later_row, Columns columns, ptrdiff_t length, real *out) {
    const wide scale = splat_wide(formula->scale), offset = splat_wide(formula->offset);
    const int64_t degree = formula->degree;
    for (ptrdiff_t strip = 0; strip < length; strip += STRIP) {
        for (ptrdiff_t j = strip; j < strip + STRIP; j += WIDE_LANES)
            store_narrowed(out + j, scale * metrics_at(row, later_row, columns, j) + offset);
        for (ptrdiff_t j = strip; j < strip + STRIP; j += LANES)
            store(out + j, shaped(shape, load(out + j), degree));
    }
}

static void look_up(const Formula *formula, const double *row, const double *later_row,
                    Columns columns, ptrdiff_t length, void *out) {
#define LOOK_UP(shape) look_up_shaped(shape, formula, row, later_row, columns, length, out)
    WITH_CONSTANT_SHAPE(formula->shape, LOOK_UP)
#undef LOOK_UP
}
