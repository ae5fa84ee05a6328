#include "core/surfaces/ed1.h"

size_t rn_edit_apply(uint32_t *points, size_t length, rn_edit edit) {
    size_t position = edit.position;
    switch (edit.kind) {
    case RN_SUBSTITUTE:
        points[position] = edit.letter;
        return length;
    case RN_SWAP: {
        uint32_t moved = points[position];
        points[position] = points[position + 1];
        points[position + 1] = moved;
        return length;
    }
    case RN_DELETE:
        for (size_t i = position; i + 1 < length; i++)
            points[i] = points[i + 1];
        return length - 1;
    case RN_INSERT:
        for (size_t i = length; i > position; i--)
            points[i] = points[i - 1];
        points[position] = edit.letter;
        return length + 1;
    default:
        return length;
    }
}

/* A copy of fixed size is one instruction where one of any size is a call, so both sides have this much to spare. */
enum { SLACK = 16 };

static inline char *copy_with_slack(char *cursor, rn_text text) {
    if (text.length <= SLACK)
        memcpy(cursor, text.bytes, SLACK);
    else
        memcpy(cursor, text.bytes, text.length);
    return cursor + text.length;
}

/* Appends head + middle + tail as one text. */
static inline rn_status add_spliced(rn_texts *out, rn_text head, const uint32_t *middle, size_t middle_length,
                                    rn_text tail) {
    RN_TRY(RN_RESERVE(&out->bytes, head.length + 2 * RN_UTF8_MAX + tail.length + SLACK));
    char *start = out->bytes.items, *cursor = copy_with_slack(start + out->bytes.length, head);
    for (size_t i = 0; i < middle_length; i++)
        cursor += rn_utf8_write(middle[i], cursor);
    out->bytes.length = (size_t)(copy_with_slack(cursor, tail) - start);
    return rn_texts_finish(out);
}

static rn_text without_first(rn_text text) {
    size_t position = 0;
    rn_utf8_read(text, &position);
    return rn_slice(text, position, text.length);
}

/* Splices the word's UTF-8, which is several times quicker than editing code points and encoding each result. */
static rn_status add_typos(const rn_surface *surface, rn_word word, rn_text text, size_t max_bytes, rn_texts *out,
                           rn_cancel *cancel) {
    rn_text rest = text;
    for (size_t position = 1; position < word.length; position++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, position));
        rest = without_first(rest);
        rn_text head = rn_slice(text, 0, text.length - rest.length), after = without_first(rest);
        for (rn_edit_kind kind = RN_SUBSTITUTE; kind <= RN_INSERT; kind++) {
            if (!rn_edit_fits(word, kind, position))
                continue;
            if (kind == RN_SWAP) {
                uint32_t swapped[] = {word.points[position + 1], word.points[position]};
                RN_TRY(add_spliced(out, head, swapped, 2, without_first(after)));
            } else if (kind == RN_DELETE) {
                RN_TRY(add_spliced(out, head, NULL, 0, after));
            } else {
                uint32_t redundant = rn_edit_redundant_letter(word, kind, position);
                for (size_t i = 0; i < surface->alphabet_size && out->bytes.length <= max_bytes; i++)
                    if (surface->alphabet[i] != redundant)
                        RN_TRY(add_spliced(out, head, &surface->alphabet[i], 1, kind == RN_INSERT ? rest : after));
            }
            if (out->bytes.length > max_bytes)
                return RN_TOO_LARGE;
        }
    }
    return RN_OK;
}

static rn_status typos(const rn_surface *surface, rn_word word, size_t max_bytes, rn_texts *out, rn_cancel *cancel) {
    rn_bytes text = {0};
    rn_status status = rn_append_points(&text, word.points, word.length);
    if (status == RN_OK)
        status = RN_RESERVE(&text, SLACK);
    if (status == RN_OK)
        status = add_typos(surface, word, rn_view(&text), max_bytes, out, cancel);
    free(text.items);
    return status;
}

static rn_status count(const rn_surface *surface, rn_word word, rn_u64s *factors, rn_cancel *cancel) {
    uint64_t total = 1;
    for (size_t position = 1; position < word.length; position++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, position));
        for (rn_edit_kind kind = RN_SUBSTITUTE; kind <= RN_INSERT; kind++)
            if (rn_edit_fits(word, kind, position))
                total += rn_edit_writes_letter(kind)
                             ? surface->alphabet_size -
                                   rn_in_alphabet(surface, rn_edit_redundant_letter(word, kind, position))
                             : 1;
    }
    return RN_PUSH(factors, total);
}

/* Draws from every position and every edit alike until the draw is a spelling's one edit, or the word itself. */
static rn_status sample(const rn_surface *surface, rn_u32s *points, rn_random *random, rn_cancel *cancel) {
    RN_TRY(RN_RESERVE(points, 1));
    rn_word word = rn_word_of(points);
    size_t letters = surface->alphabet_size, per_position = 2 * letters + 2;
    for (size_t step = 0;; step++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, step));
        uint64_t draw = rn_random_below(random, (word.length - 1) * per_position + 1);
        if (draw-- == 0)
            return RN_OK;
        size_t choice = draw % per_position;
        rn_edit edit = {.kind = rn_edit_kind_of(choice, letters),
                        .position = 1 + draw / per_position,
                        .letter = surface->alphabet[choice % letters]};
        if (rn_edit_fits(word, edit.kind, edit.position) &&
            edit.letter != rn_edit_redundant_letter(word, edit.kind, edit.position)) {
            points->length = rn_edit_apply(points->items, points->length, edit);
            return RN_OK;
        }
    }
}

static bool contains(const rn_surface *surface, rn_word word, rn_word spelling) {
    const uint32_t *w = word.points, *s = spelling.points;
    size_t n = word.length, m = spelling.length, shorter = n < m ? n : m;
    if (shorter < 2)
        return rn_word_equal(word, spelling);
    if (w[0] != s[0] || w[n - 1] != s[m - 1])
        return false;
    size_t i = 1;
    while (i + 1 < shorter && w[i] == s[i])
        i++;
    if (m == n + 1)
        return rn_in_alphabet(surface, s[i]) && rn_points_equal(w + i, s + i + 1, n - i);
    if (m + 1 == n)
        return rn_points_equal(w + i + 1, s + i, m - i);
    if (m != n)
        return false;
    if (i + 1 == n)
        return true;
    if (rn_points_equal(w + i + 1, s + i + 1, n - i - 1))
        return rn_in_alphabet(surface, s[i]);
    return i + 2 < n && w[i] == s[i + 1] && w[i + 1] == s[i] && rn_points_equal(w + i + 2, s + i + 2, n - i - 2);
}

static bool may_split(const rn_surface *surface, rn_word word) {
    for (size_t i = 0; i + 2 < word.length; i++)
        if (rn_kind(&surface->characters, word.points[i]) == RN_APOSTROPHE &&
            rn_kind(&surface->characters, word.points[i + 2]) == RN_APOSTROPHE)
            return true;
    return false;
}

/* The string and its interior deletions: about 7 keys for a word with 270 typos. */
static size_t keys(const rn_surface *surface, rn_word string, const uint64_t *multipliers, uint64_t *out) {
    (void)surface;
    out[0] = rn_word_hash(string, multipliers);
    return 1 + rn_hash_deletions(string, multipliers, out + 1);
}

const rn_surface_rules rn_ed1_rules = {
    .typos = typos,
    .count = count,
    .sample = sample,
    .contains = contains,
    .may_split = may_split,
    .keys = keys,
    .sharing = RN_SHARING_BY_EDIT,
    .needs_small_letters = true,
    .keeps_outer_letters = true,
};
