/* Nothing that an encoder does crosses a space. So a text is cut at every space into tokens, some of them empty, and
 * any attack falls into changes: each respells a run of tokens, editing every space inside the run and none around it.
 * The changes of each cost are found by encoding every such spelling, and members are made of changes that do not
 * overlap. */
#include "core/reach/edit_reach.h"

/* Work is counted in bytes of spellings. A text's limit grows by several times what one edit needs in ordinary text. */
enum { RUN_WORK = 1 << 25, TEXT_WORK = 1 << 26, TEXT_WORK_PER_BYTE = 4096 };

typedef struct {
    rn_span typed, clean;
    bool ends_part;
} token;

/* Change i has encoding i and spelling i in the search's lists. */
typedef struct {
    size_t first, last;
} change;

typedef struct {
    rn_edit_reach *reach;
    const rn_encoder *encoder;
    rn_text unknown;
    rn_edit_attack attack;
    rn_cancel *cancel;
    uint64_t work, most_work, most_work_for_run;
    size_t steps, cost;

    rn_bytes typed, clean;
    RN_VECTOR(token) tokens;
    RN_VECTOR(change) changes;            /* By cost, and then by first token. */
    size_t end_of_cost[RN_MAX_EDITS + 1]; /* In `changes`. */
    rn_text_set encodings;                /* Each starts with the bytes of its change, as runs may encode alike. */
    rn_texts spellings;

    change run;
    size_t taken[RN_MAX_EDITS];
    rn_bytes spelling, encoding, member;
} search;

static bool is_space(const search *s, uint32_t point) {
    return rn_kind(&s->encoder->lexicon->surface->characters, point) == RN_SPACE;
}

static rn_status spend(search *s, size_t work) {
    s->work += work;
    return s->work > s->most_work ? RN_TOO_LARGE : rn_cancel_check_sometimes(s->cancel, s->steps++);
}

static rn_status add_tokens(search *s, rn_text part) {
    size_t offset = s->typed.length;
    RN_TRY(rn_append(&s->typed, part));
    for (size_t start = 0, end = 0;;) {
        size_t next = end;
        if (end < part.length && !is_space(s, rn_utf8_read(part, &next))) {
            end = next;
            continue;
        }
        RN_TRY(rn_cancel_check_sometimes(s->cancel, s->steps++));
        token found = {{offset + start, offset + end}, {s->clean.length, 0}, end == part.length};
        RN_TRY(rn_encode(s->encoder, rn_slice(part, start, end), s->unknown, &s->clean, s->cancel));
        found.clean.end = s->clean.length;
        RN_TRY(RN_PUSH(&s->tokens, found));
        if (found.ends_part)
            break;
        RN_TRY(rn_encode(s->encoder, rn_slice(part, end, next), s->unknown, &s->clean, s->cancel));
        start = end = next;
    }
    RN_TRY(RN_PUSH(&s->typed, RN_END_OF_PART));
    return RN_PUSH(&s->clean, RN_END_OF_PART);
}

static rn_status splice(const search *s, size_t count, bool as_typed, rn_bytes *out) {
    rn_text original = rn_view(as_typed ? &s->typed : &s->clean);
    size_t copied = 0;
    for (size_t i = 0; i < count; i++) {
        change taken = s->changes.items[s->taken[i]];
        const token *first = &s->tokens.items[taken.first], *last = &s->tokens.items[taken.last];
        rn_text text = rn_texts_get(as_typed ? &s->spellings : &s->encodings.list, s->taken[i]);
        RN_TRY(rn_append(out, rn_slice(original, copied, as_typed ? first->typed.start : first->clean.start)));
        RN_TRY(rn_append(out, as_typed ? text : rn_slice(text, sizeof(change), text.length)));
        copied = as_typed ? last->typed.end : last->clean.end;
    }
    return rn_append(out, rn_slice(original, copied, original.length));
}

/* Lists the member that the first `count` taken changes make, if it is new. */
static rn_status add_member(search *s, size_t count) {
    rn_edit_reach *reach = s->reach;
    size_t index;
    s->member.length = 0;
    RN_TRY(splice(s, count, false, &s->member));
    RN_TRY(rn_text_set_add(&reach->encodings, rn_view(&s->member), &index));
    if (index == reach->costs.length) {
        RN_TRY(splice(s, count, true, &reach->spellings.bytes));
        RN_TRY(rn_texts_finish(&reach->spellings));
        RN_TRY(RN_PUSH(&reach->costs, s->cost));
    }
    if (count == 0)
        return RN_OK;
    if (reach->costs.length >= s->attack.most_members ||
        reach->spellings.bytes.length + reach->encodings.list.bytes.length > RN_MEMBER_BYTES)
        return RN_TOO_LARGE;
    RN_TRY(s->member.length > 4096 ? rn_cancel_check(s->cancel) : RN_OK);
    return spend(s, s->member.length / 16 + 1);
}

