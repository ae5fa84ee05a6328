#define _POSIX_C_SOURCE 200809L
#include "core/base/parallel.h"

#include <time.h>

enum { POLL_NANOSECONDS = 50 * 1000 * 1000, SECOND = 1000 * 1000 * 1000 };

static int64_t now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * SECOND + time.tv_nsec;
}

void rn_cancel_init(rn_cancel *cancel, bool (*should_stop)(void *), void *context) {
    cancel->should_stop = should_stop;
    cancel->context = context;
    cancel->owner = pthread_self();
    cancel->next_poll = now(CLOCK_MONOTONIC) + POLL_NANOSECONDS;
    atomic_init(&cancel->stopped, false);
}

rn_status rn_cancel_check(rn_cancel *cancel) {
    if (!cancel)
        return RN_OK;
    if (atomic_load(&cancel->stopped))
        return RN_INTERRUPTED;
    if (!pthread_equal(cancel->owner, pthread_self()) || now(CLOCK_MONOTONIC) < cancel->next_poll)
        return RN_OK;
    if (cancel->should_stop(cancel->context)) {
        atomic_store(&cancel->stopped, true);
        return RN_INTERRUPTED;
    }
    cancel->next_poll = now(CLOCK_MONOTONIC) + POLL_NANOSECONDS;
    return RN_OK;
}

typedef struct {
    size_t count;
    rn_task task;
    void *context;
    rn_cancel *cancel;
    atomic_size_t next;
    atomic_int status;
    pthread_mutex_t lock;
    pthread_cond_t worker_finished;
    unsigned finished;
} job;

static void run_tasks(job *work) {
    while (atomic_load(&work->status) == RN_OK) {
        size_t index = atomic_fetch_add(&work->next, 1);
        if (index >= work->count)
            return;
        rn_status status = rn_cancel_check(work->cancel);
        if (status == RN_OK)
            status = work->task(work->context, index);
        if (status != RN_OK)
            atomic_store(&work->status, status);
    }
}

static void *worker(void *argument) {
    job *work = argument;
    run_tasks(work);
    pthread_mutex_lock(&work->lock);
    work->finished++;
    pthread_cond_signal(&work->worker_finished);
    pthread_mutex_unlock(&work->lock);
    return NULL;
}

/* Only the caller can see Ctrl-C, so it keeps looking while a worker finishes a long task. */
static void wait_for_workers(job *work, unsigned started) {
    for (bool done = false; !done;) {
        int64_t wake = now(CLOCK_REALTIME) + POLL_NANOSECONDS;
        struct timespec deadline = {.tv_sec = wake / SECOND, .tv_nsec = wake % SECOND};
        pthread_mutex_lock(&work->lock);
        if (work->finished < started)
            pthread_cond_timedwait(&work->worker_finished, &work->lock, &deadline);
        done = work->finished == started;
        pthread_mutex_unlock(&work->lock);
        if (rn_cancel_check(work->cancel) != RN_OK)
            atomic_store(&work->status, RN_INTERRUPTED);
    }
}

rn_status rn_parallel_for(size_t count, unsigned threads, rn_task task, void *context, rn_cancel *cancel) {
    job work = {.count = count,
                .task = task,
                .context = context,
                .cancel = cancel,
                .lock = PTHREAD_MUTEX_INITIALIZER,
                .worker_finished = PTHREAD_COND_INITIALIZER};
    pthread_t workers[RN_MAX_THREADS];
    unsigned started = 0;
    while (started + 1 < threads && started + 1 < count && started + 1 < RN_MAX_THREADS &&
           pthread_create(&workers[started], NULL, worker, &work) == 0)
        started++;
    run_tasks(&work);
    if (started)
        wait_for_workers(&work, started);
    for (unsigned i = 0; i < started; i++)
        pthread_join(workers[i], NULL);
    pthread_cond_destroy(&work.worker_finished);
    pthread_mutex_destroy(&work.lock);
    return (rn_status)atomic_load(&work.status);
}
