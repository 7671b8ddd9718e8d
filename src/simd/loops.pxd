from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t


# loops.h and metrics.h document these.
cdef extern from "loops.h" nogil:
    enum:
        PANEL_BYTES
        STRIP
        GRID_AXES
        SHAPLEY_PANELS

    ctypedef enum Metric:
        DOT
        SQUARED_DISTANCE
        N_METRICS

    const char *metric_name(Metric metric)
    double metric_term(Metric metric, double x, double z)
    double metric_overlap(Metric metric, double x, double z)

    ctypedef enum Shape:
        IDENTITY
        DECAY
        POWER
        TANH
        RATIO

    ctypedef struct Formula:
        Metric metric
        Shape shape
        double scale
        double offset
        int64_t degree

    ctypedef struct Query:
        void *values
        int32_t *features
        Py_ssize_t count
        double term
        Py_ssize_t row
        Py_ssize_t place

    ctypedef struct TablePoints:
        const void **values
        Py_ssize_t *strides
        Py_ssize_t *places
        Py_ssize_t *first_places
        Py_ssize_t *last_places
        uint8_t *run_lengths
        Py_ssize_t n_sources

    ctypedef struct CompactStrip:
        pass

    float compact_value(const CompactStrip *row, Py_ssize_t j) noexcept

    ctypedef struct Extremes:
        double top
        double bottom
        Py_ssize_t top_at

    ctypedef struct Strided:
        const double *values
        Py_ssize_t count
        Py_ssize_t stride

    ctypedef struct CompensatedSums:
        double *values
        double *corrections
        double *magnitudes

    ctypedef struct Grid:
        double *values
        Py_ssize_t strides[GRID_AXES]
        int n_axes
        int window
        double exponent

    ctypedef struct GridPoint:
        Py_ssize_t corner
        double place[GRID_AXES]

    ctypedef struct Node:
        double place
        double weight

    ctypedef struct Rule:
        const Node *nodes
        Py_ssize_t n_nodes
        double reach

    ctypedef struct Games:
        Py_ssize_t n_rows
        Py_ssize_t n_background
        Py_ssize_t n_players
        const int32_t *settings
        const int32_t *players
        const Py_ssize_t *starts
        const Rule *rules

    ctypedef struct BytePoints:
        const uint32_t *quads
        const uint32_t *terms
        Py_ssize_t n_quads
        uint32_t factor

    ctypedef struct ByteLoops:
        int offset
        void stage(const uint8_t *row, Py_ssize_t width, uint32_t term, void *values) noexcept nogil
        void multiply(
            const Query *queries, Py_ssize_t n_queries, BytePoints points, Py_ssize_t length,
            int to_floats, void **out
        ) noexcept nogil

    ctypedef struct Loops:
        void (*tile)(
            const Formula *formula, const Query *queries, Py_ssize_t n_queries,
            const void *panels, const void *terms, Py_ssize_t n_points, Py_ssize_t width,
            bint seeded, void **out
        ) noexcept nogil
        void (*look_up)(
            const Formula *formula, const Query *queries, Py_ssize_t n_queries, TablePoints points,
            Py_ssize_t length, bint to_floats, void **out
        ) noexcept nogil
        void (*mirror)(
            void **rows, Py_ssize_t start, Py_ssize_t first, Py_ssize_t stop
        ) noexcept nogil
        void (*compare_in_place)(
            Metric metric, Strided rows, Strided points, Py_ssize_t width, double *out,
            Py_ssize_t out_stride
        ) noexcept nogil
        uint64_t (*fingerprint)(
            const void *row, const uint64_t *keys, Py_ssize_t width
        ) noexcept nogil
        void (*add_moments)(
            const void *rows, Py_ssize_t n_rows, Py_ssize_t width, const double *origin,
            double *sums
        ) noexcept nogil
        void (*accumulate)(
            double *sums, void **rows, const double *coef, Py_ssize_t n_rows, Py_ssize_t length
        ) noexcept nogil
        void (*accumulate_compensated)(
            CompensatedSums sums, void **rows, const double *coef, Py_ssize_t n_rows,
            Py_ssize_t length
        ) noexcept nogil
        void (*accumulate_each_compensated)(
            CompensatedSums sums, void **rows, const double *coef, Py_ssize_t n_rows,
            Py_ssize_t length
        ) noexcept nogil
        void (*scan)(
            const double *gradient, const double *rise, const double *fall, Py_ssize_t length,
            double *tops, double *bottoms
        ) noexcept nogil
        Extremes (*shift_slopes)(
            void *up, void *down, const void *row_i, const void *row_j, double step,
            Py_ssize_t length
        ) noexcept nogil
        Py_ssize_t (*best_partner)(
            const void *down, const void *diagonal, const void *row_i, double top,
            double diagonal_i, double least_curvature, Py_ssize_t length
        ) noexcept nogil
        void (*compact)(const float *row, Py_ssize_t length, CompactStrip *out) noexcept nogil
        void (*accumulate_compact)(
            double *sums, double *errors, CompactStrip **rows, const double *coef,
            Py_ssize_t n_rows, Py_ssize_t length
        ) noexcept nogil
        void (*spread)(
            const Grid *grid, const GridPoint *points, const double *coef, Py_ssize_t n_points,
            int share, int n_shares
        ) noexcept nogil
        void (*gather)(
            const Grid *grid, const GridPoint *points, Py_ssize_t n_points, double *sums
        ) noexcept nogil
        void (*shapley)(
            const Games *games, Strided exponents, void *scratch, double *out
        ) noexcept nogil

    uint64_t fingerprint_term(double value, uint64_t key) noexcept


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void *address) noexcept
    void prefetch_into "__builtin_prefetch"(const void *address, bint to_write, int level) noexcept


