/* Finds the ED1 typos that words share. Nine typos in ten belong to one word alone, so all of them pass twice through
 * a Bloom filter as hashes, and only those that seem to occur twice are kept and compared. */
#include "core/clustering/shared_typos.h"

#include "core/surfaces/ed1.h"

enum { MASK_COUNT = 256, CACHED_FILTER_BITS = 17 };

typedef struct {
    uint64_t hash;
    uint32_t word;
    uint8_t kind, position, letter_index;
} typo;

/* The typos of an edit that writes each letter in turn, but for a redundant one. */
typedef struct {
    typo blank; /* Hashed with nothing at the edit's position. */
    uint32_t redundant;
} family;

typedef struct {
    const rn_lexicon *lexicon;
    const uint32_t *ranks;
    uint32_t word_count;
    rn_lists *sharers;
    rn_u32s *typo_owners;
    rn_cancel *cancel;
    size_t length; /* Of the typos in hand. Typos of different lengths cannot be equal. */
    uint64_t base; /* Above every code point of the bucket and the alphabet. */
    uint64_t multipliers[RN_MAX_WORD_LENGTH + 2];
    bool is_exact;         /* Whether equal hashes mean equal typos. */
    rn_u64s letter_hashes; /* For each position, what each letter adds there. */
    RN_VECTOR(family) families;
    RN_VECTOR(typo) loners; /* The typos of the other edits, and the words themselves. */
    rn_u64s filter;         /* A cell's low half has the bits that were set once, and its high half those set twice. */
    unsigned filter_shift;
    uint32_t masks[MASK_COUNT]; /* Each has two bits. */
    RN_VECTOR(typo) suspects;
    rn_u32s table, next_equal;
} search;

static inline uint64_t hash_at(const search *state, uint32_t point, size_t position) {
    return ((uint64_t)point + 1) * state->multipliers[position];
}

/* A bucket's typos differ only inside. Where that fits in 64 bits, as nine ASCII characters do, the hash is the inside
 * read as one number, times an odd constant, and so is one to one. */
static rn_status choose_hash(search *state) {
    memcpy(state->multipliers, state->lexicon->multipliers, sizeof state->multipliers);
    uint64_t power = 1;
    state->is_exact = true;
    for (size_t position = 1; position + 1 < state->length && state->is_exact; position++) {
        state->is_exact = power <= UINT64_MAX / state->base;
        power *= state->base;
    }
    for (size_t position = 2; position + 1 < state->length && state->is_exact; position++)
        state->multipliers[position] = state->multipliers[position - 1] * state->base;
    const rn_surface *surface = state->lexicon->surface;
    state->letter_hashes.length = 0;
    RN_TRY(RN_RESERVE(&state->letter_hashes, state->length * surface->alphabet_size));
    for (size_t position = 0; position < state->length; position++)
        for (size_t i = 0; i < surface->alphabet_size; i++)
            state->letter_hashes.items[state->letter_hashes.length++] = hash_at(state, surface->alphabet[i], position);
    return RN_OK;
}

static rn_word word_at(const search *state, uint32_t index) {
    return rn_lexicon_word(state->lexicon, state->ranks[index]);
}

