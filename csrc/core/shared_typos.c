/* Finds the ED1 typos that words share. Nine typos in ten belong to one word alone, so all of them pass twice through
 * a Bloom filter as hashes, and only those that seem to occur twice are spelt out and compared. */
#include "core/ed1.h"
#include "core/graph.h"

typedef struct {
    uint64_t hash;
    uint32_t word;
    uint8_t kind, position, letter_index;
} typo;

typedef struct {
    uint64_t once, twice;
} filter_cell;

typedef struct {
    const rn_lexicon *lexicon;
    rn_graph *graph;
    rn_u32s *typo_owners;
    rn_cancel *cancel;
    size_t length; /* Of the typos in hand. Typos of different lengths cannot be equal. */
    RN_VECTOR(filter_cell) filter;
    unsigned filter_shift;
    RN_VECTOR(typo) suspects;
    rn_u32s table, next_equal;
} search;

typedef enum { MARK, COLLECT } pass;

static inline void consider(search *state, filter_cell *filter, unsigned shift, pass phase, typo candidate) {
    uint64_t hash = candidate.hash, bits = (uint64_t)1 << (hash >> 20 & 63) | (uint64_t)1 << (hash >> 26 & 63);
    filter_cell *cell = &filter[hash >> shift];
    if (phase == MARK) {
        cell->twice |= bits & -(uint64_t)((cell->once & bits) == bits);
        cell->once |= bits;
    } else if ((cell->twice & bits) == bits) {
        state->suspects.items[state->suspects.length++] = candidate;
    }
}

static size_t most_typos(const search *state, size_t word_length) {
    if (word_length == state->length + 1)
        return word_length;
    if (word_length == state->length || word_length + 1 == state->length)
        return (word_length - 1) * (state->lexicon->surface->alphabet_size + 1) + 1;
    return 0;
}

/* Considers each spelling of one word that has the length in hand. */
static inline __attribute__((always_inline)) void consider_word(search *state, pass phase, uint32_t index,
                                                                rn_word word) {
    const rn_surface *surface = state->lexicon->surface;
    const uint64_t *multipliers = state->lexicon->multipliers;
    const uint32_t *points = word.points;
    filter_cell *filter = state->filter.items;
    unsigned shift = state->filter_shift;
    size_t letter_count = surface->alphabet_size;
    rn_edit_kind kind = word.length > state->length   ? RN_DELETE
                        : word.length < state->length ? RN_INSERT
                                                      : RN_SUBSTITUTE;
    uint64_t whole = rn_lexicon_hash(state->lexicon, word), head = whole, tail = 0;
    if (kind == RN_SUBSTITUTE)
        consider(state, filter, shift, phase, (typo){whole, index, RN_KEEP, 0, 0});
    /* `head` hashes what comes before the position, and `tail` what follows the edit, where the edit leaves it. */
    for (size_t position = word.length - 1; position > 0; position--) {
        uint64_t value = points[position] + 1, multiplier = multipliers[position];
        head -= value * multiplier;
        if (kind == RN_INSERT)
            tail += value * multipliers[position + 1];
        if (rn_edit_fits(word, kind, position)) {
            typo candidate = {head + tail, index, (uint8_t)kind, (uint8_t)position, 0};
            if (kind == RN_DELETE)
                consider(state, filter, shift, phase, candidate);
            uint32_t redundant = rn_edit_redundant_letter(word, kind, position);
            for (size_t i = 0; kind != RN_DELETE && i < letter_count; i++) {
                candidate.hash = head + tail + (surface->alphabet[i] + 1) * multiplier;
                candidate.letter_index = (uint8_t)i;
                if (surface->alphabet[i] != redundant)
                    consider(state, filter, shift, phase, candidate);
            }
        }
        if (kind == RN_SUBSTITUTE && rn_edit_fits(word, RN_SWAP, position)) {
            uint64_t change =
                ((uint64_t)points[position + 1] - points[position]) * (multiplier - multipliers[position + 1]);
            consider(state, filter, shift, phase, (typo){whole + change, index, RN_SWAP, (uint8_t)position, 0});
        }
        if (kind != RN_INSERT)
            tail += value * multipliers[kind == RN_DELETE ? position - 1 : position];
    }
}

static rn_word word_at(const search *state, uint32_t index) {
    return rn_lexicon_word(state->lexicon, state->graph->ranks[index]);
}