cdef enum:
    STREAMS = 8  # rows to fetch side by side, which main memory serves quicker than one by one


cdef inline void prefetch_rows(
    void **rows, Py_ssize_t n_rows, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """These bytes of each, into the L2 cache, which can have more requests under way than L1."""
    cdef Py_ssize_t line, r
    for line in range(1 + size // PANEL_BYTES):
        for r in range(n_rows):
            prefetch_into(<const char *> rows[r] + first + line * PANEL_BYTES, False, 2)


# Kernel values are held in either precision, chosen at run time.
cdef enum Precision:
    FLOAT32
    FLOAT64


cdef const Loops *loops_for(Precision precision) noexcept nogil
cdef const ByteLoops *byte_loops() noexcept nogil


cdef inline Py_ssize_t value_size(Precision precision) noexcept nogil:
    return sizeof(float) if precision == FLOAT32 else sizeof(double)


cdef inline double read(const void *array, Py_ssize_t i, Precision precision) noexcept nogil:
    return (<const float *> array)[i] if precision == FLOAT32 else (<const double *> array)[i]


cdef inline void write(void *array, Py_ssize_t i, Precision precision, double x) noexcept nogil:
    if precision == FLOAT32:
        (<float *> array)[i] = <float> x
    else:
        (<double *> array)[i] = x


cdef inline void *advance(const void *array, Py_ssize_t i, Precision precision) noexcept nogil:
    return <char *> array + i * value_size(precision)


cdef inline void add_compensated(double *total, double *correction, double x) noexcept nogil:
    """Add x to the total, and what that rounds away to the correction (Knuth's two-sum)."""
    cdef double after = total[0] + x
    cdef double added = after - total[0]
    correction[0] += (total[0] - (after - added)) + (x - added)
    total[0] = after


cdef inline CompensatedSums from_entry(CompensatedSums sums, Py_ssize_t i) noexcept nogil:
    return CompensatedSums(sums.values + i, sums.corrections + i, sums.magnitudes + i)


cdef inline Py_ssize_t ceil_div(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline Py_ssize_t whole_strips(Py_ssize_t count) noexcept nogil:
    """The count, rounded up to a length that the vector loops accept."""
    return ceil_div(count, STRIP) * STRIP
