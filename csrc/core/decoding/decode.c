#include "core/decoding/decode.h"

/* The backward pass reuses the forward pass's last transitions. A transition takes 4 KB, and few blocks have more. */
enum { KEPT_TRANSITIONS = 2 * RN_BLOCK_LENGTH };

size_t rn_block_end(const rn_characters *characters, rn_text text, size_t start) {
    if (text.length - start <= 2 * RN_BLOCK_LENGTH)
        return text.length;
    rn_splitter splitter = rn_split_text(characters, RN_SPLIT_WHITESPACE, rn_slice(text, start, text.length));
    rn_span run;
    for (size_t count = 0; rn_next_word(&splitter, &run); count++)
        if (count == RN_BLOCK_LENGTH)
            return start + run.start;
    return text.length;
}

void rn_decoding_free(rn_decoding *decoding) {
    free(decoding->left_out.items);
    free(decoding->tokens.items);
    free(decoding->bigrams.items);
    free(decoding->chances.items);
    free(decoding->transitions.items);
}

static rn_status read_block(rn_decoding *decoding, rn_text encoding, rn_span block, rn_cancel *cancel) {
    rn_tokens *tokens = &decoding->tokens;
    RN_TRY(rn_tokenize(decoding->model->encoder->lexicon, rn_slice(encoding, block.start, block.end), decoding->unknown,
                       tokens, cancel));
    /* A block's edge inside a text counts as an unknown word, not as a break. */
    if (block.start > 0)
        tokens->items[0].number = RN_NO_WORD;
    if (block.end < encoding.length)
        tokens->items[tokens->length - 1].number = RN_NO_WORD;
    RN_TRY(RN_RESERVE(&decoding->bigrams, tokens->length));
    return rn_find_bigrams(decoding->model, tokens->items, tokens->length - 1, decoding->bigrams.items, cancel);
}

static inline void transition_to(const rn_decoding *decoding, size_t position, rn_transition *transition) {
    const rn_token *token = &decoding->tokens.items[position];
    rn_transition_between(decoding->model, &decoding->left_out, token[-1].number, token->number,
                          decoding->bigrams.items[position - 1], transition);
}

static inline void normalise(double *chances, unsigned count) {
    double total = 0;
    for (unsigned i = 0; i < count; i++)
        total += chances[i];
    double scale = 1 / total;
    for (unsigned i = 0; i < count; i++)
        chances[i] *= scale;
}

static void sum_forward(const rn_transition *transition, const double *before, double *after) {
    double backed_off = 0;
    for (unsigned i = 0; i < transition->first_count; i++)
        backed_off += before[i] * transition->backoff[i];
    for (unsigned j = 0; j < transition->second_count; j++)
        after[j] = backed_off * transition->own[j];
    for (unsigned pair = 0; pair < transition->pair_count; pair++)
        after[transition->pairs[pair].second] += before[transition->pairs[pair].first] * transition->pairs[pair].extra;
    normalise(after, transition->second_count);
}

static void sum_backward(const rn_transition *transition, const double *after, double *before) {
    double own = 0;
    for (unsigned j = 0; j < transition->second_count; j++)
        own += after[j] * transition->own[j];
    for (unsigned i = 0; i < transition->first_count; i++)
        before[i] = own * transition->backoff[i];
    for (unsigned pair = 0; pair < transition->pair_count; pair++)
        before[transition->pairs[pair].first] += after[transition->pairs[pair].second] * transition->pairs[pair].extra;
    normalise(before, transition->first_count);
}

/* The forward-backward algorithm. */
rn_status rn_weigh_block(rn_decoding *decoding, rn_text encoding, rn_span block, rn_cancel *cancel) {
    RN_TRY(read_block(decoding, encoding, block, cancel));
    size_t count = decoding->tokens.length;
    RN_TRY(RN_RESERVE(&decoding->chances, count));
    rn_chances *rows = decoding->chances.items, after = {{1}}, before = {{1}};
    RN_TRY(RN_RESERVE(&decoding->transitions, count < KEPT_TRANSITIONS ? count : KEPT_TRANSITIONS));
    rows[0] = after;
    for (size_t position = 1; position < count; position++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, position));
        rn_transition *transition = &decoding->transitions.items[position % KEPT_TRANSITIONS];
        transition_to(decoding, position, transition);
        sum_forward(transition, rows[position - 1].chances, rows[position].chances);
    }
    for (size_t position = count - 1; position > 0; position--, after = before) {
        RN_TRY(rn_cancel_check_sometimes(cancel, position));
        rn_transition *transition = &decoding->transitions.items[position % KEPT_TRANSITIONS];
        if (position + KEPT_TRANSITIONS < count)
            transition_to(decoding, position, transition);
        sum_backward(transition, after.chances, before.chances);
        for (unsigned i = 0; i < transition->first_count; i++)
            rows[position - 1].chances[i] *= before.chances[i];
        normalise(rows[position - 1].chances, transition->first_count);
    }
    return RN_OK;
}

rn_status rn_write_block(const rn_decoding *decoding, rn_text block, rn_bytes *out) {
    size_t copied = 0;
    for (size_t position = 0; position < decoding->tokens.length; position++) {
        const rn_token *token = &decoding->tokens.items[position];
        rn_candidates candidates = rn_candidates_of(decoding->model, token->number);
        if (candidates.count == 1)
            continue;
        const double *chances = decoding->chances.items[position].chances;
        unsigned best = 0;
        for (unsigned i = 1; i < candidates.count; i++)
            best = chances[i] > chances[best] ? i : best;
        RN_TRY(rn_append(out, rn_slice(block, copied, token->span.start)));
        RN_TRY(chances[best] < decoding->confidence
                   ? rn_append(out, decoding->unknown)
                   : rn_append_word(decoding->model->encoder, candidates.tokens[best],
                                    rn_slice(block, token->span.start, token->span.end), out));
        copied = token->span.end;
    }
    return rn_append(out, rn_slice(block, copied, block.length));
}

rn_status rn_decode_text(rn_decoding *decoding, rn_text encoding, rn_bytes *out, rn_cancel *cancel) {
    const rn_characters *characters = &decoding->model->encoder->lexicon->surface->characters;
    for (rn_span block = {0, 0}; block.end < encoding.length;) {
        RN_TRY(block.end > 0 ? rn_cancel_check(cancel) : RN_OK);
        block = (rn_span){block.end, rn_block_end(characters, encoding, block.end)};
        RN_TRY(rn_weigh_block(decoding, encoding, block, cancel));
        RN_TRY(rn_write_block(decoding, rn_slice(encoding, block.start, block.end), out));
    }
    return RN_OK;
}
