#include "core/lexicon/lexicon.h"

#include <math.h>

enum {
    WORD_BITS = 24,
    WORD_MASK = (1 << WORD_BITS) - 1,
    LONGEST_TYPO = RN_MAX_WORD_LENGTH + 1,
    MAX_KEYS = LONGEST_TYPO + 2
};
_Static_assert(RN_MAX_WORDS < WORD_MASK, "a table entry holds a word's number, and all ones mean empty");

static inline uint32_t check_bits(uint64_t hash) {
    return (uint32_t)hash & ~(uint32_t)WORD_MASK;
}

static inline bool entry_matches(uint32_t entry, uint64_t hash) {
    return (entry ^ (uint32_t)hash) <= WORD_MASK;
}

static inline size_t top_bits(uint64_t hash, unsigned bits) {
    return (size_t)(hash >> (64 - bits));
}

static unsigned bits_for(size_t count) {
    unsigned bits = 1;
    while (((size_t)1 << bits) < count)
        bits++;
    return bits;
}

static inline size_t keys_of(const rn_lexicon *lexicon, rn_word string, uint64_t keys[MAX_KEYS]) {
    return lexicon->surface->rules->keys(lexicon->surface, string, lexicon->multipliers, keys);
}

static inline uint32_t *exact_slot(const rn_lexicon *lexicon, rn_word string, uint64_t hash) {
    size_t mask = ((size_t)1 << lexicon->exact_bits) - 1;
    for (size_t slot = top_bits(hash, lexicon->exact_bits);; slot = (slot + 1) & mask) {
        uint32_t entry = lexicon->exact[slot];
        if (entry == RN_NO_WORD ||
            (entry_matches(entry, hash) && rn_word_equal(rn_lexicon_word(lexicon, entry & WORD_MASK), string)))
            return &lexicon->exact[slot];
    }
}

uint32_t rn_lexicon_find(const rn_lexicon *lexicon, rn_word string) {
    if (string.length > lexicon->longest)
        return RN_NO_WORD;
    uint32_t entry = *exact_slot(lexicon, string, rn_word_hash(string, lexicon->multipliers));
    return entry == RN_NO_WORD ? entry : entry & WORD_MASK;
}

uint32_t rn_lexicon_source(const rn_lexicon *lexicon, rn_word string, uint32_t from) {
    if (string.length > lexicon->longest + 1)
        return RN_NO_WORD;
    uint64_t keys[MAX_KEYS];
    uint32_t starts[MAX_KEYS], ends[MAX_KEYS], best = RN_NO_WORD;
    size_t key_count = keys_of(lexicon, string, keys);
    /* A loop with no branches, so that the cache misses overlap. */
    for (size_t k = 0; k < key_count; k++) {
        const uint32_t *bucket = &lexicon->near_starts[top_bits(keys[k], lexicon->near_bits)];
        starts[k] = bucket[0];
        ends[k] = bucket[1];
        RN_PREFETCH(lexicon->near + bucket[0]);
    }
    const rn_surface *surface = lexicon->surface;
    for (size_t k = 0; k < key_count; k++) {
        for (uint32_t i = starts[k]; i < ends[k]; i++) {
            uint32_t word = lexicon->near[i] & WORD_MASK;
            if (word >= best)
                break;
            if (entry_matches(lexicon->near[i], keys[k]) && word >= from &&
                surface->rules->contains(surface, rn_lexicon_word(lexicon, word), string))
                best = word;
        }
    }
    return best;
}

static bool precedes(rn_word a, rn_word b) {
    for (size_t i = 0; i < a.length && i < b.length; i++)
        if (a.points[i] != b.points[i])
            return a.points[i] < b.points[i];
    return a.length <= b.length;
}

static rn_status read_words(rn_lexicon *lexicon, rn_cancel *cancel) {
    const rn_surface *surface = lexicon->surface;
    rn_text text = rn_view(&lexicon->text);
    size_t position = 0, point_count = 0;
    for (uint32_t word = 0; word < lexicon->count; word++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, word));
        for (;;) {
            if (position == text.length)
                return RN_BAD_RANKING;
            uint32_t point = rn_utf8_read(text, &position);
            if (point == '\n')
                break;
            if (rn_lower(&surface->characters, point) != point)
                return RN_BAD_RANKING;
            lexicon->points[point_count++] = point;
        }
        lexicon->text_starts[word + 1] = (uint32_t)position;
        lexicon->point_starts[word + 1] = (uint32_t)point_count;
        rn_word points = rn_lexicon_word(lexicon, word);
        if (points.length > RN_MAX_WORD_LENGTH)
            return RN_WORD_TOO_LONG;
        if (points.length > lexicon->longest)
            lexicon->longest = points.length;
        if (!rn_is_one_word(&surface->characters, surface->split, rn_lexicon_text(lexicon, word)))
            return RN_NOT_ONE_WORD;
        const double *weight = &lexicon->weights[word];
        if (!(isfinite(*weight) && *weight > 0))
            return RN_BAD_WEIGHT;
        if (word > 0 &&
            (weight[-1] < *weight || (weight[-1] == *weight && !precedes(rn_lexicon_word(lexicon, word - 1), points))))
            return RN_BAD_RANKING;
    }
    return position == text.length ? RN_OK : RN_BAD_RANKING;
}

