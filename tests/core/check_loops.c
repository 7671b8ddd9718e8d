/* Compares each vector loop with plain C, for a processor on which Python is not at hand. */
#include <stdio.h>
#include <stdlib.h>

#include "loops.c"

enum { N = 3 * STRIP, WIDTH = 7, QUERIES = 13 }; /* 13 rows take every variant of the tile */

static const double TOLERANCE = BY_PRECISION(2e-5, 1e-13);
static int n_checks, n_failures;

static void expect(const char *loop, double actual, double expected) {
    n_checks++;
    if (fabs(actual - expected) <= TOLERANCE * (1 + fabs(expected))) return;
    if (n_failures++ < 10) printf("%s gave %.17g, not %.17g\n", loop, actual, expected);
}

/* fmax in a loop crashes gcc 12's vectoriser for aarch64. */
static double greater(double a, double b) { return a > b ? a : b; }
static double lesser(double a, double b) { return a < b ? a : b; }

static void fill(real *values, int count) {
    for (int i = 0; i < count; i++) values[i] = 2 * drand48() - 1;
}

static double plain_kernel(const Formula *formula, const real *x, const real *z, double terms) {
    double sum = terms;
    for (int k = 0; k < WIDTH; k++) {
        double product = (double)x[k] * z[k * PANEL], distance = fabs((double)x[k] - z[k * PANEL]);
        sum += formula->metric == DOT         ? product
               : formula->metric == MANHATTAN ? distance
                                              : distance * distance;
    }
    double t = formula->scale * sum + formula->offset;
    return formula->shape == DECAY   ? exp2(lesser(t, 0))
           : formula->shape == POWER ? pow(t, formula->degree)
           : formula->shape == TANH  ? tanh(t)
                                     : t;
}

static void check_tile(Formula formula, int n_queries, int listed) {
    real panels[N * WIDTH], terms[N], x[QUERIES][WIDTH], values[QUERIES][N];
    int32_t features[WIDTH];
    Query queries[QUERIES];
    void *out[QUERIES];
    fill(panels, N * WIDTH);
    fill(terms, N);
    for (int k = 0; k < WIDTH; k++) features[k] = k;
    for (int r = 0; r < n_queries; r++) {
        fill(x[r], WIDTH);
        queries[r] = (Query){x[r], listed ? features : NULL, WIDTH, 0.25 * r, r};
        out[r] = values[r];
    }
    loops.tile(&formula, queries, n_queries, panels, terms, N, WIDTH, 0, out);
    for (int r = 0; r < n_queries; r++)
        for (int j = 0; j < N; j++) {
            const real *z = panels + j / PANEL * PANEL * WIDTH + j % PANEL;
            expect("tile", values[r][j], plain_kernel(&formula, x[r], z, 0.25 * r + terms[j]));
        }
}

static void check_accumulate_and_scan(void) {
    real values[QUERIES][N];
    void *rows[QUERIES];
    double weights[QUERIES], sums[N] = {0}, rise[N], fall[N], tops[N / STRIP], bottoms[N / STRIP];
    for (int r = 0; r < QUERIES; r++) fill(rows[r] = values[r], N), weights[r] = r % 3 - 1;
    loops.accumulate(sums, rows, weights, QUERIES, N - 1);
    for (int j = 0; j < N; j++) {
        double sum = 0;
        for (int r = 0; r < QUERIES; r++) sum += weights[r] * values[r][j];
        expect("accumulate", sums[j], j < N - 1 ? sum : 0);
        rise[j] = j % 3 ? 0 : -INFINITY, fall[j] = j % 5 ? 0 : INFINITY;
    }
    loops.scan(sums, rise, fall, N, tops, bottoms);
    for (int strip = 0; strip < N / STRIP; strip++) {
        double top = -INFINITY, bottom = INFINITY;
        for (int j = strip * STRIP; j < (strip + 1) * STRIP; j++)
            top = greater(top, sums[j] + rise[j]), bottom = lesser(bottom, sums[j] + fall[j]);
        expect("scan", tops[strip], top);
        expect("scan", bottoms[strip], bottom);
    }
}

