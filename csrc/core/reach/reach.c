#include "core/reach/reach.h"

#include "core/reach/shortcuts.h"

/* Work is counted in bytes of spellings. A slot's limit takes about a fifth of a second to reach. A text's limit grows
 * with its length, by several times what ordinary words need. */
enum { SLOT_WORK = 1 << 24, TEXT_WORK = 1 << 25, TEXT_WORK_PER_BYTE = 1024 };

typedef struct {
    rn_reach *reach;
    const rn_encoder *encoder;
    const rn_attack *attack;
    rn_text unknown, text;
    size_t budget, work_left;
    rn_cancel *cancel;

    RN_VECTOR(rn_target) found_targets;
    rn_u32s points;
    rn_texts typos;
    rn_choices combinations;
    rn_bytes spelling, encoding;
    rn_text_set seen;
} builder;

typedef struct {
    rn_span span;
    const rn_target *targets;
    size_t target_count;
} draft_slot;

/* The quicker ways below need an attack that keeps outer characters and writes only letters, and an encoder that
 * neither folds the text nor copies unknown words. */
static bool allows_shortcuts(const builder *b) {
    const rn_surface *attacked = b->attack->surface;
    return attacked && attacked->rules->keeps_outer_letters && !b->encoder->fold &&
           !b->encoder->lexicon->surface->rules->copies_unknown_words;
}

static rn_status list_typos(builder *b, const draft_slot *slot, const rn_target *target, size_t max_bytes) {
    const rn_surface *surface = b->attack->surface;
    if (!surface) {
        for (size_t i = target->first_typo; i < target->end_typo; i++)
            RN_TRY(rn_texts_add(&b->typos, rn_texts_get(b->attack->typos, i)));
        return target->complete ? RN_OK : RN_TOO_LARGE;
    }
    rn_text word = rn_slice(b->text, target->span.start, target->span.end);
    RN_TRY(rn_decode(word, &b->points));
    if (word.length == slot->span.end - slot->span.start && allows_shortcuts(b)) {
        bool applies;
        RN_TRY(rn_sufficient_typos(b->encoder->lexicon, surface, word, rn_word_of(&b->points), &b->typos, &applies));
        if (applies)
            return RN_OK;
    }
    return surface->rules->typos(surface, rn_word_of(&b->points), max_bytes, &b->typos, b->cancel);
}

/* Prepares every combination of the spellings of the slot's words. */
static rn_status list_combinations(builder *b, const draft_slot *slot, size_t max_bytes, bool *complete) {
    rn_texts_clear(&b->typos);
    b->combinations.options.length = 0;
    for (size_t t = 0; t < slot->target_count && b->budget > 0 && *complete; t++) {
        size_t first = rn_texts_count(&b->typos);
        rn_status status = list_typos(b, slot, &slot->targets[t], max_bytes);
        if (status == RN_TOO_LARGE)
            *complete = false;
        else
            RN_TRY(status);
        for (size_t i = first; i < rn_texts_count(&b->typos); i++)
            RN_TRY(rn_choices_add(&b->combinations, t, 1, i));
    }
    return rn_choices_start(&b->combinations, b->budget);
}

static rn_status spell_combination(builder *b, const draft_slot *slot) {
    size_t copied = slot->span.start;
    b->spelling.length = 0;
    for (size_t i = 0; i < b->combinations.taken.length; i++) {
        const rn_option *typo = rn_choices_taken(&b->combinations, i);
        rn_span word = slot->targets[typo->slot].span;
        RN_TRY(rn_append(&b->spelling, rn_slice(b->text, copied, word.start)));
        RN_TRY(rn_append(&b->spelling, rn_texts_get(&b->typos, typo->identifier)));
        copied = word.end;
    }
    return rn_append(&b->spelling, rn_slice(b->text, copied, slot->span.end));
}