/* Lists the spellings of one word that have the length in hand. */
static rn_status list_typos(search *state, uint32_t index) {
    rn_word word = word_at(state, index);
    const uint32_t *points = word.points;
    rn_edit_kind kind = word.length > state->length   ? RN_DELETE
                        : word.length < state->length ? RN_INSERT
                                                      : RN_SUBSTITUTE;
    uint64_t whole = 0;
    for (size_t i = 0; i < word.length; i++)
        whole += hash_at(state, points[i], i);
    if (kind == RN_SUBSTITUTE)
        RN_TRY(RN_PUSH(&state->loners, ((typo){whole, index, RN_KEEP, 0, 0})));
    /* `head` hashes what comes before the position, and `tail` what follows the edit, where the edit leaves it. */
    uint64_t head = whole, tail = 0;
    for (size_t position = word.length - 1; position > 0; position--) {
        head -= hash_at(state, points[position], position);
        if (kind == RN_INSERT)
            tail += hash_at(state, points[position], position + 1);
        if (rn_edit_fits(word, kind, position)) {
            typo edited = {head + tail, index, (uint8_t)kind, (uint8_t)position, 0};
            RN_TRY(kind == RN_DELETE
                       ? RN_PUSH(&state->loners, edited)
                       : RN_PUSH(&state->families, ((family){edited, rn_edit_redundant_letter(word, kind, position)})));
        }
        if (kind == RN_SUBSTITUTE && rn_edit_fits(word, RN_SWAP, position)) {
            uint64_t change = ((uint64_t)points[position + 1] - points[position]) *
                              (state->multipliers[position] - state->multipliers[position + 1]);
            RN_TRY(RN_PUSH(&state->loners, ((typo){whole + change, index, RN_SWAP, (uint8_t)position, 0})));
        }
        if (kind != RN_INSERT)
            tail += hash_at(state, points[position], kind == RN_DELETE ? position - 1 : position);
    }
    return RN_OK;
}

static inline uint64_t mask_of(const search *state, uint64_t hash) {
    return state->masks[(hash >> 32) % MASK_COUNT];
}

static inline void mark(uint64_t *cell, uint64_t mask) {
    *cell |= mask | (*cell & mask) << 32;
}

static inline bool seems_repeated(const search *state, uint64_t hash) {
    return (mask_of(state, hash) & ~(state->filter.items[hash >> state->filter_shift] >> 32)) == 0;
}

static inline const uint64_t *letters_of(const search *state, const family *typos) {
    return state->letter_hashes.items + typos->blank.position * state->lexicon->surface->alphabet_size;
}

/* Fetches the cells of a family that is still to come, if the filter is too large to stay in the cache. As a
 * function it would seem to GCC to have no effect, and be dropped. */
static RN_ALWAYS_INLINE void look_ahead(const search *state, size_t family_index) {
    if (state->filter_shift >= 64 - CACHED_FILTER_BITS || family_index + 1 >= state->families.length)
        return;
    const family *typos = &state->families.items[family_index + 1];
    const uint64_t *letters = letters_of(state, typos);
    for (size_t i = 0; i < state->lexicon->surface->alphabet_size; i++)
        RN_PREFETCH(&state->filter.items[(typos->blank.hash + letters[i]) >> state->filter_shift]);
}

/* The loops over letters have no branches, so that their cache misses overlap. */
static void mark_family(const search *state, const family *typos) {
    size_t count = state->lexicon->surface->alphabet_size;
    const uint64_t *letters = letters_of(state, typos);
    const uint32_t *alphabet = state->lexicon->surface->alphabet;
    uint64_t blank = typos->blank.hash, *filter = state->filter.items;
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = blank + letters[i], mask = mask_of(state, hash);
        mark(&filter[hash >> state->filter_shift], alphabet[i] == typos->redundant ? 0 : mask);
    }
}

static rn_status collect_family(search *state, const family *typos) {
    const rn_surface *surface = state->lexicon->surface;
    size_t count = surface->alphabet_size, found_count = 0;
    const uint64_t *letters = letters_of(state, typos);
    uint16_t found[RN_MAX_ALPHABET];
    for (size_t i = 0; i < count; i++) {
        found[found_count] = (uint16_t)i;
        found_count += seems_repeated(state, typos->blank.hash + letters[i]);
    }
    RN_TRY(RN_RESERVE(&state->suspects, found_count));
    for (size_t i = 0; i < found_count; i++) {
        typo *suspect = &state->suspects.items[state->suspects.length];
        *suspect = typos->blank;
        suspect->hash += letters[found[i]];
        suspect->letter_index = (uint8_t)found[i];
        state->suspects.length += surface->alphabet[found[i]] != typos->redundant;
    }
    return RN_OK;
}

