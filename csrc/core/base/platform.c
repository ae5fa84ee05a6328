#define _POSIX_C_SOURCE 200809L
#include "core/base/platform.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <windows.h>

int64_t rn_milliseconds(void) {
    return (int64_t)GetTickCount64();
}

uintptr_t rn_thread_id(void) {
    return GetCurrentThreadId();
}

static unsigned __stdcall run_thread(void *argument) {
    rn_thread *thread = argument;
    thread->run(thread->argument);
    return 0;
}

bool rn_thread_start(rn_thread *thread, void (*run)(void *), void *argument) {
    *thread = (rn_thread){.run = run, .argument = argument};
    thread->handle = (void *)_beginthreadex(NULL, 0, run_thread, thread, 0, NULL);
    return thread->handle != NULL;
}

bool rn_thread_join(rn_thread *thread, unsigned milliseconds) {
    if (WaitForSingleObject(thread->handle, milliseconds) != WAIT_OBJECT_0)
        return false;
    CloseHandle(thread->handle);
    return true;
}

#else
#include <time.h>

enum { MILLISECONDS_PER_SECOND = 1000, NANOSECONDS_PER_MILLISECOND = 1000 * 1000 };

static int64_t milliseconds_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * MILLISECONDS_PER_SECOND + time.tv_nsec / NANOSECONDS_PER_MILLISECOND;
}

int64_t rn_milliseconds(void) {
    return milliseconds_on(CLOCK_MONOTONIC);
}

uintptr_t rn_thread_id(void) {
    return (uintptr_t)pthread_self();
}

static void *run_thread(void *argument) {
    rn_thread *thread = argument;
    thread->run(thread->argument);
    pthread_mutex_lock(&thread->lock);
    thread->has_ended = true;
    pthread_cond_signal(&thread->ended);
    pthread_mutex_unlock(&thread->lock);
    return NULL;
}

bool rn_thread_start(rn_thread *thread, void (*run)(void *), void *argument) {
    *thread = (rn_thread){
        .run = run, .argument = argument, .lock = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};
    return pthread_create(&thread->handle, NULL, run_thread, thread) == 0;
}

/* macOS has no pthread_timedjoin_np, and its conditions can only wait by the wall clock. */
bool rn_thread_join(rn_thread *thread, unsigned milliseconds) {
    int64_t wake = milliseconds_on(CLOCK_REALTIME) + milliseconds;
    struct timespec deadline = {.tv_sec = wake / MILLISECONDS_PER_SECOND,
                                .tv_nsec = wake % MILLISECONDS_PER_SECOND * NANOSECONDS_PER_MILLISECOND};
    pthread_mutex_lock(&thread->lock);
    if (!thread->has_ended)
        pthread_cond_timedwait(&thread->ended, &thread->lock, &deadline);
    bool has_ended = thread->has_ended;
    pthread_mutex_unlock(&thread->lock);
    if (!has_ended)
        return false;
    pthread_join(thread->handle, NULL);
    pthread_cond_destroy(&thread->ended);
    pthread_mutex_destroy(&thread->lock);
    return true;
}
#endif
