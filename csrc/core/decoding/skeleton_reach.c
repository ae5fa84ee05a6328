#include "core/decoding/skeleton_reach.h"

enum { BATCH_BYTES = 1 << 18 };

typedef struct {
    const rn_finder *finder;
    const rn_skeleton_query *query;
    rn_skeleton_members *members;
    rn_cancel *cancel;
    rn_u32s alphabet;
    rn_known_text known[RN_MOST_PARTS];
    rn_bytes edited[RN_MOST_SKELETON_EDITS + 1]; /* The text, after each number of edits. */
    size_t cost, tried;
    rn_text_set skeletons;
    rn_texts batch, encoded[RN_MOST_PARTS]; /* Texts with new skeletons, which are decoded together. */
    RN_VECTOR(rn_text) views;
    rn_letters letters;
    rn_bytes key;
} listing;

static rn_text part_of(rn_text joined, size_t index) {
    size_t end = (size_t)((const char *)memchr(joined.bytes, RN_AFTER_PART, joined.length) - joined.bytes);
    return index == 0 ? rn_slice(joined, 0, end) : rn_slice(joined, end + 1, joined.length - 1);
}

/* The first part replaces what was there. */
static rn_status append_part(rn_bytes *joined, size_t index, rn_text part) {
    if (index == 0)
        joined->length = 0;
    RN_TRY(rn_append(joined, part));
    return RN_PUSH(joined, RN_AFTER_PART);
}

static rn_status encode_batch(listing *list, size_t part) {
    list->views.length = 0;
    rn_texts_clear(&list->encoded[part]);
    for (size_t i = 0; i < rn_texts_count(&list->batch); i++)
        RN_TRY(RN_PUSH(&list->views, part_of(rn_texts_get(&list->batch, i), part)));
    return rn_finder_encode_all(list->finder, list->views.items, list->views.length, &list->known[part],
                                list->query->threads, &list->encoded[part], list->cancel);
}

static rn_status add_batch(listing *list) {
    rn_skeleton_members *members = list->members;
    for (size_t part = 0; part < list->query->part_count; part++)
        RN_TRY(encode_batch(list, part));
    for (size_t i = 0, index; i < rn_texts_count(&list->batch); i++) {
        for (size_t part = 0; part < list->query->part_count; part++)
            RN_TRY(append_part(&list->key, part, rn_texts_get(&list->encoded[part], i)));
        if (rn_text_set_find(&members->encodings, rn_view(&list->key)))
            continue;
        if (list->cost > 0 && members->costs.length >= list->query->most_members) {
            members->missing_from = list->cost;
            members->is_full = true;
            break;
        }
        RN_TRY(rn_text_set_add(&members->encodings, rn_view(&list->key), &index));
        RN_TRY(rn_texts_add(&members->spellings, rn_texts_get(&list->batch, i)));
        RN_TRY(RN_PUSH(&members->costs, list->cost));
    }
    rn_texts_clear(&list->batch);
    return RN_OK;
}

static rn_status try_text(listing *list, rn_text text) {
    RN_TRY(rn_cancel_check_sometimes(list->cancel, list->tried));
    if (list->cost > 0 && list->tried++ >= list->query->most_texts) {
        list->members->missing_from = list->cost;
        return RN_OK;
    }
    for (size_t part = 0; part < list->query->part_count; part++) {
        RN_TRY(rn_skeleton_letters(list->finder->skeleton, part_of(text, part), &list->letters, list->cancel));
        rn_text letters = {(const char *)list->letters.letters.items, list->letters.letters.length};
        RN_TRY(append_part(&list->key, part, letters));
    }
    size_t count = rn_texts_count(&list->skeletons.list), index;
    RN_TRY(rn_text_set_add(&list->skeletons, rn_view(&list->key), &index));
    if (index == count)
        RN_TRY(rn_texts_add(&list->batch, text));
    return list->batch.bytes.length < BATCH_BYTES ? RN_OK : add_batch(list);
}

static rn_status edit_further(listing *list, size_t made);

/* Puts nothing, and then each character of the alphabet, in the place of a range of bytes. */
static rn_status replace(listing *list, size_t made, size_t start, size_t end) {
    rn_text text = rn_view(&list->edited[made]);
    rn_bytes *next = &list->edited[made + 1];
    for (size_t i = 0; i <= list->alphabet.length && !list->members->missing_from; i++) {
        next->length = 0;
        RN_TRY(rn_append(next, rn_slice(text, 0, start)));
        if (i > 0)
            RN_TRY(rn_append_points(next, &list->alphabet.items[i - 1], 1));
        RN_TRY(rn_append(next, rn_slice(text, end, text.length)));
        RN_TRY(edit_further(list, made + 1));
    }
    return RN_OK;
}

/* Tries every text that the remaining edits make, some more than once. */
static rn_status edit_further(listing *list, size_t made) {
    rn_text text = rn_view(&list->edited[made]);
    if (made == list->cost)
        return try_text(list, text);
    for (size_t start = 0, end = 0; start < text.length && !list->members->missing_from; start = end) {
        if (text.bytes[start] != RN_AFTER_PART) {
            rn_utf8_read(text, &end);
            RN_TRY(replace(list, made, start, end));
        } else {
            end++;
        }
        RN_TRY(replace(list, made, start, start));
    }
    return RN_OK;
}

static rn_status list_members(listing *list) {
    const rn_skeleton_query *query = list->query;
    RN_TRY(rn_decode(query->alphabet, &list->alphabet));
    for (size_t part = 0; part < query->part_count; part++) {
        RN_TRY(rn_know_text(list->finder, query->parts[part], &list->known[part], list->cancel));
        RN_TRY(append_part(&list->edited[0], part, query->parts[part]));
    }
    for (; list->cost <= query->edits && !list->members->missing_from; list->cost++) {
        RN_TRY(edit_further(list, 0));
        RN_TRY(add_batch(list));
    }
    return RN_OK;
}

rn_status rn_skeleton_edit_reach(const rn_finder *finder, const rn_skeleton_query *query, rn_skeleton_members *members,
                                 rn_cancel *cancel) {
    listing list = {.finder = finder, .query = query, .members = members, .cancel = cancel};
    rn_status status = list_members(&list);
    for (size_t part = 0; part < RN_MOST_PARTS; part++) {
        rn_known_text_free(&list.known[part]);
        rn_texts_free(&list.encoded[part]);
    }
    for (size_t made = 0; made <= RN_MOST_SKELETON_EDITS; made++)
        free(list.edited[made].items);
    rn_text_set_free(&list.skeletons);
    rn_texts_free(&list.batch);
    rn_letters_free(&list.letters);
    free(list.alphabet.items);
    free(list.views.items);
    free(list.key.items);
    return status;
}

void rn_skeleton_members_free(rn_skeleton_members *members) {
    rn_text_set_free(&members->encodings);
    rn_texts_free(&members->spellings);
    free(members->costs.items);
    memset(members, 0, sizeof *members);
}
