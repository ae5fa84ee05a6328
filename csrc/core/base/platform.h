/* All that differs among systems and compilers: threads, the clock, and hints. <windows.h> stays out of this header,
 * since it defines common words, such as `near`, as macros. */
#ifndef RN_PLATFORM_H
#define RN_PLATFORM_H

#include <stdbool.h>
#include <stdint.h>

#ifndef _WIN32
#include <pthread.h>
#endif

#ifdef __GNUC__
#define RN_ALWAYS_INLINE inline __attribute__((always_inline))
#define RN_LIKELY(condition) __builtin_expect(condition, 1)
#define RN_PREFETCH(address) __builtin_prefetch(address)
#else
#define RN_ALWAYS_INLINE inline
#define RN_LIKELY(condition) (condition)
#define RN_PREFETCH(address) ((void)(address))
#endif

/* On a clock that never goes back. */
int64_t rn_milliseconds(void);

/* Differs between any two threads that are running. */
uintptr_t rn_thread_id(void);

typedef struct {
    void (*run)(void *argument);
    void *argument;
#ifdef _WIN32
    void *handle;
#else
    pthread_t handle;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool has_ended;
#endif
} rn_thread;

/* False if the system refuses. Otherwise `thread` must stay where it is until it has been joined. */
bool rn_thread_start(rn_thread *thread, void (*run)(void *), void *argument);

/* Waits for at most so long. True means that the thread has ended and is released; after false, call again. */
bool rn_thread_join(rn_thread *thread, unsigned milliseconds);

#endif
