/* The little that the thread team needs from the compiler and the system. */
#include <stdint.h>
#include <time.h>

#ifdef _WIN32
#include <windows.h>
static inline void yield_core(void) { SwitchToThread(); }
static inline void nap(void) { Sleep(1); }
#else
#include <sched.h>
static inline void yield_core(void) { sched_yield(); }
static inline void nap(void) { nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL); }
#endif

#ifdef _OPENMP
#include <omp.h>
#define HAS_OPENMP 1
static inline int openmp_threads(void) { return omp_get_max_threads(); }
#else
#define HAS_OPENMP 0
static inline int openmp_threads(void) { return 1; }
#endif

/* A forked child would wait for ever for its parent's OpenMP threads, unless they are shut down
 * before the fork. Only GNU OpenMP is relied on to do that. */
#ifdef _LIBGOMP_OMP_LOCK_DEFINED
#define CAN_DISMISS_THREADS 1
static inline void dismiss_openmp_threads(void) { omp_pause_resource_all(omp_pause_soft); }
#else
#define CAN_DISMISS_THREADS 0
static inline void dismiss_openmp_threads(void) {}
#endif

static inline void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static inline double seconds_now(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static inline int64_t shared_load(int64_t *at) { return __atomic_load_n(at, __ATOMIC_ACQUIRE); }
static inline void shared_store(int64_t *at, int64_t x) { __atomic_store_n(at, x, __ATOMIC_RELEASE); }

static inline int64_t shared_add(int64_t *at, int64_t x) {
    return __atomic_fetch_add(at, x, __ATOMIC_ACQ_REL);
}

static inline int shared_replace(int64_t *at, int64_t old, int64_t x) {
    return __atomic_compare_exchange_n(at, &old, x, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}
