#include "core/lexicon/ranking.h"

#include <math.h>

typedef struct {
    double weight;
    rn_text text;
} entry;

/* UTF-8's byte order is code point order. */
static bool ranks_before(const entry *a, const entry *b) {
    if (a->weight != b->weight)
        return a->weight > b->weight;
    int order = memcmp(a->text.bytes, b->text.bytes, a->text.length < b->text.length ? a->text.length : b->text.length);
    return order ? order < 0 : a->text.length < b->text.length;
}

static void merge(entry *entries, size_t middle, size_t end, entry *spare) {
    memcpy(spare, entries, middle * sizeof *spare);
    for (size_t left = 0, right = middle, out = 0; left < middle; out++)
        entries[out] = right < end && ranks_before(&entries[right], &spare[left]) ? entries[right++] : spare[left++];
}

static rn_status merge_sort(entry *entries, size_t count, entry *spare, rn_cancel *cancel) {
    size_t middle = count / 2;
    if (middle == 0)
        return RN_OK;
    RN_TRY(merge_sort(entries, middle, spare, cancel));
    RN_TRY(merge_sort(entries + middle, count - middle, spare, cancel));
    if (ranks_before(&entries[middle], &entries[middle - 1]))
        merge(entries, middle, count, spare);
    return count < 4096 ? RN_OK : rn_cancel_check(cancel);
}

/* Unlike qsort, it can be interrupted, and takes one pass over a list that is in order, as most word lists are. */
static rn_status sort(entry *entries, size_t count, rn_cancel *cancel) {
    entry *spare = rn_allocate(count / 2, sizeof *spare);
    rn_status status = spare ? merge_sort(entries, count, spare, cancel) : RN_NO_MEMORY;
    free(spare);
    return status;
}

static rn_status add_word(const rn_surface *surface, rn_text word, double weight, rn_text_set *distinct,
                          entry *entries) {
    uint32_t points[RN_MAX_WORD_LENGTH];
    size_t length = rn_lower_word(&surface->characters, word, points, RN_MAX_WORD_LENGTH);
    if (length > RN_MAX_WORD_LENGTH)
        return RN_WORD_TOO_LONG;
    if (!rn_is_one_word(&surface->characters, surface->split, word))
        return RN_NOT_ONE_WORD;
    char lowered[RN_MAX_WORD_LENGTH * RN_UTF8_MAX];
    size_t byte_count = 0, index;
    for (size_t i = 0; i < length; i++)
        byte_count += rn_utf8_write(points[i], lowered + byte_count);
    RN_TRY(rn_text_set_add(distinct, (rn_text){lowered, byte_count}, &index));
    entries[index].weight += weight;
    return weight > 0 && isfinite(entries[index].weight) ? RN_OK : RN_BAD_WEIGHT;
}

static rn_status write_best(rn_ranking *ranking, const rn_texts *words, entry *entries, size_t size,
                            rn_cancel *cancel) {
    size_t count = rn_texts_count(words);
    for (size_t i = 0; i < count; i++)
        entries[i].text = rn_texts_get(words, i);
    RN_TRY(sort(entries, count, cancel));
    for (size_t i = 0; i < count && i < size; i++) {
        RN_TRY(rn_append(&ranking->text, entries[i].text));
        RN_TRY(RN_PUSH(&ranking->text, '\n'));
        RN_TRY(RN_PUSH(&ranking->weights, entries[i].weight));
    }
    return RN_OK;
}

rn_status rn_rank(rn_ranking *ranking, const rn_surface *surface, const rn_text *words, const double *weights,
                  size_t count, size_t size, rn_cancel *cancel) {
    *ranking = (rn_ranking){.culprit = SIZE_MAX};
    if (count == 0 || size == 0)
        return RN_EMPTY_LEXICON;
    rn_text_set distinct = {0};
    entry *entries = rn_allocate(count, sizeof *entries);
    rn_status status = entries ? RN_OK : RN_NO_MEMORY;
    for (size_t i = 0; i < count && status == RN_OK; i++) {
        status = add_word(surface, words[i], weights[i], &distinct, entries);
        if (status == RN_OK)
            status = rn_cancel_check_sometimes(cancel, i);
        else if (status != RN_NO_MEMORY)
            ranking->culprit = i;
    }
    if (status == RN_OK)
        status = write_best(ranking, &distinct.list, entries, size, cancel);
    rn_text_set_free(&distinct);
    free(entries);
    return status;
}

void rn_ranking_free(rn_ranking *ranking) {
    free(ranking->text.items);
    free(ranking->weights.items);
    *ranking = (rn_ranking){0};
}
