/* Atomics and system calls that Cython has no words for. */
#include <linux/futex.h>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* glibc sets a little room aside for loaded modules, which spares a call for each access. */
#ifdef __GLIBC__
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#else
#define THREAD_LOCAL __thread
#endif

#define load_acquire(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define store_release(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
#define exchange(place, value) __atomic_exchange_n(place, value, __ATOMIC_SEQ_CST)
#define fetch_or(place, value) __atomic_fetch_or(place, value, __ATOMIC_SEQ_CST)
#define full_fence() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define leading_zeros(value) __builtin_clzll(value)
#define fetch_and(place, value) __atomic_fetch_and(place, value, __ATOMIC_SEQ_CST)

static inline void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ __volatile__("yield");
#endif
}

/* The kernel copies with `rep movsb`, which on AMD crawls if the target lies just past the source within a page.
   Arrays that were allocated one after the other do. */
static inline int kernel_copy_crawls(const void *target, const void *source) {
#if defined(__x86_64__)
    uintptr_t ahead = ((uintptr_t)target - (uintptr_t)source) % 4096;
    return ahead > 0 && ahead < 32 && __builtin_cpu_is("amd");
#else
    return 0;
#endif
}

static inline void trim_heap(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

/* glibc has had gettid() only since 2.30. */
static inline int thread_id(void) { return syscall(SYS_gettid); }

static inline int64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline struct timespec as_timespec(int64_t ns) {
    struct timespec span = {ns > 0 ? ns / 1000000000 : 0, ns > 0 ? ns % 1000000000 : 0};
    return span;
}

/* Sleeps until a descriptor is readable; negative ones are ignored. Returns a bit for each that is. */
static inline int await_readable(int first, int second, int third, int64_t ns) {
    struct pollfd files[] = {{first, POLLIN, 0}, {second, POLLIN, 0}, {third, POLLIN, 0}};
    struct timespec span = as_timespec(ns);
    if (ppoll(files, 3, &span, NULL) <= 0) return 0;
    return (files[0].revents != 0) | (files[1].revents != 0) << 1 | (files[2].revents != 0) << 2;
}

/* Moves this thread to one of `targets`, and frees it again unless somebody has pinned it meanwhile. */
static inline void move_to(const cpu_set_t* targets, const cpu_set_t* allowed) {
    cpu_set_t found;
    if (sched_setaffinity(0, sizeof *targets, targets) < 0) return;
    if (sched_getaffinity(0, sizeof found, &found) < 0 || CPU_EQUAL(&found, targets))
        sched_setaffinity(0, sizeof *allowed, allowed);
}

/* Moves this thread to another of the cores that it may use. */
static inline void change_core(void) {
    cpu_set_t allowed, others;
    int current = sched_getcpu();
    if (current < 0 || sched_getaffinity(0, sizeof allowed, &allowed) < 0) return;
    others = allowed;
    CPU_CLR(current, &others);
    move_to(&others, &allowed);
}

/* Moves this thread to the nth of its worker's `count` cores, unless it has been given other cores than those. */
static inline void move_to_core(int nth, int count) {
    cpu_set_t allowed, own;
    int core = -1;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0 || CPU_COUNT(&allowed) != count) return;
    for (; nth >= 0; nth -= CPU_ISSET(core, &allowed) != 0) core++;
    if (core == sched_getcpu()) return;
    CPU_ZERO(&own);
    CPU_SET(core, &own);
    move_to(&own, &allowed);
}

/* Lets another thread use the cores that this one may, except `core`. */
static inline void keep_off_core(int thread, int core) {
    cpu_set_t others;
    if (core < 0 || sched_getaffinity(0, sizeof others, &others) < 0) return;
    CPU_CLR(core, &others);
    sched_setaffinity(thread, sizeof others, &others);
}

static inline void signal_eventfd(int eventfd) {
    uint64_t one = 1;
    (void)!write(eventfd, &one, sizeof one);
}

static inline void clear_eventfd(int eventfd) {
    uint64_t count;
    (void)!read(eventfd, &count, sizeof count);
}

static inline void await_change(uint32_t *word, uint32_t seen, int64_t ns) {
    struct timespec span = as_timespec(ns);
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, &span, NULL, 0);
}

static inline void announce_change(uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
}