static rn_status find_suspects(search *state, const rn_u32s *words, size_t typo_count) {
    unsigned bits = 1;
    while (((size_t)4 << bits) < typo_count && bits < 32)
        bits++;
    state->filter_shift = 64 - bits;
    RN_TRY(RN_RESERVE(&state->filter, (size_t)1 << bits));
    memset(state->filter.items, 0, sizeof(filter_cell) << bits);
    for (size_t i = 0; i < words->length; i++) {
        RN_TRY(rn_cancel_check_sometimes(state->cancel, i));
        consider_word(state, MARK, words->items[i], word_at(state, words->items[i]));
    }
    state->suspects.length = 0;
    for (size_t i = 0; i < words->length; i++) {
        RN_TRY(rn_cancel_check_sometimes(state->cancel, i));
        rn_word word = word_at(state, words->items[i]);
        RN_TRY(RN_RESERVE(&state->suspects, most_typos(state, word.length)));
        consider_word(state, COLLECT, words->items[i], word);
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
    if (a->hash != b->hash)
        return false;
    uint32_t first[RN_MAX_WORD_LENGTH + 1], second[RN_MAX_WORD_LENGTH + 1];
    spell(state, a, first);
    spell(state, b, second);
    return rn_points_equal(first, second, state->length);
}

/* Chains equal suspects through `next_equal`, best-ranked word first, and leaves the head of each chain in `table`. */
static rn_status chain_suspects(search *state, size_t *slot_count) {
    const typo *suspects = state->suspects.items;
    unsigned bits = 1;
    while (((size_t)1 << bits) < state->suspects.length + state->suspects.length / 4 + 1)
        bits++;
    *slot_count = (size_t)1 << bits;
    RN_TRY(RN_RESERVE(&state->table, *slot_count));
    RN_TRY(RN_RESERVE(&state->next_equal, state->suspects.length));
    uint32_t *table = state->table.items;
    memset(table, 0xFF, *slot_count * sizeof *table);
    for (size_t i = state->suspects.length; i-- > 0;) {
        RN_TRY(rn_cancel_check_sometimes(state->cancel, i));
        size_t slot = (size_t)(rn_mix(suspects[i].hash) >> (64 - bits));
        while (table[slot] != RN_NO_WORD && !same_typo(state, &suspects[table[slot]], &suspects[i]))
            slot = (slot + 1) & (*slot_count - 1);
        state->next_equal.items[i] = table[slot];
        table[slot] = (uint32_t)i;
    }
    return RN_OK;
}

static rn_status record_shared(search *state) {
    size_t slot_count;
    RN_TRY(chain_suspects(state, &slot_count));
    rn_lists *sharers = &state->graph->sharers;
    const uint32_t *next_equal = state->next_equal.items;
    for (size_t slot = 0; slot < slot_count; slot++) {
        uint32_t first = state->table.items[slot];
        if (first == RN_NO_WORD || next_equal[first] == RN_NO_WORD)
            continue;
        uint32_t owner = state->suspects.items[first].word;
        for (uint32_t i = first; i != RN_NO_WORD; i = next_equal[i]) {
            const typo *suspect = &state->suspects.items[i];
            if (suspect->kind == RN_KEEP)
                owner = suspect->word;
            RN_TRY(RN_PUSH(&sharers->values, suspect->word));
        }
        RN_TRY(rn_lists_finish(sharers));
        RN_TRY(RN_PUSH(state->typo_owners, owner));
    }
    return RN_OK;
}

static rn_status search_each_length(search *state, rn_u32s *words) {
    size_t longest = 0;
    RN_TRY(RN_RESERVE(words, state->graph->count));
    for (uint32_t index = 0; index < state->graph->count; index++)
        if (word_at(state, index).length > longest)
            longest = word_at(state, index).length;
    for (state->length = 2; state->length <= longest + 1; state->length++) {
        size_t typo_count = words->length = 0;
        for (uint32_t index = 0; index < state->graph->count; index++) {
            size_t most = most_typos(state, word_at(state, index).length);
            typo_count += most;
            if (most)
                words->items[words->length++] = index;
        }
        if (words->length > 1) {
            RN_TRY(find_suspects(state, words, typo_count));
            RN_TRY(record_shared(state));
        }
    }
    return state->typo_owners->length < INT32_MAX ? RN_OK : RN_TOO_LARGE;
}

rn_status rn_find_shared_typos(const rn_lexicon *lexicon, rn_graph *graph, rn_u32s *typo_owners, rn_cancel *cancel) {
    search state = {.lexicon = lexicon, .graph = graph, .typo_owners = typo_owners, .cancel = cancel};
    rn_u32s words = {0};
    rn_status status = search_each_length(&state, &words);
    free(words.items);
    free(state.filter.items);
    free(state.suspects.items);
    free(state.table.items);
    free(state.next_equal.items);
    return status;
}
