/* Moves values between points and the nodes of a regular grid, with Gaussian weights. See
 * src/kernels/gauss_grid.pyx. Only the float64 tables have these loops.
 *
 * A window is a stack of *planes*, each a stack of *lines* along the last axis. Consecutive points
 * with the same window are taken together, so that each line is loaded once for all of them.
 */
#if BITS == 64

enum {
    TOGETHER = 4,                     /* points: their sums and weights fill the registers */
    MOST_VECTORS = LANES < 8 ? 2 : 4, /* of a line, at once */
};

/* A point's weight at a node is the product of one of these from each axis. */
typedef struct {
    double along[GRID_AXES][LARGEST_WINDOW];
} Weights;

/* The axes that the points lack come first, and have a single node. */
INLINE int nodes_on(const Grid *grid, int axis, const int window) {
    return axis < GRID_AXES - grid->n_axes ? 1 : window;
}

INLINE void weigh(const int window, const Grid *grid, const GridPoint *point, Weights *weights) {
    const vec steps = __builtin_convertvector(lane_numbers(), vec);
    for (int axis = 0; axis < GRID_AXES - grid->n_axes; axis++) weights->along[axis][0] = 1;
    for (int axis = GRID_AXES - grid->n_axes; axis < GRID_AXES; axis++)
        UNROLLED for (int node = 0; node < window; node += LANES) {
            const vec distance = splat(point->place[axis]) - (steps + splat(node));
            vec weight = splat(grid->exponent) * distance * distance;
            decay(1, &weight, LEAST_EXPONENT);
            store(weights->along[axis] + node, weight);
        }
}

INLINE void spread_points(const int window, const int n_points, const Grid *grid,
                          const GridPoint *points, const double *coef, int share, int n_shares) {
    const int n_vectors = window / LANES < MOST_VECTORS ? window / LANES : MOST_VECTORS;
    const ptrdiff_t *strides = grid->strides;
    const int n_lines = nodes_on(grid, 2, window), n_inner = nodes_on(grid, 1, window);
    const int first = n_shares == 1 ? 0 : (points->corner / strides[1] + share) % n_shares;
    Weights weights[TOGETHER];
    for (int p = 0; p < n_points; p++) weigh(window, grid, points + p, weights + p);
    for (int a = 0; a < nodes_on(grid, 0, window); a++) {
        /* A plane belongs to the share that brings its number up to a multiple of n_shares. */
        const int ahead = n_shares == 1 ? 0 : (first + a * (strides[0] / strides[1])) % n_shares;
        for (int b = ahead ? n_shares - ahead : 0; b < n_inner; b += n_shares)
            for (int column = 0; column < window; column += n_vectors * LANES) {
                double *line = grid->values + points->corner + a * strides[0] + b * strides[1];
                vec scaled[TOGETHER][MOST_VECTORS];
                UNROLLED for (int p = 0; p < n_points; p++)
                    UNROLLED for (int v = 0; v < n_vectors; v++)
                        scaled[p][v] =
                            splat(coef[p] * weights[p].along[0][a] * weights[p].along[1][b]) *
                            load(weights[p].along[3] + column + v * LANES);
                line += column;
                for (int c = 0; c < n_lines; c++, line += strides[2])
                    UNROLLED for (int v = 0; v < n_vectors; v++) {
                        vec sum = load(line + v * LANES);
                        UNROLLED for (int p = 0; p < n_points; p++)
                            sum = madd(splat(weights[p].along[2][c]), scaled[p][v], sum);
                        store(line + v * LANES, sum);
                    }
            }
    }
}

INLINE void gather_points(const int window, const int n_points, const Grid *grid,
                          const GridPoint *points, double *sums) {
    const int n_vectors = window / LANES < MOST_VECTORS ? window / LANES : MOST_VECTORS;
    const ptrdiff_t *strides = grid->strides;
    const int n_lines = nodes_on(grid, 2, window), n_inner = nodes_on(grid, 1, window);
    Weights weights[TOGETHER];
    vec totals[TOGETHER] = {{0}};
    for (int p = 0; p < n_points; p++) weigh(window, grid, points + p, weights + p);
    for (int a = 0; a < nodes_on(grid, 0, window); a++)
        for (int b = 0; b < n_inner; b++)
            for (int column = 0; column < window; column += n_vectors * LANES) {
                const double *line =
                    grid->values + points->corner + a * strides[0] + b * strides[1] + column;
                vec plane[TOGETHER][MOST_VECTORS];
                UNROLLED for (int p = 0; p < n_points; p++)
                    UNROLLED for (int v = 0; v < n_vectors; v++) plane[p][v] = splat(0);
                for (int c = 0; c < n_lines; c++, line += strides[2])
                    UNROLLED for (int v = 0; v < n_vectors; v++) {
                        const vec nodes = load(line + v * LANES);
                        UNROLLED for (int p = 0; p < n_points; p++)
                            plane[p][v] = madd(splat(weights[p].along[2][c]), nodes, plane[p][v]);
                    }
                UNROLLED for (int p = 0; p < n_points; p++) {
                    vec sum = splat(0);
                    UNROLLED for (int v = 0; v < n_vectors; v++)
                        sum = madd(load(weights[p].along[3] + column + v * LANES), plane[p][v], sum);
                    totals[p] = madd(splat(weights[p].along[0][a] * weights[p].along[1][b]), sum,
                                     totals[p]);
                }
            }
    UNROLLED for (int p = 0; p < n_points; p++) sums[p] = lane_sum(totals[p]);
}

/* How many of the points to take next: TOGETHER, 2 or 1. */
INLINE int count_together(const GridPoint *points, ptrdiff_t n_points) {
    int count = 1;
    while (count < TOGETHER && count < n_points && points[count].corner == points->corner) count++;
    return count == TOGETHER || count == 1 ? count : 2;
}

/* A copy of the loop for each window and count, with those constants folded in. */
#define FOR_COUNT(loop, window, ...)                          \
    (count == TOGETHER ? loop(window, TOGETHER, __VA_ARGS__)  \
     : count == 2      ? loop(window, 2, __VA_ARGS__)         \
                       : loop(window, 1, __VA_ARGS__))
#define FOR_WINDOW(loop, ...)                                 \
    (grid->window == 16   ? FOR_COUNT(loop, 16, __VA_ARGS__)  \
     : grid->window == 24 ? FOR_COUNT(loop, 24, __VA_ARGS__)  \
                          : FOR_COUNT(loop, LARGEST_WINDOW, __VA_ARGS__))

static void spread(const Grid *grid, const GridPoint *points, const double *coef,
                   ptrdiff_t n_points, int share, int n_shares) {
    for (ptrdiff_t i = 0, count; i < n_points; i += count) {
        count = count_together(points + i, n_points - i);
        FOR_WINDOW(spread_points, grid, points + i, coef + i, share, n_shares);
    }
}

static void gather(const Grid *grid, const GridPoint *points, ptrdiff_t n_points, double *sums) {
    for (ptrdiff_t i = 0, count; i < n_points; i += count) {
        count = count_together(points + i, n_points - i);
        FOR_WINDOW(gather_points, grid, points + i, sums + i);
    }
}

#undef FOR_COUNT
#undef FOR_WINDOW
#define GRIDDING_LOOPS spread, gather
#else
#define GRIDDING_LOOPS NULL, NULL
#endif
