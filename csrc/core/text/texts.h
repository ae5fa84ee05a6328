/* Containers of texts. A zeroed one is empty and ready to use. */
#ifndef RN_TEXTS_H
#define RN_TEXTS_H

#include <string.h>

#include "core/base/memory.h"
#include "core/text/utf8.h"

static inline bool rn_text_equal(rn_text a, rn_text b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.bytes, b.bytes, a.length) == 0);
}

static inline rn_text rn_view(const rn_bytes *bytes) {
    return (rn_text){bytes->items ? bytes->items : "", bytes->length};
}

static inline rn_status rn_append(rn_bytes *out, rn_text text) {
    if (text.length == 0)
        return RN_OK;
    RN_TRY(RN_RESERVE(out, text.length));
    memcpy(out->items + out->length, text.bytes, text.length);
    out->length += text.length;
    return RN_OK;
}

rn_status rn_append_points(rn_bytes *out, const uint32_t *points, size_t count);

/* Replaces the contents of `points` with the text's code points. */
rn_status rn_decode(rn_text text, rn_u32s *points);

/* A list: append to `bytes`, then call rn_texts_finish to make what was appended the next item. */
typedef struct {
    rn_bytes bytes;
    rn_sizes ends;
} rn_texts;

static inline size_t rn_texts_count(const rn_texts *list) {
    return list->ends.length;
}

static inline rn_text rn_texts_get(const rn_texts *list, size_t index) {
    return rn_slice(rn_view(&list->bytes), index ? list->ends.items[index - 1] : 0, list->ends.items[index]);
}

static inline rn_status rn_texts_finish(rn_texts *list) {
    return RN_PUSH(&list->ends, list->bytes.length);
}

static inline rn_status rn_texts_add(rn_texts *list, rn_text text) {
    RN_TRY(rn_append(&list->bytes, text));
    return rn_texts_finish(list);
}

static inline void rn_texts_clear(rn_texts *list) {
    list->bytes.length = list->ends.length = 0;
}

void rn_texts_free(rn_texts *list);

/* Distinct texts, in the order in which they were first added. */
typedef struct {
    rn_texts list;
    size_t *slots; /* An index into the list plus one, or zero. */
    size_t slot_count;
} rn_text_set;

/* Sets *index to the text's place in the list, which is at the end if the text is new. */
rn_status rn_text_set_add(rn_text_set *set, rn_text text, size_t *index);

/* The text's place in the list plus one, or zero if it is not there. */
size_t rn_text_set_find(const rn_text_set *set, rn_text text);
void rn_text_set_free(rn_text_set *set);

#endif