static rn_status mark_all(search *state) {
    size_t typo_count = state->loners.length + state->families.length * state->lexicon->surface->alphabet_size;
    unsigned bits = 1;
    while (((size_t)3 << bits) < typo_count && bits < 32)
        bits++;
    state->filter_shift = 64 - bits;
    RN_TRY(RN_RESERVE(&state->filter, (size_t)1 << bits));
    memset(state->filter.items, 0, sizeof *state->filter.items << bits);
    for (size_t i = 0; i < state->families.length; i++) {
        RN_TRY(rn_cancel_check_sometimes(state->cancel, i));
        look_ahead(state, i);
        mark_family(state, &state->families.items[i]);
    }
    for (size_t i = 0; i < state->loners.length; i++) {
        RN_TRY(rn_cancel_check_sometimes(state->cancel, i));
        uint64_t hash = state->loners.items[i].hash;
        mark(&state->filter.items[hash >> state->filter_shift], mask_of(state, hash));
    }
    return RN_OK;
}

/* Leaves the suspects in the order of their words. */
static rn_status find_suspects(search *state, const rn_u32s *words) {
    state->suspects.length = state->families.length = state->loners.length = 0;
    RN_TRY(choose_hash(state));
    for (size_t i = 0; i < words->length; i++) {
        RN_TRY(rn_cancel_check_sometimes(state->cancel, i));
        RN_TRY(list_typos(state, words->items[i]));
    }
    RN_TRY(mark_all(state));
    for (size_t i = 0, f = 0, l = 0; i < words->length; i++) {
        RN_TRY(i % 64 ? RN_OK : rn_cancel_check(state->cancel));
        for (; f < state->families.length && state->families.items[f].blank.word == words->items[i]; f++) {
            look_ahead(state, f);
            RN_TRY(collect_family(state, &state->families.items[f]));
        }
        for (; l < state->loners.length && state->loners.items[l].word == words->items[i]; l++)
            if (seems_repeated(state, state->loners.items[l].hash))
                RN_TRY(RN_PUSH(&state->suspects, state->loners.items[l]));
    }
    return state->suspects.length < INT32_MAX ? RN_OK : RN_TOO_LARGE;
}

static void spell(const search *state, const typo *suspect, uint32_t *out) {
    rn_word word = word_at(state, suspect->word);
    memcpy(out, word.points, word.length * sizeof *out);
    rn_edit_apply(
        out, word.length,
        (rn_edit){suspect->kind, suspect->position, state->lexicon->surface->alphabet[suspect->letter_index]});
}

static bool same_typo(const search *state, const typo *a, const typo *b) {
    if (a->hash != b->hash || state->is_exact)
        return a->hash == b->hash;
    uint32_t first[RN_MAX_WORD_LENGTH + 1], second[RN_MAX_WORD_LENGTH + 1];
    spell(state, a, first);
    spell(state, b, second);
    return rn_points_equal(first, second, state->length);
}

/* Chains equal suspects through `next_equal`, best-ranked word first. */
static rn_status chain_suspects(search *state) {
    const typo *suspects = state->suspects.items;
    unsigned bits = 1;
    while (((size_t)1 << bits) < state->suspects.length + state->suspects.length / 2 + 1)
        bits++;
    size_t slot_count = (size_t)1 << bits;
    RN_TRY(RN_RESERVE(&state->table, slot_count));
    RN_TRY(RN_RESERVE(&state->next_equal, state->suspects.length));
    uint32_t *table = state->table.items;
    memset(table, 0xFF, slot_count * sizeof *table);
    for (size_t i = state->suspects.length; i-- > 0;) {
        RN_TRY(rn_cancel_check_sometimes(state->cancel, i));
        size_t slot = (size_t)(rn_mix(suspects[i].hash) >> (64 - bits));
        while (table[slot] != RN_NO_WORD && !same_typo(state, &suspects[table[slot]], &suspects[i]))
            slot = (slot + 1) & (slot_count - 1);
        state->next_equal.items[i] = table[slot];
        table[slot] = (uint32_t)i;
    }
    return RN_OK;
}