/* Combinations come by rising cost, so the first that gives an encoding is a cheapest. */
static rn_status record_if_new(builder *b) {
    rn_reach *reach = b->reach;
    size_t known = rn_texts_count(&b->seen.list), index;
    b->encoding.length = 0;
    RN_TRY(rn_encode(b->encoder, rn_view(&b->spelling), b->unknown, &b->encoding, b->cancel));
    RN_TRY(rn_text_set_add(&b->seen, rn_view(&b->encoding), &index));
    if (index < known)
        return RN_OK;
    if (index == 0)
        return rn_append(&reach->clean.bytes, rn_view(&b->encoding));
    RN_TRY(rn_texts_add(&reach->encodings, rn_view(&b->encoding)));
    RN_TRY(rn_texts_add(&reach->spellings, rn_view(&b->spelling)));
    return RN_PUSH(&reach->variants, ((rn_variant){reach->slots.length, b->combinations.cost}));
}

/* How much of the current part's clean encoding has been written. */
static size_t clean_offset(const rn_reach *reach) {
    size_t parts = rn_texts_count(&reach->clean);
    return reach->clean.bytes.length - (parts ? reach->clean.ends.items[parts - 1] : 0);
}

static rn_status add_slot(builder *b, const draft_slot *draft) {
    rn_slot slot = {rn_texts_count(&b->reach->clean), draft->span, {clean_offset(b->reach), 0}, true};
    size_t allowed = b->work_left < SLOT_WORK ? b->work_left : SLOT_WORK, work = 0;
    RN_TRY(rn_cancel_check(b->cancel));
    RN_TRY(list_combinations(b, draft, allowed, &slot.complete));
    rn_text_set_free(&b->seen);
    for (size_t step = 0; rn_choices_next(&b->combinations); step++) {
        if (step > 0 && work > allowed) {
            slot.complete = false;
            break;
        }
        RN_TRY(rn_cancel_check_sometimes(b->cancel, step));
        RN_TRY(spell_combination(b, draft));
        RN_TRY(record_if_new(b));
        work += b->spelling.length + 1;
    }
    b->work_left -= work < b->work_left ? work : b->work_left;
    slot.clean.end = clean_offset(b->reach);
    return rn_texts_count(&b->seen.list) > 1 || !slot.complete ? RN_PUSH(&b->reach->slots, slot) : RN_OK;
}

/* Whether the attacker and the encoder see the same runs of letters. As the outer characters of those never change,
 * the text between them is then copied whatever the attack, and a slot can be one word. */
static bool words_coincide(const builder *b) {
    const rn_surface *attacked = b->attack->surface, *encoded = b->encoder->lexicon->surface;
    return allows_shortcuts(b) && attacked->split == encoded->split && attacked->split != RN_SPLIT_WHITESPACE &&
           rn_characters_equal(&attacked->characters, &encoded->characters);
}

/* Words with only apostrophes between them share a slot: as a typo can leave two apostrophes inside a word,
 * different variants of theirs could otherwise spell the same text, which would be counted twice. */
static draft_slot slot_of_words(const builder *b, const rn_target *targets, size_t count) {
    const rn_characters *characters = &b->encoder->lexicon->surface->characters;
    draft_slot slot = {targets[0].span, targets, 1};
    for (; slot.target_count < count; slot.span.end = targets[slot.target_count++].span.end)
        for (size_t position = slot.span.end; position < targets[slot.target_count].span.start;)
            if (rn_kind(characters, rn_utf8_read(b->text, &position)) != RN_APOSTROPHE)
                return slot;
    return slot;
}

/* The general case: nothing that an encoder does crosses white space, so a slot runs from some that the attacker
 * cannot touch to the next. `from` is the end of the previous slot. */
static draft_slot slot_between_spaces(const builder *b, const rn_target *targets, size_t count, size_t from) {
    const rn_characters *characters = &b->encoder->lexicon->surface->characters;
    draft_slot slot = {{from, 0}, targets, 0};
    size_t position = from;
    while (position < targets[0].span.start)
        if (rn_kind(characters, rn_utf8_read(b->text, &position)) == RN_SPACE)
            slot.span.start = position;
    for (;;) {
        while (slot.target_count < count && targets[slot.target_count].span.start == position)
            position = targets[slot.target_count++].span.end;
        slot.span.end = position;
        if (position == b->text.length || rn_kind(characters, rn_utf8_read(b->text, &position)) == RN_SPACE)
            return slot;
    }
}