static void check_compensated(void) {
    real values[QUERIES][N];
    void *rows[QUERIES];
    double coef[QUERIES], sums[N], corrections[N] = {0}, magnitudes[N] = {0};
    for (int r = 0; r < QUERIES; r++) fill(rows[r] = values[r], N), coef[r] = r % 3 - 1;
    for (int j = 0; j < N; j++) sums[j] = 1e20; /* swallows every term of a plain sum */
    CompensatedSums found = {sums, corrections, magnitudes};
    loops.accumulate_compensated(found, rows, coef, QUERIES, N);
    for (int j = 0; j < N; j++) {
        double sum = 0, magnitude = 0;
        for (int r = 0; r < QUERIES; r++)
            sum += coef[r] * values[r][j], magnitude += fabs(coef[r] * values[r][j]);
        expect("accumulate_compensated", sums[j] - 1e20 + corrections[j], sum);
        expect("accumulate_compensated", magnitudes[j], magnitude);
    }
}

static void check_in_place(Metric metric, int width) {
    double x[QUERIES][N], out[QUERIES][QUERIES];
    for (int r = 0; r < QUERIES; r++)
        for (int k = 0; k < N; k++) x[r][k] = drand48();
    Strided rows = {x[0], QUERIES, N};
    loops.compare_in_place(metric, rows, rows, width, out[0], QUERIES);
    for (int p = 0; p < QUERIES; p++)
        for (int r = 0; r < QUERIES; r++) {
            double sum = 0;
            for (int k = 0; k < width; k++)
                sum += metric == DOT ? x[p][k] * x[r][k]
                                     : pow(fabs(x[p][k] - x[r][k]), metric == MANHATTAN ? 1 : 2);
            expect("compare_in_place", out[p][r], sum);
        }
}

static void check_step(void) {
    real before[N], up[N], down[N], row_i[N], row_j[N], diagonal[N];
    fill(before, N), fill(row_i, N), fill(row_j, N);
    for (int k = 0; k < N; k++) up[k] = down[k] = before[k], diagonal[k] = 2;
    Extremes found = loops.shift_slopes(up, down, row_i, row_j, 0.5, N);
    double top = -INFINITY, bottom = INFINITY, gains[N], best = 0;
    for (int k = 0; k < N; k++) {
        expect("shift_slopes", up[k], before[k] - 0.5 * (row_i[k] - row_j[k]));
        top = greater(top, up[k]), bottom = lesser(bottom, down[k]);
    }
    expect("shift_slopes", found.top, top);
    expect("shift_slopes", up[found.top_at], top);
    expect("shift_slopes", found.bottom, bottom);
    for (int k = 0; k < N; k++)
        best = greater(best, gains[k] = pow(top - down[k], 2) / (4 - 2 * row_i[k]));
    expect("best_partner", gains[loops.best_partner(down, diagonal, row_i, top, 2, 1e-9, N)], best);
}

int main(void) {
    for (Metric metric = DOT; metric <= MANHATTAN; metric++)
        for (Shape shape = IDENTITY; shape <= TANH; shape++)
            for (int n_queries = 1; n_queries <= QUERIES; n_queries++)
                check_tile((Formula){metric, shape, -0.3, 0.1, 3}, n_queries, 0);
    check_tile((Formula){DOT, DECAY, 0.3, -1, 1}, QUERIES, 1);
    check_accumulate_and_scan();
    check_compensated();
    for (Metric metric = DOT; metric <= MANHATTAN; metric++)
        for (int width = 0; width < 20; width++) check_in_place(metric, width);
    check_step();
    printf("float%d: %d of %d values are wrong\n", BITS, n_failures, n_checks);
    return n_failures > 0;
}
