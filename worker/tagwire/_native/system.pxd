from libc.stdint cimport int64_t, uint32_t, uint64_t

cdef extern from "system.h" nogil:
    uint64_t load_acquire(...)
    void store_release(...)
    uint64_t exchange(...)
    void fetch_or(...)
    void full_fence()
    int leading_zeros(uint64_t value)
    void fetch_and(...)
    void relax()
    bint kernel_copy_crawls(const void* target, const void* source)
    void trim_heap()
    int thread_id()
    int64_t monotonic_ns()
    int await_readable(int first, int second, int third, int64_t ns)
    void change_core()
    void move_to_core(int nth, int count)
    void keep_off_core(int thread, int core)
    void signal_eventfd(int eventfd)
    void clear_eventfd(int eventfd)
    void await_change(uint32_t* word, uint32_t seen, int64_t ns)
    void announce_change(uint32_t* word)

cdef extern from "<sched.h>" nogil:
    int sched_getcpu()
    int sched_yield()
