/* Every query of the core, once, for the tests that make it fail or run it on several threads. */
#ifndef RN_WORKLOAD_H
#define RN_WORKLOAD_H

#include "core/clustering/survey.h"
#include "core/decoding/pairs.h"
#include "core/reach/edit_reach.h"
#include "core/reach/reach.h"
#include "core/training/perturb.h"
#include "tests/check.h"
#include "tests/world.h"

enum { MOST_WORDS = 32, MOST_SLOTS = 8 };

typedef struct {
    rn_bytes encoded;
    rn_u64s factors;
    rn_texts typos;
    rn_reach reach;
    rn_choices choices;
    rn_edit_reach edits;
    rn_decoding decoding;
    rn_pair_decoding pair;
} scratch;

static rn_status append_members(const world *loaded, rn_text text, scratch *s, rn_bytes *out, rn_cancel *cancel) {
    RN_TRY(rn_texts_add(&s->typos, text_of("bb")));
    rn_attack listed = {NULL, &(rn_target){{0, 3}, 0, 1, true}, 1, &s->typos};
    RN_TRY(
        rn_reach_add(&s->reach, &loaded->encoder, UNKNOWN, &(rn_attack){.surface = &loaded->surface}, text, 2, cancel));
    RN_TRY(rn_reach_add(&s->reach, &loaded->encoder, UNKNOWN, &listed, text, 2, cancel));
    uint8_t varies[MOST_SLOTS];
    memset(varies, 1, sizeof varies);
    CHECK(s->reach.slots.length <= MOST_SLOTS);
    RN_TRY(rn_reach_choices(&s->reach, varies, 1, &s->choices));
    while (rn_choices_next(&s->choices))
        if (s->choices.taken.length == 1)
            RN_TRY(rn_reach_write(&s->reach, 0, &rn_choices_taken(&s->choices, 0)->identifier, 1, RN_AS_TYPED, out));
    rn_edit_attack edits = {{(const uint32_t[]){' ', 'a'}, 2}, 2, 30};
    RN_TRY(rn_edit_reach_list(&s->edits, &loaded->encoder, UNKNOWN, edits, (rn_text[]){text_of("a b")}, 1, cancel));
    return rn_append(out, rn_view(&s->edits.encodings.list.bytes));
}

static rn_status append_ascent(rn_bytes *out, rn_cancel *cancel) {
    float delta[2] = {0}, tokens[2] = {0};
    rn_ascent ascent = {.examples = 1,
                        .length = 1,
                        .width = 2,
                        .mask = (uint8_t[]){1},
                        .delta = delta,
                        .tokens = tokens,
                        .step_size = 1,
                        .radius = 1,
                        .rows = rn_fastest_rows(),
                        .cancel = cancel};
    RN_TRY(rn_ascent_step(&ascent, (const float[]){3, 4}));
    return rn_append(out, (rn_text){(const char *)delta, sizeof delta});
}

static rn_status append_answers(const world *loaded, unsigned threads, scratch *s, rn_bytes *out, rn_cancel *cancel) {
    rn_text text = text_of("Aba, abwa bb");
    rn_random random = rn_random_stream(0, 0);
    RN_TRY(rn_encode(&loaded->encoder, text, UNKNOWN, &s->encoded, cancel));
    RN_TRY(rn_leave_out(&loaded->model, (rn_text[]){text_of("a aba")}, 1, &s->decoding.tokens, &s->decoding.left_out,
                        cancel));
    RN_TRY(rn_decode_text(&s->decoding, rn_view(&s->encoded), out, cancel));
    rn_text halves[2] = {rn_view(&s->encoded), text_of("a aba")};
    RN_TRY(rn_weigh_pair(&s->pair, halves, halves, cancel));
    RN_TRY(rn_write_half(&s->pair, 0, halves[0], out, cancel));
    RN_TRY(rn_write_half(&s->pair, 1, halves[1], out, cancel));
    RN_TRY(rn_surface_sample(&loaded->surface, text, &random, out, cancel));
    RN_TRY(rn_surface_count(&loaded->surface, text, &s->factors, cancel));
    RN_TRY(append_members(loaded, text, s, out, cancel));
    if (loaded->surface.rules->sharing != RN_SHARING_LISTED) {
        uint32_t counts[2][MOST_WORDS] = {{0}};
        CHECK(loaded->lexicon.count <= MOST_WORDS);
        RN_TRY(rn_survey(&loaded->lexicon, loaded->encoder.representatives, threads, counts[0], counts[1], cancel));
        RN_TRY(rn_append(out, (rn_text){(const char *)counts, sizeof counts}));
    }
    return append_ascent(out, cancel);
}

/* Appends what the queries answer, so that two runs can be compared. */
static rn_status run_workload(const world *loaded, unsigned threads, rn_bytes *out, rn_cancel *cancel) {
    scratch s = {.decoding = {.model = &loaded->model, .unknown = UNKNOWN}};
    s.pair.halves[0] = s.pair.halves[1] = s.decoding;
    rn_status status = append_answers(loaded, threads, &s, out, cancel);
    free(s.encoded.items);
    free(s.factors.items);
    rn_texts_free(&s.typos);
    rn_reach_free(&s.reach);
    rn_choices_free(&s.choices);
    rn_edit_reach_free(&s.edits);
    rn_decoding_free(&s.decoding);
    rn_pair_decoding_free(&s.pair);
    return status;
}

#endif
