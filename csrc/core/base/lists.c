#include "core/base/lists.h"

#include <string.h>

rn_status rn_lists_init(rn_lists *lists) {
    RN_TRY(RN_RESERVE(&lists->values, 1));
    return RN_PUSH(&lists->starts, 0);
}

void rn_lists_free(rn_lists *lists) {
    free(lists->starts.items);
    free(lists->values.items);
    *lists = (rn_lists){0};
}

rn_status rn_lists_invert(const rn_lists *lists, size_t count, rn_lists *inverse, rn_cancel *cancel) {
    RN_TRY(RN_RESERVE(&inverse->starts, count + 1));
    RN_TRY(RN_RESERVE(&inverse->values, lists->values.length + 1));
    size_t *starts = inverse->starts.items;
    inverse->starts.length = count + 1;
    inverse->values.length = lists->values.length;
    memset(starts, 0, (count + 1) * sizeof *starts);
    for (size_t i = 0; i < lists->values.length; i++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, i));
        starts[lists->values.items[i]]++;
    }
    for (size_t value = 1; value <= count; value++)
        starts[value] += starts[value - 1];
    for (size_t list = rn_lists_count(lists); list-- > 0;) {
        RN_TRY(rn_cancel_check_sometimes(cancel, list));
        for (uint32_t *value = rn_list_begin(lists, list), *end = rn_list_end(lists, list); value < end; value++)
            inverse->values.items[--starts[*value]] = (uint32_t)list;
    }
    return RN_OK;
}
