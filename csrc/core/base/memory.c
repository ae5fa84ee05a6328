#include "core/base/memory.h"

#include <string.h>

void *rn_allocate(size_t count, size_t item_size) {
    if (count > (size_t)PTRDIFF_MAX / item_size)
        return NULL;
    return calloc(count ? count : 1, item_size);
}

rn_status rn_grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
    size_t most = (size_t)PTRDIFF_MAX / item_size;
    if (needed > most)
        return RN_NO_MEMORY;
    size_t grown = *capacity < 4 ? 8 : *capacity * 2;
    if (grown < needed || grown > most)
        grown = needed;
    void *block;
    memcpy(&block, items, sizeof block);
    block = realloc(block, grown * item_size);
    if (!block)
        return RN_NO_MEMORY;
    memcpy(items, &block, sizeof block);
    *capacity = grown;
    return RN_OK;
}
