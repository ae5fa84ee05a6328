#include "core/text/texts.h"

#include "core/base/random.h"

rn_status rn_append_points(rn_bytes *out, const uint32_t *points, size_t count) {
    RN_TRY(RN_RESERVE(out, count * RN_UTF8_MAX));
    size_t length = out->length;
    for (size_t i = 0; i < count; i++)
        length += rn_utf8_write(points[i], out->items + length);
    out->length = length;
    return RN_OK;
}

rn_status rn_decode(rn_text text, rn_u32s *points) {
    points->length = 0;
    RN_TRY(RN_RESERVE(points, text.length));
    for (size_t position = 0; position < text.length;)
        points->items[points->length++] = rn_utf8_read(text, &position);
    return RN_OK;
}

void rn_texts_free(rn_texts *list) {
    free(list->bytes.items);
    free(list->ends.items);
    *list = (rn_texts){0};
}

static size_t *slot_for(const rn_text_set *set, rn_text text) {
    uint64_t hash = text.length;
    for (size_t i = 0; i < text.length; i++)
        hash = (hash ^ (unsigned char)text.bytes[i]) * 0x100000001B3u;
    for (size_t slot = (size_t)rn_mix(hash);; slot++) {
        size_t *entry = &set->slots[slot & (set->slot_count - 1)];
        if (*entry == 0 || rn_text_equal(rn_texts_get(&set->list, *entry - 1), text))
            return entry;
    }
}

static rn_status enlarge(rn_text_set *set) {
    size_t slot_count = set->slot_count ? set->slot_count * 4 : 32;
    size_t *slots = rn_allocate(slot_count, sizeof *slots);
    if (!slots)
        return RN_NO_MEMORY;
    free(set->slots);
    set->slots = slots;
    set->slot_count = slot_count;
    for (size_t i = 0; i < rn_texts_count(&set->list); i++)
        *slot_for(set, rn_texts_get(&set->list, i)) = i + 1;
    return RN_OK;
}

rn_status rn_text_set_add(rn_text_set *set, rn_text text, size_t *index) {
    if (rn_texts_count(&set->list) * 2 >= set->slot_count)
        RN_TRY(enlarge(set));
    size_t *entry = slot_for(set, text);
    if (*entry == 0) {
        RN_TRY(rn_texts_add(&set->list, text));
        *entry = rn_texts_count(&set->list);
    }
    *index = *entry - 1;
    return RN_OK;
}

size_t rn_text_set_find(const rn_text_set *set, rn_text text) {
    return set->slot_count ? *slot_for(set, text) : 0;
}

void rn_text_set_free(rn_text_set *set) {
    rn_texts_free(&set->list);
    free(set->slots);
    *set = (rn_text_set){0};
}
