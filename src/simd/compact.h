/* Kernel rows in 16 bits per value: block floating point, with a strip as the block.
 * docs/proof.md derives the error. */
#if BITS == 32

enum {
    HALF = STRIP / LANES / 2,     /* of a strip's vectors */
    LARGEST_CODE = INT16_MAX - 1, /* so that no rounding makes a code overflow */
    COMPACT_TOGETHER = 16,        /* rows that are summed in float32, and fetched side by side */
    STRIPS_AHEAD = 3,             /* which take about as long as a fetch from main memory */
};

/* Far below the rounding of any kernel in float32's range, and far above the subnormal numbers. */
static const float LEAST_STEP = 1e-22f;
/* In steps: half of one, and the float32 roundings of a code and of a sum of rows. */
static const double COMPACT_ERROR = 0.5 + (COMPACT_TOGETHER + 5) * (FLT_EPSILON / 2) * INT16_MAX;

static void compact(const float *row, ptrdiff_t length, CompactStrip *out) {
    const vec rounder = splat(0x1.8p23f); /* leaves the nearest integer in the sum's low bits */
    for (; length > 0; length -= STRIP, row += STRIP, out++) {
        vec values[STRIP / LANES], top = load(row), bottom = top;
        FOR_EACH(v, STRIP / LANES) {
            values[v] = load(row + v * LANES);
            top = larger(top, values[v]), bottom = smaller(bottom, values[v]);
        }
        top = largest_lane(top), bottom = -largest_lane(-bottom);
        const vec centre = (top + bottom) / 2, reach = larger(top - centre, centre - bottom);
        const vec step = larger(reach * (1.0f / LARGEST_CODE), splat(LEAST_STEP));
        const vec factor = splat(1 / step[0]);
        out->centre = centre[0], out->step = step[0];
        FOR_EACH(v, HALF) {
            const bits low = (bits)madd(values[v] - centre, factor, rounder);
            const bits high = (bits)madd(values[HALF + v] - centre, factor, rounder);
            const bits words = (low & UINT16_MAX) | high << CODE_BITS;
            memcpy(out->words + v * LANES, &words, sizeof words);
        }
    }
}

/* The coefficients are `unit` times these shares, which keeps the float32 sums in range. */
INLINE void accumulate_strip(double *sums, double *errors, CompactStrip *const *rows,
                             const double *shares, double unit, ptrdiff_t n_rows, ptrdiff_t strip) {
    vec parts[STRIP / LANES] = {0};
    double shift = 0, steps = LEAST_STEP; /* which covers underflow */
    for (ptrdiff_t r = 0; r < n_rows; r++) {
        const CompactStrip *values = rows[r] + strip;
        const double step = shares[r] * values->step;
        const vec factor = splat(step / (1 << CODE_BITS)); /* a code is read in the high bits */
        shift += shares[r] * values->centre;
        steps += fabs(step);
        for (size_t byte = 0; byte < sizeof *values; byte += PANEL_BYTES)
            __builtin_prefetch((const char *)(values + STRIPS_AHEAD) + byte, 0, INTO_L2);
        FOR_EACH(v, STRIP / LANES) {
            bits words;
            memcpy(&words, values->words + v % HALF * LANES, sizeof words);
            words = v < HALF ? words << CODE_BITS : words & ~(word)UINT16_MAX;
            parts[v] = madd(factor, __builtin_convertvector((ivec)words, vec), parts[v]);
        }
    }
    float flat[STRIP];
    FOR_EACH(v, STRIP / LANES) store(flat + v * LANES, parts[v]);
    for (int j = 0; j < STRIP; j += WIDE_LANES) {
        store_wide(sums + j, load_wide(sums + j) + unit * (shift + load_widened(flat + j)));
        store_wide(errors + j, load_wide(errors + j) + COMPACT_ERROR * unit * steps);
    }
}

static void accumulate_compact(double *sums, double *errors, CompactStrip *const *rows,
                               const double *coef, ptrdiff_t n_rows, ptrdiff_t length) {
    for (ptrdiff_t first = 0; first < n_rows; first += COMPACT_TOGETHER) {
        const int count = n_rows - first < COMPACT_TOGETHER ? n_rows - first : COMPACT_TOGETHER;
        double shares[COMPACT_TOGETHER], unit = DBL_MIN;
        for (int r = 0; r < count; r++) unit = scalar_larger(unit, fabs(coef[first + r]));
        for (int r = 0; r < count; r++) shares[r] = coef[first + r] / unit;
        for (ptrdiff_t j = 0; j < length; j += STRIP)
            accumulate_strip(sums + j, errors + j, rows + first, shares, unit, count, j / STRIP);
    }
}

#define COMPACT_LOOPS compact, accumulate_compact
#else
#define COMPACT_LOOPS NULL, NULL
#endif