static rn_status index_words(rn_lexicon *lexicon, rn_cancel *cancel) {
    lexicon->exact_bits = bits_for(2 * (size_t)lexicon->count);
    size_t slot_count = (size_t)1 << lexicon->exact_bits;
    lexicon->exact = rn_allocate(slot_count, sizeof *lexicon->exact);
    if (!lexicon->exact)
        return RN_NO_MEMORY;
    memset(lexicon->exact, 0xFF, slot_count * sizeof *lexicon->exact);
    for (uint32_t word = 0; word < lexicon->count; word++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, word));
        rn_word string = rn_lexicon_word(lexicon, word);
        uint64_t hash = rn_word_hash(string, lexicon->multipliers);
        uint32_t *slot = exact_slot(lexicon, string, hash);
        if (*slot != RN_NO_WORD)
            return RN_REPEATED_WORD;
        *slot = check_bits(hash) | word;
    }
    return RN_OK;
}

static rn_status index_keys(rn_lexicon *lexicon, rn_cancel *cancel) {
    unsigned bits = lexicon->near_bits = bits_for(lexicon->point_starts[lexicon->count] / 4);
    size_t bucket_count = (size_t)1 << bits;
    uint32_t *starts = lexicon->near_starts = rn_allocate(bucket_count + 1, sizeof *starts);
    if (!starts)
        return RN_NO_MEMORY;
    uint64_t keys[MAX_KEYS];
    for (uint32_t word = 0; word < lexicon->count; word++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, word));
        for (size_t k = keys_of(lexicon, rn_lexicon_word(lexicon, word), keys); k-- > 0;)
            starts[top_bits(keys[k], bits)]++;
    }
    for (size_t bucket = 1; bucket <= bucket_count; bucket++)
        starts[bucket] += starts[bucket - 1];
    lexicon->near = rn_allocate(starts[bucket_count], sizeof *lexicon->near);
    if (!lexicon->near)
        return RN_NO_MEMORY;
    /* Each bucket fills from its end, with the worst-ranked word first. */
    for (uint32_t word = lexicon->count; word-- > 0;) {
        RN_TRY(rn_cancel_check_sometimes(cancel, word));
        for (size_t k = keys_of(lexicon, rn_lexicon_word(lexicon, word), keys); k-- > 0;)
            lexicon->near[--starts[top_bits(keys[k], bits)]] = check_bits(keys[k]) | word;
    }
    return RN_OK;
}

rn_status rn_lexicon_init(rn_lexicon *lexicon, const rn_surface *surface, rn_text text, const double *weights,
                          size_t count, rn_cancel *cancel) {
    *lexicon = (rn_lexicon){.surface = surface};
    if (count == 0)
        return RN_EMPTY_LEXICON;
    if (count > RN_MAX_WORDS || text.length > INT32_MAX)
        return RN_TOO_LARGE;
    if (!rn_utf8_valid(text))
        return RN_BAD_UTF8;
    lexicon->count = (uint32_t)count;
    lexicon->weights = rn_allocate(count, sizeof *weights);
    lexicon->text_starts = rn_allocate(count + 1, sizeof *lexicon->text_starts);
    lexicon->point_starts = rn_allocate(count + 1, sizeof *lexicon->point_starts);
    lexicon->points = rn_allocate(text.length, sizeof *lexicon->points);
    if (!lexicon->weights || !lexicon->text_starts || !lexicon->point_starts || !lexicon->points)
        return RN_NO_MEMORY;
    memcpy(lexicon->weights, weights, count * sizeof *weights);
    RN_TRY(rn_append(&lexicon->text, text));
    rn_random random = rn_random_stream(0, 0);
    for (size_t i = 0; i < RN_MAX_WORD_LENGTH + 2; i++)
        lexicon->multipliers[i] = rn_random_next(&random) | 1;
    RN_TRY(read_words(lexicon, cancel));
    RN_TRY(index_words(lexicon, cancel));
    return index_keys(lexicon, cancel);
}

void rn_lexicon_free(rn_lexicon *lexicon) {
    free(lexicon->weights);
    free(lexicon->text.items);
    free(lexicon->text_starts);
    free(lexicon->points);
    free(lexicon->point_starts);
    free(lexicon->exact);
    free(lexicon->near);
    free(lexicon->near_starts);
    *lexicon = (rn_lexicon){0};
}
