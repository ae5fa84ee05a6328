#include "tests/invariants.h"

#include "core/decoding/decode.h"
#include "core/reach/edit_reach.h"
#include "core/reach/reach.h"
#include "tests/check.h"

enum { TYPO_BYTES = 4096, DRAWS = 20, MANY = 1 << 20 };

static bool is_new(rn_text_set *set, rn_text text) {
    size_t known = rn_texts_count(&set->list), index;
    OK(rn_text_set_add(set, text, &index));
    return index == known;
}

/* |B(word)|, or MANY if that is less. */
static uint64_t count_spellings(const rn_surface *surface, rn_word word) {
    rn_u64s factors = {0};
    uint64_t count = 1;
    OK(surface->rules->count(surface, word, &factors, NULL));
    for (size_t i = 0; i < factors.length && count < MANY; i++)
        count *= factors.items[i];
    free(factors.items);
    return count < MANY ? count : MANY;
}

void check_spellings(const rn_surface *surface, rn_text text) {
    rn_u32s word = {0}, spelling = {0};
    rn_texts typos = {0};
    rn_text_set seen = {0};
    OK(rn_decode(text, &word));
    OK(rn_texts_add(&typos, text));
    rn_status status = surface->rules->typos(surface, rn_word_of(&word), TYPO_BYTES, &typos, NULL);
    CHECK(status == RN_OK ? rn_texts_count(&typos) == count_spellings(surface, rn_word_of(&word))
                          : status == RN_TOO_LARGE);
    for (size_t i = 0; i < rn_texts_count(&typos); i++) {
        CHECK(is_new(&seen, rn_texts_get(&typos, i)));
        OK(rn_decode(rn_texts_get(&typos, i), &spelling));
        CHECK(surface->rules->contains(surface, rn_word_of(&word), rn_word_of(&spelling)));
    }
    free(word.items);
    free(spelling.items);
    rn_texts_free(&typos);
    rn_text_set_free(&seen);
}

static uint32_t scan_for_owner(const rn_lexicon *lexicon, rn_text text) {
    rn_u32s points = {0};
    uint32_t owner = RN_NO_WORD, itself = RN_NO_WORD;
    OK(rn_decode(text, &points));
    for (size_t i = 0; i < points.length; i++)
        points.items[i] = rn_lower(&lexicon->surface->characters, points.items[i]);
    for (uint32_t rank = lexicon->count; rank-- > 0;) {
        if (lexicon->surface->rules->contains(lexicon->surface, rn_lexicon_word(lexicon, rank), rn_word_of(&points)))
            owner = rank;
        if (rn_word_equal(rn_lexicon_word(lexicon, rank), rn_word_of(&points)))
            itself = rank;
    }
    free(points.items);
    return itself != RN_NO_WORD ? itself : owner;
}

static void append_encoding(const rn_encoder *encoder, rn_text text, rn_bytes *out) {
    OK(rn_encode(encoder, text, UNKNOWN, out, NULL));
}

void check_encoding(const rn_encoder *encoder, rn_text text) {
    const rn_surface *surface = encoder->lexicon->surface;
    rn_splitter splitter = rn_surface_split(surface, text);
    size_t done = 0;
    for (rn_span span; rn_next_word(&splitter, &span); done = span.end) {
        CHECK(done <= span.start && span.start < span.end && span.end <= text.length);
        rn_text word = rn_slice(text, span.start, span.end);
        CHECK(rn_utf8_valid(word) && rn_is_one_word(&surface->characters, surface->split, word));
        CHECK(rn_owner_of(encoder->lexicon, word) == scan_for_owner(encoder->lexicon, word));
    }
    rn_bytes whole = {0}, pieces = {0};
    append_encoding(encoder, text, &whole);
    splitter = rn_split_text(&surface->characters, RN_SPLIT_WHITESPACE, text);
    done = 0;
    for (rn_span span; rn_next_word(&splitter, &span); done = span.end) {
        append_encoding(encoder, rn_slice(text, done, span.start), &pieces);
        append_encoding(encoder, rn_slice(text, span.start, span.end), &pieces);
    }
    append_encoding(encoder, rn_slice(text, done, text.length), &pieces);
    CHECK(rn_utf8_valid(rn_view(&whole)) && rn_text_equal(rn_view(&whole), rn_view(&pieces)));
    free(whole.items);
    free(pieces.items);
}

