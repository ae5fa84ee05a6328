#include "core/base/parallel.h"

enum { POLL_MILLISECONDS = 50 };

void rn_cancel_init(rn_cancel *cancel, bool (*should_stop)(void *), void *context) {
    cancel->should_stop = should_stop;
    cancel->context = context;
    cancel->owner = rn_thread_id();
    cancel->next_poll = rn_milliseconds() + POLL_MILLISECONDS;
    atomic_init(&cancel->stopped, false);
}

rn_status rn_cancel_check(rn_cancel *cancel) {
    if (!cancel)
        return RN_OK;
    if (atomic_load(&cancel->stopped))
        return RN_INTERRUPTED;
    if (cancel->owner != rn_thread_id() || rn_milliseconds() < cancel->next_poll)
        return RN_OK;
    if (cancel->should_stop(cancel->context)) {
        atomic_store(&cancel->stopped, true);
        return RN_INTERRUPTED;
    }
    cancel->next_poll = rn_milliseconds() + POLL_MILLISECONDS;
    return RN_OK;
}

typedef struct {
    size_t count;
    rn_task task;
    void *context;
    rn_cancel *cancel;
    atomic_size_t next;
    atomic_int status;
} job;

static void run_tasks(void *argument) {
    job *work = argument;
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

/* Only the caller can see Ctrl-C, so it keeps looking while a worker finishes a long task. */
static void wait_for(rn_thread *worker, job *work) {
    for (bool joined = false; !joined;) {
        joined = rn_thread_join(worker, POLL_MILLISECONDS);
        if (rn_cancel_check(work->cancel) != RN_OK)
            atomic_store(&work->status, RN_INTERRUPTED);
    }
}

rn_status rn_parallel_for(size_t count, unsigned threads, rn_task task, void *context, rn_cancel *cancel) {
    job work = {.count = count, .task = task, .context = context, .cancel = cancel};
    rn_thread workers[RN_MAX_THREADS];
    unsigned started = 0;
    while (started + 1 < threads && started + 1 < count && started + 1 < RN_MAX_THREADS &&
           rn_thread_start(&workers[started], run_tasks, &work))
        started++;
    run_tasks(&work);
    for (unsigned i = 0; i < started; i++)
        wait_for(&workers[i], &work);
    return (rn_status)atomic_load(&work.status);
}
