/* Lists of numbers, stored end to end. */
#ifndef RN_LISTS_H
#define RN_LISTS_H

#include "core/base/memory.h"
#include "core/base/parallel.h"

/* List i runs from starts[i] to starts[i + 1]. */
typedef struct {
    rn_sizes starts;
    rn_u32s values;
} rn_lists;

static inline size_t rn_lists_count(const rn_lists *lists) {
    return lists->starts.length - 1;
}

static inline uint32_t *rn_list_begin(const rn_lists *lists, size_t list) {
    return lists->values.items + lists->starts.items[list];
}

static inline uint32_t *rn_list_end(const rn_lists *lists, size_t list) {
    return rn_list_begin(lists, list + 1);
}

rn_status rn_lists_init(rn_lists *lists);
/* Makes the values pushed since the last call into the next list. */
static inline rn_status rn_lists_finish(rn_lists *lists) {
    return RN_PUSH(&lists->starts, lists->values.length);
}
void rn_lists_free(rn_lists *lists);

/* Makes `count` lists, of which list v says in which of the given lists v occurs. */
rn_status rn_lists_invert(const rn_lists *lists, size_t count, rn_lists *inverse, rn_cancel *cancel);

#endif
