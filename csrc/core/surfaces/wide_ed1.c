/* ED1 with its options: outer characters that may be edited, any characters to write, or a keyboard's neighbours.
 * ed1.c is the quick special case that has none. */
#include "core/surfaces/ed1.h"

enum { SURROGATES = 0x800, FIRST_SURROGATE = 0xD800, ALL_CHARACTERS = 0x110000 - SURROGATES };

/* For each of a to z, the keys that touch it on a QWERTY keyboard. */
static const char *const NEIGHBOURS[26] = {
    "qswz", "ghnv", "dfvx", "cefrsx", "drsw", "cdgrtv", "bfhtvy", "bgjnuy", "jkou", "hikmnu", "ijlmo", "kop",  "jkn",
    "bhjm", "iklp", "lo",   "aw",     "deft", "adewxz", "fgry",   "hijy",   "bcfg", "aeqs",   "cdsz",  "ghtu", "asx"};

static size_t letter_count(const rn_surface *surface) {
    return surface->alphabet_size ? surface->alphabet_size : ALL_CHARACTERS;
}

static uint32_t letter_at(const rn_surface *surface, size_t index) {
    if (surface->alphabet_size)
        return surface->alphabet[index];
    return (uint32_t)(index < FIRST_SURROGATE ? index : index + SURROGATES);
}

static bool is_near_key(uint32_t typed, uint32_t letter) {
    uint32_t key = typed | 0x20;
    return key >= 'a' && key <= 'z' && letter >= 'a' && letter <= 'z' &&
           (letter == key || strchr(NEIGHBOURS[key - 'a'], (int)letter));
}

static bool position_is_open(const rn_surface *surface, rn_word word, rn_edit_kind kind, size_t position) {
    size_t touched = kind == RN_INSERT ? 0 : kind == RN_SWAP ? 2 : 1;
    return (position > 0 || surface->options & RN_EDIT_FIRST) &&
           position + touched + !(surface->options & RN_EDIT_LAST) <= word.length;
}

static bool may_write(const rn_surface *surface, rn_word word, rn_edit edit) {
    if (!(surface->options & RN_KEYBOARD))
        return surface->alphabet_size == 0 || rn_in_alphabet(surface, edit.letter);
    return (edit.position < word.length && is_near_key(word.points[edit.position], edit.letter)) ||
           (edit.kind == RN_INSERT && edit.position > 0 && is_near_key(word.points[edit.position - 1], edit.letter));
}

/* The letter that would give the word itself, or what an edit further left gives. */
static uint32_t redundant_letter(const rn_surface *surface, rn_word word, rn_edit_kind kind, size_t position) {
    if (kind == RN_SUBSTITUTE)
        return word.points[position];
    return position > 0 && position_is_open(surface, word, kind, position - 1) ? word.points[position - 1]
                                                                               : RN_NO_LETTER;
}

/* True of exactly one edit for each typo. */
static bool is_leftmost(const rn_surface *surface, rn_word word, rn_edit edit) {
    if (!position_is_open(surface, word, edit.kind, edit.position))
        return false;
    if (edit.kind == RN_SWAP)
        return word.points[edit.position] != word.points[edit.position + 1];
    uint32_t redundant = redundant_letter(surface, word, edit.kind, edit.position);
    if (edit.kind == RN_DELETE)
        return word.points[edit.position] != redundant;
    return edit.letter != redundant && may_write(surface, word, edit);
}

static size_t edits_of_kind(const rn_surface *surface, rn_word word, rn_edit_kind kind, size_t position) {
    return !position_is_open(surface, word, kind, position) ? 0
           : rn_edit_writes_letter(kind)                    ? letter_count(surface)
                                                            : 1;
}

static rn_status add_typos(const rn_surface *surface, rn_word word, size_t max_bytes, uint32_t *edited, rn_texts *out,
                           rn_cancel *cancel) {
    for (size_t position = 0; position <= word.length; position++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, position));
        for (rn_edit_kind kind = RN_SUBSTITUTE; kind <= RN_INSERT; kind++) {
            for (size_t i = 0, count = edits_of_kind(surface, word, kind, position); i < count; i++) {
                rn_edit edit = {kind, position, letter_at(surface, i)};
                if (!is_leftmost(surface, word, edit))
                    continue;
                memcpy(edited, word.points, word.length * sizeof *edited);
                RN_TRY(rn_append_points(&out->bytes, edited, rn_edit_apply(edited, word.length, edit)));
                RN_TRY(rn_texts_finish(out));
                if (out->bytes.length > max_bytes)
                    return RN_TOO_LARGE;
            }
        }
    }
    return RN_OK;
}