static rn_status find_targets(builder *b) {
    rn_splitter splitter = rn_surface_split(b->attack->surface, b->text);
    for (rn_span word; rn_next_word(&splitter, &word);) {
        RN_TRY(rn_cancel_check_sometimes(b->cancel, b->found_targets.length));
        RN_TRY(RN_PUSH(&b->found_targets, ((rn_target){.span = word})));
    }
    return RN_OK;
}

static rn_status add_part(builder *b) {
    const rn_target *targets = b->attack->targets;
    size_t count = b->attack->target_count;
    if (b->attack->surface) {
        RN_TRY(find_targets(b));
        targets = b->found_targets.items;
        count = b->found_targets.length;
    }
    bool by_word = words_coincide(b);
    rn_bytes *clean = &b->reach->clean.bytes;
    for (size_t done = 0, position = 0;;) {
        draft_slot slot = done == count ? (draft_slot){.span = {b->text.length, b->text.length}}
                          : by_word     ? slot_of_words(b, targets + done, count - done)
                                        : slot_between_spaces(b, targets + done, count - done, position);
        rn_text between = rn_slice(b->text, position, slot.span.start);
        RN_TRY(by_word ? rn_append(clean, between) : rn_encode(b->encoder, between, b->unknown, clean, b->cancel));
        if (done == count)
            break;
        RN_TRY(add_slot(b, &slot));
        done += slot.target_count;
        position = slot.span.end;
    }
    RN_TRY(rn_texts_finish(&b->reach->clean));
    return rn_texts_add(&b->reach->typed, b->text);
}

rn_status rn_reach_add(rn_reach *reach, const rn_encoder *encoder, rn_text unknown, const rn_attack *attack,
                       rn_text text, size_t budget, rn_cancel *cancel) {
    if (text.length > (SIZE_MAX - TEXT_WORK) / TEXT_WORK_PER_BYTE)
        return RN_TOO_LARGE;
    builder b = {.reach = reach,
                 .encoder = encoder,
                 .attack = attack,
                 .unknown = unknown,
                 .text = text,
                 .budget = budget,
                 .work_left = TEXT_WORK + TEXT_WORK_PER_BYTE * text.length,
                 .cancel = cancel};
    rn_status status = add_part(&b);
    free(b.found_targets.items);
    free(b.points.items);
    rn_texts_free(&b.typos);
    rn_choices_free(&b.combinations);
    free(b.spelling.items);
    free(b.encoding.items);
    rn_text_set_free(&b.seen);
    return status;
}

void rn_reach_free(rn_reach *reach) {
    rn_texts_free(&reach->typed);
    rn_texts_free(&reach->clean);
    rn_texts_free(&reach->encodings);
    rn_texts_free(&reach->spellings);
    free(reach->slots.items);
    free(reach->variants.items);
    *reach = (rn_reach){0};
}

rn_status rn_reach_choices(const rn_reach *reach, const uint8_t *varies, size_t budget, rn_choices *choices) {
    for (size_t i = 0; i < reach->variants.length; i++) {
        rn_variant variant = reach->variants.items[i];
        if (varies[variant.slot])
            RN_TRY(rn_choices_add(choices, variant.slot, variant.cost, i));
    }
    return rn_choices_start(choices, budget);
}

rn_status rn_reach_write(const rn_reach *reach, size_t part, const size_t *variants, size_t count, rn_form form,
                         rn_bytes *out) {
    rn_text original = rn_texts_get(form == RN_AS_TYPED ? &reach->typed : &reach->clean, part);
    const rn_texts *replacements = form == RN_AS_TYPED ? &reach->spellings : &reach->encodings;
    size_t copied = 0;
    for (size_t i = 0; i < count; i++) {
        if (variants[i] >= reach->variants.length)
            return RN_BAD_ARGUMENT;
        const rn_slot *slot = &reach->slots.items[reach->variants.items[variants[i]].slot];
        if (slot->part != part)
            continue;
        rn_span span = form == RN_AS_TYPED ? slot->typed : slot->clean;
        if (span.start < copied)
            return RN_BAD_ARGUMENT;
        RN_TRY(rn_append(out, rn_slice(original, copied, span.start)));
        RN_TRY(rn_append(out, rn_texts_get(replacements, variants[i])));
        copied = span.end;
    }
    return rn_append(out, rn_slice(original, copied, original.length));
}