/* `cat` and `cut` share `cbt`, `cct` and so on. These have the same sharers and owner, so one of them is enough. */
static bool repeats_last(const search *state, uint32_t owner) {
    const rn_lists *sharers = state->sharers;
    size_t count = rn_lists_count(sharers);
    if (count == 0 || state->typo_owners->items[count - 1] != owner)
        return false;
    size_t length = sharers->values.length - sharers->starts.items[count];
    return length == sharers->starts.items[count] - sharers->starts.items[count - 1] &&
           rn_points_equal(rn_list_begin(sharers, count - 1), rn_list_begin(sharers, count), length);
}

/* Records one shared typo, and unlinks its chain so that the later suspects are not recorded again. */
static rn_status record_chain(search *state, uint32_t first) {
    rn_lists *sharers = state->sharers;
    uint32_t owner = state->suspects.items[first].word, *next_equal = state->next_equal.items;
    size_t start = sharers->values.length;
    for (uint32_t i = first, next; i != RN_NO_WORD; i = next) {
        const typo *suspect = &state->suspects.items[i];
        if (suspect->kind == RN_KEEP)
            owner = suspect->word;
        RN_TRY(RN_PUSH(&sharers->values, suspect->word));
        next = next_equal[i];
        next_equal[i] = RN_NO_WORD;
    }
    if (repeats_last(state, owner)) {
        sharers->values.length = start;
        return RN_OK;
    }
    RN_TRY(rn_lists_finish(sharers));
    return RN_PUSH(state->typo_owners, owner);
}

static rn_status record_shared(search *state) {
    RN_TRY(chain_suspects(state));
    for (uint32_t first = 0; first < state->suspects.length; first++) {
        RN_TRY(rn_cancel_check_sometimes(state->cancel, first));
        if (state->next_equal.items[first] != RN_NO_WORD)
            RN_TRY(record_chain(state, first));
    }
    return RN_OK;
}

static rn_status search_each_length(search *state, rn_u32s *words) {
    size_t longest = 0;
    RN_TRY(RN_RESERVE(words, state->word_count));
    const rn_surface *surface = state->lexicon->surface;
    uint32_t highest = surface->alphabet[surface->alphabet_size - 1];
    for (uint32_t index = 0; index < state->word_count; index++) {
        rn_word word = word_at(state, index);
        longest = word.length > longest ? word.length : longest;
        for (size_t i = 0; i < word.length; i++)
            highest = word.points[i] > highest ? word.points[i] : highest;
    }
    state->base = (uint64_t)highest + 1;
    for (state->length = 2; state->length <= longest + 1; state->length++) {
        words->length = 0;
        for (uint32_t index = 0; index < state->word_count; index++) {
            size_t length = word_at(state, index).length;
            words->items[words->length] = index;
            words->length += length + 1 >= state->length && length <= state->length + 1;
        }
        if (words->length > 1) {
            RN_TRY(find_suspects(state, words));
            RN_TRY(record_shared(state));
        }
    }
    return state->typo_owners->length < INT32_MAX ? RN_OK : RN_TOO_LARGE;
}

rn_status rn_find_shared_typos(const rn_lexicon *lexicon, const uint32_t *ranks, uint32_t count, rn_lists *sharers,
                               rn_u32s *typo_owners, rn_cancel *cancel) {
    search state = {.lexicon = lexicon,
                    .ranks = ranks,
                    .word_count = count,
                    .sharers = sharers,
                    .typo_owners = typo_owners,
                    .cancel = cancel};
    for (unsigned i = 0; i < MASK_COUNT; i++)
        state.masks[i] = 1u << i % 16 | 1u << (16 + i / 16);
    rn_u32s words = {0};
    rn_status status = search_each_length(&state, &words);
    free(words.items);
    free(state.letter_hashes.items);
    free(state.families.items);
    free(state.loners.items);
    free(state.filter.items);
    free(state.suspects.items);
    free(state.table.items);
    free(state.next_equal.items);
    return status;
}
