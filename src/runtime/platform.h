/* The little that the thread team needs from the compiler and the system. */
#include <stdint.h>
#include <time.h>

#ifdef _WIN32
#include <windows.h>
static inline void yield_core(void) { SwitchToThread(); }
static inline void nap(void) { Sleep(1); }
static inline double seconds_now(void) { return 1e-3 * GetTickCount64(); }
#else
#include <sched.h>
static inline void yield_core(void) { sched_yield(); }
static inline void nap(void) { nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL); }
static inline double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}
#endif

static inline void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static inline int64_t shared_load(int64_t *at) { return __atomic_load_n(at, __ATOMIC_ACQUIRE); }
static inline void shared_store(int64_t *at, int64_t x) { __atomic_store_n(at, x, __ATOMIC_RELEASE); }

static inline int64_t shared_add(int64_t *at, int64_t x) {
    return __atomic_fetch_add(at, x, __ATOMIC_ACQ_REL);
}

static inline int shared_replace(int64_t *at, int64_t old, int64_t x) {
    return __atomic_compare_exchange_n(at, &old, x, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}
