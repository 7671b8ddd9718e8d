/* The vector loops: all that Cython sees of them.
 *
 * loops.c is compiled once per instruction set and precision, and each build exports one table.
 * `void *` stands for the table's precision, float or double. Lengths are multiples of STRIP
 * unless a comment says otherwise, so that no value depends on its position in an array.
 */
#ifndef FASTSVM_LOOPS_H
#define FASTSVM_LOOPS_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "metrics.h"

enum {
    /* Points are packed in panels: one cache line of points per feature, feature after feature. */
    PANEL_BYTES = 64,
    /* Eight AVX2 vectors of float: enough independent sums to hide the latency of FMA. */
    STRIP = 64,
    /* A float32 tile sums this many features at a time, and then adds up those sums. For wide rows
     * that makes the bound on its rounding error several times smaller, at next to no cost. */
    FLOAT32_RUN = 64,
    CODE_BITS = 16,      /* per value of a CompactStrip */
    GRID_AXES = 4,       /* the most that a Grid has */
    LARGEST_WINDOW = 32, /* nodes per axis; the other windows have 16 and 24 */
    SHAPLEY_PANELS = 11, /* of scratch memory per player, for `shapley` */
};

typedef enum { IDENTITY, DECAY, POWER, TANH, RATIO } Shape; /* DECAY is 2^min(t, 0) */

/* k(x, z) = shape(scale * (metric(x, z) + term(x) + term(z)) + offset), except for the shape
 * RATIO, where it is metric(x, z) / (term(x) + term(z) - metric(x, z)), and 1 if both terms are 0. */
typedef struct {
    Metric metric;
    Shape shape;
    double scale, offset;
    int64_t degree;
} Formula;

/* The x of one row of kernel values k(x, z). */
typedef struct {
    void *values;
    int32_t *features; /* NULL, or the columns of the non-zero `values` */
    ptrdiff_t count;   /* of the values */
    double term;       /* term(x) in the formula */
    ptrdiff_t row;     /* x's position among the sources */
    ptrdiff_t place;   /* for `look_up`: its position in the table */
} Query;

/* Points whose values are in a table. A query's `values` are then its own row of that. */
typedef struct {
    const void **values;                   /* each one's metric with the first source... */
    ptrdiff_t *strides;                    /* ... and the step to that with the next */
    ptrdiff_t *places;                     /* in the table */
    ptrdiff_t *first_places, *last_places; /* per strip: the smallest and the largest */
    uint8_t *run_lengths; /* how many points from each on have their metrics side by side */
    ptrdiff_t n_sources;  /* the first place of a point that was only predicted */
} TablePoints;

/* Of a compact kernel row: a value is centre + step * its 16-bit code, to about half a step. */
typedef struct {
    float centre, step;
    uint32_t words[STRIP / 2]; /* the first half's codes in their low bits, and the second's above */
} CompactStrip;

static inline float compact_value(const CompactStrip *row, size_t j) {
    const CompactStrip *strip = row + j / STRIP;
    const uint32_t word = strip->words[j % (STRIP / 2)];
    return strip->centre + strip->step * (int16_t)(word >> j % STRIP / (STRIP / 2) * CODE_BITS);
}

/* The largest slope upward, where it is, and the smallest slope downward. */
typedef struct {
    double top, bottom;
    ptrdiff_t top_at;
} Extremes;

/* `count` rows of doubles, each `stride` doubles after the one before. */
typedef struct {
    const double *values;
    ptrdiff_t count, stride;
} Strided;

/* Sum j is values[j] + corrections[j], and magnitudes[j] adds up the sizes of its terms. */
typedef struct {
    double *values, *corrections, *magnitudes;
} CompensatedSums;

/* A regular grid, of whose axes only the last `n_axes` have more than one node. A point reaches a
 * cube of them, its window, with weights of 2^(exponent * the squared distance in nodes). */
typedef struct {
    double *values;
    ptrdiff_t strides[GRID_AXES];
    int n_axes, window;
    double exponent;
} Grid;

/* The position of a window's first node in `values`, and the point's place counted from there. */
typedef struct {
    ptrdiff_t corner;
    double place[GRID_AXES];
} GridPoint;

typedef struct {
    double place, weight;
} Node;

/* A quadrature on [0, 1], and the largest spread of a game's factors for which it is accurate. */
typedef struct {
    const Node *nodes;
    ptrdiff_t n_nodes;
    double reach;
} Rule;

/* Each of some rows against each of some background rows. */
typedef struct {
    ptrdiff_t n_rows, n_background, n_players;
    const int32_t *settings; /* per row, and then per background row: each player's, by number */
    const int32_t *players;  /* game after game: those whose two settings differ */
    const ptrdiff_t *starts; /* of each game in `players`, and the end of the last */
    const Rule *rules;       /* by size. The last one serves any game */
} Games;

