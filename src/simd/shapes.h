/* The scalar functions of the kernels, on vectors. libm has no vector forms that we can rely on. */

/* (2^f - 1) / f for |f| <= 1/2, highest power first, interpolated at Chebyshev nodes. With these
 * degrees 2^f is within about two units in the last place. */
#if BITS == 32
static const real EXP2_SERIES[] = {0.0013381302537320797, 0.009666368515385448,
                                   0.05550381013796457, 0.2402234903802036, 0.6931471805599453};
#else
static const real EXP2_SERIES[] = {
    4.4549605981865186e-10, 7.072585949269223e-09, 1.0178062445845774e-07, 1.321544258792169e-06,
    1.525273382983612e-05,  0.0001540353044173605, 0.0013333558146416936,  0.009618129107606888,
    0.0555041086648216,     0.24022650695910097,   0.6931471805599453};
#endif

enum {
    MANTISSA_BITS = BY_PRECISION(23, 52),
    /* Below this power of two a value counts as zero, well before products turn subnormal. */
    LEAST_FLOAT_EXPONENT = -80,
    LEAST_EXPONENT = BY_PRECISION(LEAST_FLOAT_EXPONENT, -960),
};

/* Splits t into a whole number n and a fraction f. Returns 2^f - 1, and sets *scale to 2^n. */
INLINE vec split_exp2(vec t, vec *scale) {
    /* Adding this rounds to a whole number, and leaves it in the low bits as a biased exponent. */
    const vec rounder = splat(BY_PRECISION(0x1.8p23 + 127, 0x1.8p52 + 1023));
    vec rounded = t + rounder, fraction = t - (rounded - rounder);
    vec series = splat(EXP2_SERIES[0]);
    UNROLLED for (size_t k = 1; k < sizeof EXP2_SERIES / sizeof(real); k++)
        series = madd(series, fraction, splat(EXP2_SERIES[k]));
    *scale = (vec)((bits)rounded << MANTISSA_BITS);
    return series * fraction;
}

/* 2^min(t, 0). Rounding can leave a distance slightly negative, hence the clamp. */
INLINE vec decay(vec t) {
    vec scale, excess = split_exp2(smaller(splat(0), t), &scale);
    return (vec)((ivec)madd(scale, excess, scale) & (ivec)(t > splat(LEAST_EXPONENT)));
}

INLINE vec power(vec base, int64_t degree) {
    vec result = splat(1);
    for (; degree > 0; degree >>= 1, base *= base)
        if (degree & 1) result *= base;
    return result;
}

/* Through e^(-2|t|) - 1, which keeps its relative accuracy near zero. */
INLINE vec hyperbolic_tangent(vec t) {
    vec exponent = larger(splat(LEAST_EXPONENT), absolute(t) * splat(-2 / M_LN2));
    vec scale, excess = split_exp2(exponent, &scale);
    vec minus_one = madd(scale, excess, scale - splat(1));
    vec magnitude = absolute(minus_one / (minus_one + splat(2)));
    return (vec)((ivec)magnitude | ((ivec)t & (ivec)splat(-0.0)));
}

INLINE vec shaped(const Shape shape, vec t, int64_t degree) {
    return shape == DECAY   ? decay(t)
           : shape == POWER ? power(t, degree)
           : shape == TANH  ? hyperbolic_tangent(t)
                            : t;
}

/* Runs CALL(the shape as a constant), which gives each shape its own copy of an inlined loop. */
#define WITH_CONSTANT_SHAPE(shape, CALL)  \
    switch (shape) {                      \
    case IDENTITY: CALL(IDENTITY); break; \
    case DECAY: CALL(DECAY); break;       \
    case POWER: CALL(POWER); break;       \
    case TANH: CALL(TANH); break;         \
    }
