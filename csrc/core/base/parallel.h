/* Cancellation, and plain threads that are joined before the call returns. There is no pool, so forking is safe. */
#ifndef RN_PARALLEL_H
#define RN_PARALLEL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/base/platform.h"
#include "core/base/status.h"

#define RN_MAX_THREADS 256

typedef struct {
    bool (*should_stop)(void *context); /* Called only on the thread that made the token, and not often. */
    void *context;
    uintptr_t owner;
    int64_t next_poll;
    atomic_bool stopped;
} rn_cancel;

void rn_cancel_init(rn_cancel *cancel, bool (*should_stop)(void *), void *context);

/* RN_INTERRUPTED once the work should stop. Any thread may ask; it costs a clock reading. NULL never stops. */
rn_status rn_cancel_check(rn_cancel *cancel);

/* Checking for Ctrl-C reads a clock, so loops over small things do it on every 4,096th. */
static inline rn_status rn_cancel_check_sometimes(rn_cancel *cancel, size_t step) {
    return (step & 0xFFF) == 0xFFF ? rn_cancel_check(cancel) : RN_OK;
}

typedef rn_status (*rn_task)(void *context, size_t index);

/* Runs task(context, 0 .. count - 1) on at most `threads` threads, the caller's among them, and stops handing out
 * tasks after a failure. If no thread can be started, the caller does all of the work. */
rn_status rn_parallel_for(size_t count, unsigned threads, rn_task task, void *context, rn_cancel *cancel);

#endif