static rn_status add_change_if_new(search *s) {
    size_t index;
    s->encoding.length = 0;
    RN_TRY(rn_append(&s->encoding, (rn_text){(const char *)&s->run, sizeof(change)}));
    RN_TRY(rn_encode(s->encoder, rn_view(&s->spelling), s->unknown, &s->encoding, s->cancel));
    rn_text clean =
        rn_slice(rn_view(&s->clean), s->tokens.items[s->run.first].clean.start, s->tokens.items[s->run.last].clean.end);
    if (rn_text_equal(clean, rn_slice(rn_view(&s->encoding), sizeof(change), s->encoding.length)))
        return RN_OK;
    RN_TRY(rn_text_set_add(&s->encodings, rn_view(&s->encoding), &index));
    if (index < s->changes.length)
        return RN_OK;
    RN_TRY(rn_texts_add(&s->spellings, rn_view(&s->spelling)));
    RN_TRY(RN_PUSH(&s->changes, s->run));
    s->taken[0] = index;
    return add_member(s, 1);
}

/* Continues `spelling` in every way that respells the run from `position` with `edits` edits, one for each of its
 * `spaces`. */
static rn_status respell(search *s, size_t position, size_t edits, size_t spaces) {
    rn_text typed = rn_view(&s->typed);
    size_t end = s->tokens.items[s->run.last].typed.end;
    if (edits == 0) {
        RN_TRY(rn_append(&s->spelling, rn_slice(typed, position, end)));
        RN_TRY(spend(s, s->spelling.length + 1));
        return s->work > s->most_work_for_run ? RN_TOO_LARGE : add_change_if_new(s);
    }
    for (;;) {
        size_t next = position, written = s->spelling.length;
        uint32_t point = position < end ? rn_utf8_read(typed, &next) : RN_NO_POINT;
        bool at_space = position < end && is_space(s, point);
        bool may_insert = edits > spaces, may_replace = position < end && (may_insert || at_space);
        for (size_t i = 0; i < s->attack.alphabet.length && (may_insert || may_replace); i++) {
            const uint32_t *letter = &s->attack.alphabet.points[i];
            RN_TRY(rn_append_points(&s->spelling, letter, 1));
            size_t with_letter = s->spelling.length;
            if (may_replace && *letter != point)
                RN_TRY(respell(s, next, edits - 1, spaces - at_space));
            s->spelling.length = with_letter;
            if (may_insert)
                RN_TRY(respell(s, position, edits - 1, spaces));
            s->spelling.length = written;
        }
        if (may_replace)
            RN_TRY(respell(s, next, edits - 1, spaces - at_space));
        s->spelling.length = written;
        if (position == end || at_space)
            return RN_OK;
        RN_TRY(rn_append(&s->spelling, rn_slice(typed, position, next)));
        position = next;
    }
}

static rn_status add_changes(search *s) {
    for (size_t first = 0; first < s->tokens.length; first++) {
        for (size_t last = first; last - first <= s->cost; last++) {
            s->run = (change){first, last};
            s->spelling.length = 0;
            s->most_work_for_run = s->work + RUN_WORK;
            RN_TRY(respell(s, s->tokens.items[first].typed.start, s->cost, last - first));
            if (s->tokens.items[last].ends_part)
                break;
        }
    }
    s->end_of_cost[s->cost] = s->changes.length;
    return RN_OK;
}

/* Takes further changes, from token `from` on, that cost `left` together and each less than the whole. */
static rn_status combine(search *s, size_t count, size_t from, size_t left) {
    if (left == 0)
        return add_member(s, count);
    for (size_t cost = 1; cost <= left && cost < s->cost; cost++) {
        for (size_t i = s->end_of_cost[cost]; i-- > s->end_of_cost[cost - 1] && s->changes.items[i].first >= from;) {
            RN_TRY(spend(s, 1));
            s->taken[count] = i;
            RN_TRY(combine(s, count + 1, s->changes.items[i].last + 1, left - cost));
        }
    }
    return RN_OK;
}

static rn_status list_members(search *s, const rn_text *parts, size_t part_count) {
    for (size_t i = 0; i < part_count; i++)
        RN_TRY(add_tokens(s, parts[i]));
    s->most_work = TEXT_WORK + (uint64_t)TEXT_WORK_PER_BYTE * s->typed.length;
    RN_TRY(add_member(s, 0));
    while (s->cost++ < s->attack.edits) {
        /* Combinations come first: they cost little, and mostly fill the list before dearer changes are needed. */
        rn_status status = combine(s, 0, 0, s->cost);
        if (status == RN_OK)
            status = add_changes(s);
        if (status == RN_TOO_LARGE) {
            s->reach->missing_from = s->cost;
            break;
        }
        RN_TRY(status);
    }
    return RN_OK;
}

rn_status rn_edit_reach_list(rn_edit_reach *reach, const rn_encoder *encoder, rn_text unknown, rn_edit_attack attack,
                             const rn_text *parts, size_t part_count, rn_cancel *cancel) {
    if (attack.edits > RN_MAX_EDITS)
        return RN_BAD_ARGUMENT;
    search s = {.reach = reach, .encoder = encoder, .unknown = unknown, .attack = attack, .cancel = cancel};
    rn_status status = list_members(&s, parts, part_count);
    free(s.typed.items);
    free(s.clean.items);
    free(s.tokens.items);
    free(s.changes.items);
    rn_text_set_free(&s.encodings);
    rn_texts_free(&s.spellings);
    free(s.spelling.items);
    free(s.encoding.items);
    free(s.member.items);
    return status;
}

void rn_edit_reach_free(rn_edit_reach *reach) {
    rn_text_set_free(&reach->encodings);
    rn_texts_free(&reach->spellings);
    free(reach->costs.items);
    *reach = (rn_edit_reach){0};
}
