#include "core/decoding/pairs.h"

void rn_pair_decoding_free(rn_pair_decoding *pair) {
    rn_decoding_free(&pair->halves[0]);
    rn_decoding_free(&pair->halves[1]);
    free(pair->evidence.items);
    free(pair->slots.items);
}

static rn_status forget_evidence(rn_pair_decoding *pair, size_t token_count) {
    size_t slot_count = 2;
    while (slot_count < 2 * token_count)
        slot_count *= 2;
    pair->evidence.length = pair->slots.length = 0;
    RN_TRY(RN_RESERVE(&pair->slots, slot_count));
    memset(pair->slots.items, 0, slot_count * sizeof *pair->slots.items);
    pair->slots.length = slot_count;
    return RN_OK;
}

static inline size_t *slot_of(const rn_pair_decoding *pair, uint32_t cluster) {
    size_t mask = pair->slots.length - 1;
    for (size_t slot = (size_t)rn_mix(cluster) & mask;; slot = (slot + 1) & mask) {
        size_t *entry = &pair->slots.items[slot];
        if (*entry == 0 || pair->evidence.items[*entry - 1].cluster == cluster)
            return entry;
    }
}

static rn_status gather_evidence(rn_pair_decoding *pair, size_t half, rn_cancel *cancel) {
    const rn_decoding *decoding = &pair->halves[half];
    for (size_t position = 0; position < decoding->tokens.length; position++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, position));
        rn_candidates candidates = rn_candidates_of(decoding->model, decoding->tokens.items[position].number);
        if (candidates.count == 1)
            continue;
        size_t *slot = slot_of(pair, candidates.tokens[0]);
        if (*slot == 0) {
            RN_TRY(RN_PUSH(&pair->evidence, ((rn_evidence){.cluster = candidates.tokens[0]})));
            *slot = pair->evidence.length;
        }
        rn_evidence *evidence = &pair->evidence.items[*slot - 1];
        evidence->places[half]++;
        for (unsigned i = 0; i < candidates.count; i++)
            evidence->total.chances[i] += decoding->chances.items[position].chances[i];
    }
    return RN_OK;
}

/* In the half's current block, replaces the chances of each cluster that the other half's first block has. */
static void adopt_evidence(rn_pair_decoding *pair, size_t half) {
    rn_decoding *decoding = &pair->halves[half];
    for (size_t position = 0; position < decoding->tokens.length; position++) {
        rn_candidates candidates = rn_candidates_of(decoding->model, decoding->tokens.items[position].number);
        size_t found = candidates.count > 1 ? *slot_of(pair, candidates.tokens[0]) : 0;
        if (found == 0 || pair->evidence.items[found - 1].places[1 - half] == 0)
            continue;
        const rn_evidence *evidence = &pair->evidence.items[found - 1];
        double share = 1 / (double)(evidence->places[0] + evidence->places[1]);
        for (unsigned i = 0; i < candidates.count; i++)
            decoding->chances.items[position].chances[i] = evidence->total.chances[i] * share;
    }
}

static rn_span block_from(const rn_decoding *decoding, rn_text encoding, size_t start) {
    return (rn_span){start, rn_block_end(&decoding->model->encoder->lexicon->surface->characters, encoding, start)};
}

rn_status rn_weigh_pair(rn_pair_decoding *pair, const rn_text encodings[2], const rn_text *without, rn_cancel *cancel) {
    for (size_t half = 0; half < 2; half++) {
        rn_decoding *decoding = &pair->halves[half];
        RN_TRY(rn_leave_out(decoding->model, without, without ? 2 : 0, &decoding->tokens, &decoding->left_out, cancel));
        rn_span block = block_from(decoding, encodings[half], 0);
        pair->first_block_ends[half] = block.end;
        RN_TRY(rn_weigh_block(decoding, encodings[half], block, cancel));
    }
    RN_TRY(forget_evidence(pair, pair->halves[0].tokens.length + pair->halves[1].tokens.length));
    RN_TRY(gather_evidence(pair, 0, cancel));
    return gather_evidence(pair, 1, cancel);
}

rn_status rn_write_half(rn_pair_decoding *pair, size_t half, rn_text encoding, rn_bytes *out, rn_cancel *cancel) {
    rn_decoding *decoding = &pair->halves[half];
    for (rn_span block = {0, pair->first_block_ends[half]};;) {
        adopt_evidence(pair, half);
        RN_TRY(rn_write_block(decoding, rn_slice(encoding, block.start, block.end), out));
        if (block.end == encoding.length)
            return RN_OK;
        RN_TRY(rn_cancel_check(cancel));
        block = block_from(decoding, encoding, block.end);
        RN_TRY(rn_weigh_block(decoding, encoding, block, cancel));
    }
}