typedef struct {
    /* out[r][j] = k(queries[r], point j). If `seeded`, the metric starts from out[r][j]. */
    void (*tile)(const Formula *formula, const Query *queries, ptrdiff_t n_queries,
                 const void *panels, const void *terms, ptrdiff_t n_points, ptrdiff_t width,
                 int seeded, void **out);
    /* out[r][j] = shape(scale * the table's value for queries[r] and point j + offset). */
    void (*look_up)(const Formula *formula, const Query *queries, ptrdiff_t n_queries,
                    TablePoints points, ptrdiff_t length, int to_floats, void **out);
    /* rows[j][i] = rows[i][j], for the strip of i from `start`, and j < i in [first, stop). */
    void (*mirror)(void **rows, ptrdiff_t start, ptrdiff_t first, ptrdiff_t stop);
    /* out[p * out_stride + r] = metric(row r, point p), in double. Any counts and width. */
    void (*compare_in_place)(Metric metric, Strided rows, Strided points, ptrdiff_t width,
                             double *out, ptrdiff_t out_stride);
    /* The sum of `fingerprint_term` over a row's entries and their keys. Any width. */
    uint64_t (*fingerprint)(const void *row, const uint64_t *keys, ptrdiff_t width);
    /* Per column, adds to the three rows of `sums`: the entries' deviations from the origin, the
     * squares of those, and the number of non-zero entries. Any count and width. */
    void (*add_moments)(const void *rows, ptrdiff_t n_rows, ptrdiff_t width, const double *origin,
                        double *sums);
    /* sums[j] += coef[r] * rows[r][j] in double, for r in order. Any length. */
    void (*accumulate)(double *sums, void **rows, const double *coef, ptrdiff_t n_rows,
                       ptrdiff_t length);
    /* The same, with an error of four roundings of the magnitude, however many rows are added. */
    void (*accumulate_compensated)(CompensatedSums sums, void **rows, const double *coef,
                                   ptrdiff_t n_rows, ptrdiff_t length);
    /* The same, with only the products' own rounding, at about twice the cost. */
    void (*accumulate_each_compensated)(CompensatedSums sums, void **rows, const double *coef,
                                        ptrdiff_t n_rows, ptrdiff_t length);
    /* Per strip, the largest gradient + rise and the smallest gradient + fall. */
    void (*scan)(const double *gradient, const double *rise, const double *fall, ptrdiff_t length,
                 double *tops, double *bottoms);
    /* Subtracts step * (row_i - row_j) from both slopes. Ties go to the last index. For this and
     * `best_partner`, the length need only be a multiple of 16. */
    Extremes (*shift_slopes)(void *up, void *down, const void *row_i, const void *row_j,
                             double step, ptrdiff_t length);
    /* The j with the largest (top - down[j])^2 / curvature(i, j) among down[j] < top. */
    ptrdiff_t (*best_partner)(const void *down, const void *diagonal, const void *row_i,
                              double top, double diagonal_i, double least_curvature,
                              ptrdiff_t length);
    /* Rounds a row to 16 bits, possibly in place. Only the float32 table has this and the next. */
    void (*compact)(const float *row, ptrdiff_t length, CompactStrip *out);
    /* As `accumulate`, and adds to `errors` a bound on what the 16 bits cost each sum. */
    void (*accumulate_compact)(double *sums, double *errors, CompactStrip *const *rows,
                               const double *coef, ptrdiff_t n_rows, ptrdiff_t length);
    /* Adds coef[i] times point i's weights to its window, in one share of the grid's planes. */
    void (*spread)(const Grid *grid, const GridPoint *points, const double *coef,
                   ptrdiff_t n_points, int share, int n_shares);
    /* sums[i] = the weighted sum over point i's window. This and `spread` take any count. */
    void (*gather)(const Grid *grid, const GridPoint *points, ptrdiff_t n_points, double *sums);
    /* out[s][r][p] = player p's Shapley value in row r's games, summed, if setting k has the factor
     * 2^exponents[k][s]. The s fill the stride, which is a whole number of panels. The scratch
     * memory is aligned, and has two panels per setting and SHAPLEY_PANELS per player. */
    void (*shapley)(const Games *games, Strided exponents, void *scratch, double *out);
} Loops;

/* Points of unsigned bytes. Each panel has a quad of four columns for one point after another, and
 * then the next quad. */
typedef struct {
    const uint32_t *quads, *terms;
    ptrdiff_t n_quads; /* per point */
    uint32_t factor;
} BytePoints;

typedef struct {
    int offset; /* which `stage` subtracts from each entry */
    /* Lays out a query's `values`, in at most three bytes per column and eight quads more. */
    void (*stage)(const uint8_t *row, ptrdiff_t width, uint32_t term, void *values);
    /* out[r][j] = factor * (queries[r] . point j) + the query's term + the point's. */
    void (*multiply)(const Query *queries, ptrdiff_t n_queries, BytePoints points, ptrdiff_t length,
                     int to_floats, void **out);
} ByteLoops;

typedef struct {
    const char *name;
    const Loops *float32, *float64;
    const ByteLoops *bytes; /* or NULL, if bytes would be no quicker than floats */
} InstructionSet;

/* One entry's part in its row's hash: see src/kernels/fingerprints.pyx. */
static inline uint64_t fingerprint_term(double value, uint64_t key) {
    uint64_t word;
    memcpy(&word, &value, sizeof word);
    word += key;
    return (uint64_t)(uint32_t)word * (uint32_t)(word >> 32);
}

enum { MAX_INSTRUCTION_SETS = 3 };

/* Lists the instruction sets that this CPU runs, slowest first, and returns their number. */
int list_instruction_sets(InstructionSet *sets);

#endif