static rn_status typos(const rn_surface *surface, rn_word word, size_t max_bytes, rn_texts *out, rn_cancel *cancel) {
    uint32_t *edited = rn_allocate(word.length + 1, sizeof *edited);
    rn_status status = edited ? add_typos(surface, word, max_bytes, edited, out, cancel) : RN_NO_MEMORY;
    free(edited);
    return status;
}

static rn_status count(const rn_surface *surface, rn_word word, rn_u64s *factors, rn_cancel *cancel) {
    uint64_t total = 1;
    for (size_t position = 0; position <= word.length; position++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, position));
        for (rn_edit_kind kind = RN_SUBSTITUTE; kind <= RN_INSERT; kind++) {
            size_t edits = edits_of_kind(surface, word, kind, position);
            if (edits > 1 && !(surface->options & RN_KEYBOARD)) {
                rn_edit redundant = {kind, position, redundant_letter(surface, word, kind, position)};
                total += edits - (redundant.letter != RN_NO_LETTER && may_write(surface, word, redundant));
            } else {
                for (size_t i = 0; i < edits; i++)
                    total += is_leftmost(surface, word, (rn_edit){kind, position, letter_at(surface, i)});
            }
        }
    }
    return RN_PUSH(factors, total);
}

/* Draws from every position and every edit alike until the draw is a spelling's one edit, or the word itself. */
static rn_status sample(const rn_surface *surface, rn_u32s *points, rn_random *random, rn_cancel *cancel) {
    RN_TRY(RN_RESERVE(points, 1));
    rn_word word = rn_word_of(points);
    uint64_t letters = letter_count(surface), per_position = 2 * letters + 2;
    /* A single character with neither end open has no typo, and the word itself is one draw in millions. */
    if (word.length == 1 && !(surface->options & (RN_EDIT_FIRST | RN_EDIT_LAST)))
        return RN_OK;
    for (size_t step = 0;; step++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, step));
        uint64_t draw = rn_random_below(random, (word.length + 1) * per_position + 1);
        if (draw-- == 0)
            return RN_OK;
        rn_edit edit = {rn_edit_kind_of(draw % per_position, letters), draw / per_position,
                        letter_at(surface, draw % per_position % letters)};
        if (is_leftmost(surface, word, edit)) {
            points->length = rn_edit_apply(points->items, points->length, edit);
            return RN_OK;
        }
    }
}

static bool contains(const rn_surface *surface, rn_word word, rn_word spelling) {
    const uint32_t *w = word.points, *s = spelling.points;
    size_t n = word.length, m = spelling.length, shorter = n < m ? n : m, head = 0, tail = 0;
    while (head < shorter && w[head] == s[head])
        head++;
    while (tail < shorter && w[n - 1 - tail] == s[m - 1 - tail])
        tail++;
    if (m == n) {
        if (head == n)
            return true;
        if (head + tail + 1 == n)
            return is_leftmost(surface, word, (rn_edit){RN_SUBSTITUTE, head, s[head]});
        return head + tail + 2 == n && w[head] == s[head + 1] && w[head + 1] == s[head] &&
               position_is_open(surface, word, RN_SWAP, head);
    }
    if (m != n + 1 && n != m + 1)
        return false;
    for (size_t position = shorter - tail; position <= head; position++)
        if (is_leftmost(surface, word,
                        m > n ? (rn_edit){RN_INSERT, position, s[position]} : (rn_edit){RN_DELETE, position, 0}))
            return true;
    return false;
}

static bool may_split(const rn_surface *surface, rn_word word) {
    (void)surface, (void)word;
    return true;
}

/* The string and all of its deletions, those of the first and last character too. */
static size_t keys(const rn_surface *surface, rn_word string, const uint64_t *multipliers, uint64_t *out) {
    (void)surface;
    out[0] = rn_word_hash(string, multipliers);
    if (string.length == 0)
        return 1;
    out[1] = rn_word_hash((rn_word){string.points + 1, string.length - 1}, multipliers);
    out[2] = rn_word_hash((rn_word){string.points, string.length - 1}, multipliers);
    return 3 + rn_hash_deletions(string, multipliers, out + 3);
}

const rn_surface_rules rn_wide_ed1_rules = {
    .typos = typos,
    .count = count,
    .sample = sample,
    .contains = contains,
    .may_split = may_split,
    .keys = keys,
    .sharing = RN_SHARING_LISTED,
};