/* Whether the text with `replacement` for `span`, and then `suffix`, encodes to one of the members. */
static bool encodes_to_member(const rn_encoder *encoder, rn_text text, rn_span span, rn_text replacement,
                              rn_text suffix, rn_text_set *members) {
    rn_bytes typed = {0}, encoded = {0};
    OK(rn_append(&typed, rn_slice(text, 0, span.start)));
    OK(rn_append(&typed, replacement));
    OK(rn_append(&typed, rn_slice(text, span.end, text.length)));
    append_encoding(encoder, rn_view(&typed), &encoded);
    OK(rn_append(&encoded, suffix));
    bool found = !is_new(members, rn_view(&encoded));
    free(typed.items);
    free(encoded.items);
    return found;
}

static void list_members(const rn_encoder *encoder, const rn_surface *surface, rn_text text, size_t budget,
                         rn_text_set *members) {
    rn_reach reach = {0};
    rn_choices choices = {0};
    rn_bytes varies = {0}, typed = {0}, listed = {0}, encoded = {0};
    rn_sizes variants = {0};
    OK(rn_reach_add(&reach, encoder, UNKNOWN, &(rn_attack){.surface = surface}, text, budget, NULL));
    for (size_t slot = 0; slot < reach.slots.length; slot++) {
        CHECK(reach.slots.items[slot].complete);
        OK(RN_PUSH(&varies, 1));
    }
    OK(rn_reach_choices(&reach, (const uint8_t *)varies.items, budget, &choices));
    for (size_t cost = 0; rn_choices_next(&choices); cost = choices.cost) {
        CHECK(cost <= choices.cost && choices.cost <= budget);
        variants.length = typed.length = listed.length = encoded.length = 0;
        for (size_t i = 0; i < choices.taken.length; i++)
            OK(RN_PUSH(&variants, rn_choices_taken(&choices, i)->identifier));
        OK(rn_reach_write(&reach, 0, variants.items, variants.length, RN_AS_TYPED, &typed));
        OK(rn_reach_write(&reach, 0, variants.items, variants.length, RN_AS_ENCODED, &listed));
        append_encoding(encoder, rn_view(&typed), &encoded);
        CHECK(rn_text_equal(rn_view(&listed), rn_view(&encoded)));
        is_new(members, rn_view(&listed));
    }
    rn_reach_free(&reach);
    rn_choices_free(&choices);
    free(varies.items);
    free(typed.items);
    free(listed.items);
    free(encoded.items);
    free(variants.items);
}

static void try_each_typo(const rn_encoder *encoder, const rn_surface *surface, rn_text text, rn_text_set *members) {
    rn_u32s word = {0};
    rn_texts typos = {0};
    rn_splitter splitter = rn_surface_split(surface, text);
    for (rn_span span; rn_next_word(&splitter, &span); rn_texts_clear(&typos)) {
        OK(rn_decode(rn_slice(text, span.start, span.end), &word));
        OK(surface->rules->typos(surface, rn_word_of(&word), SIZE_MAX, &typos, NULL));
        for (size_t i = 0; i < rn_texts_count(&typos); i++)
            CHECK(encodes_to_member(encoder, text, span, rn_texts_get(&typos, i), text_of(""), members));
    }
    free(word.items);
    rn_texts_free(&typos);
}

void check_reach(const rn_encoder *encoder, const rn_surface *surface, rn_text text, size_t most_attacks,
                 rn_random *random) {
    uint64_t attacks = 1, single_typos = 0;
    rn_u32s word = {0};
    rn_splitter splitter = rn_surface_split(surface, text);
    for (rn_span span; rn_next_word(&splitter, &span);) {
        OK(rn_decode(rn_slice(text, span.start, span.end), &word));
        uint64_t count = count_spellings(surface, rn_word_of(&word));
        attacks *= attacks < MANY ? count : 1;
        single_typos += count - 1;
    }
    free(word.items);
    if (single_typos > most_attacks)
        return;
    rn_text_set members = {0};
    rn_bytes typed = {0};
    list_members(encoder, surface, text, attacks <= most_attacks ? RN_NO_BUDGET : 1, &members);
    try_each_typo(encoder, surface, text, &members);
    for (size_t draw = 0; draw < DRAWS && attacks <= most_attacks; draw++, typed.length = 0) {
        OK(rn_surface_sample(surface, text, random, &typed, NULL));
        CHECK(encodes_to_member(encoder, text, (rn_span){0, text.length}, rn_view(&typed), text_of(""), &members));
    }
    rn_text_set_free(&members);
    free(typed.items);
}

