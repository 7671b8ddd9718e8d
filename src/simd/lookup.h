/* Kernel values from a triangle of metrics, as in fastsvm/_sharing/triangle.py.
 *
 * A query's own row is read from start to end, several neighbours at once. Points beyond its end
 * have their values in the query's column. That is read a strip at a time for all queries, since
 * neighbouring queries share its cache lines.
 */

enum {
    INTO_L2 = 2, /* a prefetch's locality. That cache can have more requests under way than L1 */
    VALUES_AHEAD = 256, /* so many take about as long as a fetch from main memory */
    LINE_VALUES = PANEL_BYTES / sizeof(double),
};

/* Which row has the values between a query and a strip of points. */
typedef enum { OF_QUERY, OF_POINT, OF_EITHER } Owner;

INLINE const double *address_of(const Owner owner, const Query *query, TablePoints points,
                                ptrdiff_t j) {
    const int is_own = owner == OF_EITHER ? points.places[j] < query->count : owner == OF_QUERY;
    const double *row = is_own ? query->values : points.rows[j];
    return row + (is_own ? points.places[j] : query->place);
}

/* The metrics of the points from j on. Also prefetches those of a `later` query, unless NULL. */
INLINE wide metrics_at(const Owner owner, const Query *query, const Query *later,
                       TablePoints points, ptrdiff_t j) {
    if (owner == OF_QUERY && points.run_lengths[j] >= WIDE_LANES) {
        if (later) __builtin_prefetch(address_of(owner, later, points, j), 0, INTO_L2);
        return load_wide(address_of(owner, query, points, j));
    }
    wide metrics = {0};
    UNROLLED for (int lane = 0; lane < WIDE_LANES; lane++) {
        if (later) __builtin_prefetch(address_of(owner, later, points, j + lane), 0, INTO_L2);
        metrics[lane] = *address_of(owner, query, points, j + lane);
    }
    return metrics;
}

INLINE void look_up_strip(const Shape shape, const Owner owner, const Formula *formula, Query query,
                          const Query *later, TablePoints points, ptrdiff_t start, real *out) {
    const wide scale = splat_wide(formula->scale), offset = splat_wide(formula->offset);
    const int64_t degree = formula->degree;
    for (ptrdiff_t j = start; j < start + STRIP; j += WIDE_LANES)
        store_narrowed(out + j, scale * metrics_at(owner, &query, later, points, j) + offset);
    for (ptrdiff_t j = start; j < start + STRIP; j += LANES)
        store(out + j, shaped(shape, load(out + j), degree));
}

INLINE void look_up_shaped(const Shape shape, const Formula *formula, const Query *queries,
                           ptrdiff_t n_queries, TablePoints points, ptrdiff_t length, void **out) {
#define LOOK_UP(owner, later) \
    look_up_strip(shape, owner, formula, queries[r], later, points, start, out[r])
    const ptrdiff_t ahead = 1 + VALUES_AHEAD / length;
    for (ptrdiff_t r = 0; r < n_queries; r++) {
        const Query later = queries[r + ahead < n_queries ? r + ahead : r];
        for (ptrdiff_t start = 0; start < length; start += STRIP)
            if (points.last_places[start / STRIP] < queries[r].count)
                LOOK_UP(OF_QUERY, r + ahead < n_queries ? &later : NULL);
    }
    for (ptrdiff_t start = 0; start < length; start += STRIP) {
        const ptrdiff_t next = start + STRIP < length && n_queries > 1 ? start + STRIP : length;
        ptrdiff_t fetched = -1; /* the column's last cache line to be prefetched, roughly */
        for (ptrdiff_t r = 0; r < n_queries; r++) {
            const ptrdiff_t count = queries[r].count, line = queries[r].place / LINE_VALUES;
            if (next < length && points.last_places[next / STRIP] >= count && line != fetched) {
                for (ptrdiff_t j = next; j < next + STRIP; j++)
                    __builtin_prefetch(address_of(OF_EITHER, queries + r, points, j), 0, INTO_L2);
                fetched = line;
            }
            if (points.first_places[start / STRIP] >= count)
                LOOK_UP(OF_POINT, NULL);
            else if (points.last_places[start / STRIP] >= count)
                LOOK_UP(OF_EITHER, NULL);
        }
    }
#undef LOOK_UP
}

static void look_up(const Formula *formula, const Query *queries, ptrdiff_t n_queries,
                    TablePoints points, ptrdiff_t length, void **out) {
#define WITH_SHAPE(shape) look_up_shaped(shape, formula, queries, n_queries, points, length, out)
    WITH_CONSTANT_SHAPE(formula->shape, WITH_SHAPE)
#undef WITH_SHAPE
}
