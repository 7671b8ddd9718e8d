/* Copies a symmetric matrix across its diagonal, a square of vectors at a time. */

/* Interleaving the first half of the vectors with the second rotates each value's index, whose bits
 * are its row and then its lane, by one bit. So doing it once per bit of a lane swaps the two. */
INLINE void transpose_vectors(vec *rows) {
    UNROLLED for (int bit = 1; bit < LANES; bit *= 2) {
        vec mixed[LANES];
        UNROLLED for (int r = 0; r < LANES; r++)
            mixed[r] = interleaved(rows[r / 2], rows[r / 2 + LANES / 2], r % 2);
        UNROLLED for (int r = 0; r < LANES; r++) rows[r] = mixed[r];
    }
}

INLINE void mirror_on_diagonal(real **rows, ptrdiff_t start) {
    for (ptrdiff_t i = start; i < start + LANES; i++)
        for (ptrdiff_t j = start; j < i; j++) rows[j][i] = rows[i][j];
}

enum { MIRRORED_AHEAD = 32 }; /* rows, which take about as long as a fetch from main memory */

static void mirror(void **untyped_rows, ptrdiff_t start, ptrdiff_t first, ptrdiff_t stop) {
    real **rows = (real **)untyped_rows;
    for (ptrdiff_t j = first; j < stop; j += LANES) {
        if (j >= start) mirror_on_diagonal(rows, j);
        for (ptrdiff_t i = j < start ? start : j + LANES; i < start + STRIP; i += LANES) {
            vec square[LANES];
            UNROLLED for (int r = 0; r < LANES; r++) square[r] = load(rows[i + r] + j);
            transpose_vectors(square);
            UNROLLED for (int r = 0; r < LANES; r++) store(rows[j + r] + i, square[r]);
            if (j + MIRRORED_AHEAD + LANES > start) continue;
            UNROLLED for (int r = 0; r < LANES; r++)
                __builtin_prefetch(rows[j + MIRRORED_AHEAD + r] + i, 1, INTO_L2);
        }
    }
}
