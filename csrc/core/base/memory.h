/* Allocation with checked sizes, and growable arrays. All of the core's memory comes through here. */
#ifndef RN_MEMORY_H
#define RN_MEMORY_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "core/base/status.h"

/* Zeroed memory for `count` items, or NULL. A count of zero is no failure. Release it with free(). */
void *rn_allocate(size_t count, size_t item_size);

/* `items` is the address of the array's pointer. On failure the array is as it was. */
rn_status rn_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

#define RN_VECTOR(type)                                                                                                \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t length, capacity;                                                                                       \
    }

/* Makes room for `extra` more items. */
#define RN_RESERVE(vector, extra)                                                                                      \
    ((size_t)(extra) <= (vector)->capacity - (vector)->length ? RN_OK                                                  \
     : (size_t)(extra) > SIZE_MAX - (vector)->length                                                                   \
         ? RN_NO_MEMORY                                                                                                \
         : rn_grow(&(vector)->items, &(vector)->capacity, (vector)->length + (extra), sizeof *(vector)->items))

#define RN_PUSH(vector, item)                                                                                          \
    (RN_RESERVE(vector, 1) == RN_OK ? ((vector)->items[(vector)->length++] = (item), RN_OK) : RN_NO_MEMORY)

typedef RN_VECTOR(char) rn_bytes;
typedef RN_VECTOR(uint32_t) rn_u32s;
typedef RN_VECTOR(uint64_t) rn_u64s;
typedef RN_VECTOR(size_t) rn_sizes;

#endif