void check_edits(const rn_encoder *encoder, rn_text text, size_t most_edits, rn_random *random) {
    const uint32_t letters[] = {' ', 'a', 0x301};
    const char *const written[] = {"", " ", "a", "\u0301"};
    rn_edit_attack attack = {{letters, COUNT(letters)}, 1 + rn_random_below(random, most_edits), 200};
    rn_text parts[] = {text, text_of("a")};
    size_t part_count = 1 + rn_random_below(random, 2);
    rn_edit_reach reach = {0};
    rn_bytes encoded = {0};
    OK(rn_edit_reach_list(&reach, encoder, UNKNOWN, attack, parts, part_count, NULL));
    CHECK((reach.costs.length == attack.most_members) == (reach.missing_from > 0));
    for (size_t member = 0; member < reach.costs.length; member++, encoded.length = 0) {
        rn_text typed = rn_texts_get(&reach.spellings, member);
        for (size_t start = 0, end = 0; end < typed.length; end++) {
            if (typed.bytes[end] == RN_END_OF_PART) {
                append_encoding(encoder, rn_slice(typed, start, end), &encoded);
                OK(RN_PUSH(&encoded, RN_END_OF_PART));
                start = end + 1;
            }
        }
        CHECK(rn_text_equal(rn_view(&encoded), rn_texts_get(&reach.encodings.list, member)));
    }
    /* What follows the first text in a member that leaves the second alone. */
    OK(RN_PUSH(&encoded, RN_END_OF_PART));
    if (part_count == 2) {
        append_encoding(encoder, parts[1], &encoded);
        OK(RN_PUSH(&encoded, RN_END_OF_PART));
    }
    for (size_t start = 0, end = 0; reach.missing_from != 1; start = end) {
        if (start < text.length)
            rn_utf8_read(text, &end);
        for (size_t i = 0; i < 2 * COUNT(written); i++)
            CHECK(encodes_to_member(encoder, text, (rn_span){start, i % 2 ? start : end}, text_of(written[i / 2]),
                                    rn_view(&encoded), &reach.encodings));
        if (start == text.length)
            break;
    }
    rn_edit_reach_free(&reach);
    free(encoded.items);
}

void check_decoding(const rn_ngram *model, rn_text text, rn_text without) {
    rn_decoding decoding = {.model = model, .unknown = UNKNOWN, .confidence = 0.5};
    rn_bytes encoded = {0}, decoded = {0};
    OK(rn_leave_out(model, &without, 1, &decoding.tokens, &decoding.left_out, NULL));
    append_encoding(model->encoder, text, &encoded);
    OK(rn_decode_text(&decoding, rn_view(&encoded), &decoded, NULL));
    CHECK(rn_utf8_valid(rn_view(&decoded)));
    OK(rn_weigh_block(&decoding, rn_view(&encoded), (rn_span){0, encoded.length}, NULL));
    for (size_t position = 0; position < decoding.tokens.length; position++) {
        double total = 0;
        for (unsigned i = 0; i < rn_candidates_of(model, decoding.tokens.items[position].number).count; i++)
            total += decoding.chances.items[position].chances[i];
        CHECK(total > 0.999999 && total < 1.000001);
    }
    rn_decoding_free(&decoding);
    free(encoded.items);
    free(decoded.items);
}

void check_text(const world *loaded, const rn_surface *attacked, rn_text text, rn_random *random) {
    check_encoding(&loaded->encoder, text);
    check_decoding(&loaded->model, text, rn_slice(text, 0, rn_random_below(random, 2) * text.length));
    rn_splitter splitter = rn_surface_split(attacked, text);
    rn_span word;
    if (rn_next_word(&splitter, &word))
        check_spellings(attacked, rn_slice(text, word.start, word.end));
    check_reach(&loaded->encoder, attacked, text, 8000 / (text.length + 1), random);
    if (text.length <= 24)
        check_edits(&loaded->encoder, text, text.length <= 6 ? 2 : 1, random);
}
