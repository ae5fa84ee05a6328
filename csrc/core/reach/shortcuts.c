#include "core/reach/shortcuts.h"

#include "core/lexicon/elisions.h"
#include "core/surfaces/permutation.h"

static bool same_characters_move(const rn_surface *a, const rn_surface *b, rn_word word) {
    for (size_t i = 0; i < word.length; i++)
        if (rn_is_movable(a, word, i) != rn_is_movable(b, word, i))
            return false;
    return true;
}

static uint32_t lower(const rn_lexicon *lexicon, uint32_t point) {
    return rn_lower_in(lexicon->orthography, &lexicon->surface->characters, point);
}

/* Reorders the word's own characters, in their own case, to read as `anagram`. Those already in place stay there. */
static rn_status add_reordered(const rn_lexicon *lexicon, rn_word word, rn_word anagram, rn_texts *out) {
    uint32_t points[RN_MAX_WORD_LENGTH];
    memcpy(points, word.points, word.length * sizeof *points);
    for (size_t i = 0; i < word.length; i++) {
        for (size_t j = i + 1; j < word.length && lower(lexicon, points[i]) != anagram.points[i]; j++) {
            uint32_t moved = points[j], lowered = lower(lexicon, moved);
            if (lowered == anagram.points[i] && lowered != anagram.points[j]) {
                points[j] = points[i];
                points[i] = moved;
            }
        }
    }
    RN_TRY(rn_append_points(&out->bytes, points, word.length));
    return rn_texts_finish(out);
}

/* A permutation is either a lexicon word or owned by the best-ranked of them, so only those words need trying. */
static rn_status add_anagrams(const rn_lexicon *lexicon, rn_word word, rn_word lowered, rn_texts *out) {
    for (uint32_t from = 0, found; (found = rn_lexicon_source(lexicon, lowered, from)) != RN_NO_WORD; from = found + 1)
        RN_TRY(add_reordered(lexicon, word, rn_lexicon_word(lexicon, found), out));
    return RN_OK;
}

/* With no anagram in the lexicon, each order is read in its normal form. Orders may then differ, as a mark joins the
 * letter that it follows. If every character is normal already, they are all unknown or all one elision. */
static bool anagrams_suffice(const rn_lexicon *lexicon, rn_word word, rn_word lowered) {
    if (!lexicon->orthography || rn_lexicon_source(lexicon, lowered, 0) != RN_NO_WORD)
        return true;
    for (size_t i = 0; i < word.length; i++)
        if (!rn_is_always_normal(lexicon->orthography, lower(lexicon, word.points[i])))
            return false;
    return true;
}

/* Whether no typo of the word has an owner. A typo takes away at most one character, and marks do not count, as the
 * normal form may have none of them. */
static bool is_too_long(const rn_lexicon *lexicon, rn_word word) {
    if (!lexicon->orthography)
        return word.length > lexicon->longest + 2;
    size_t most = RN_LONGEST_READ(lexicon->longest) + 1, length = 0;
    for (size_t i = 0; word.length > most && i < word.length && length <= most; i++)
        length += rn_takes_room(lexicon->orthography, lower(lexicon, word.points[i]));
    return length > most;
}

rn_status rn_sufficient_typos(const rn_lexicon *lexicon, const rn_surface *attacked, rn_text text, rn_word word,
                              rn_texts *out, bool *applies) {
    const rn_surface *encoded = lexicon->surface;
    bool too_long = is_too_long(lexicon, word);
    bool anagrams = !too_long && attacked->rules->only_reorders && encoded->rules->only_reorders &&
                    same_characters_move(attacked, encoded, word);
    uint32_t points[RN_MAX_WORD_LENGTH + 1];
    rn_word lowered = {points, 0};
    if (anagrams) {
        lowered.length =
            rn_lower_word_in(lexicon->orthography, &encoded->characters, text, points, lexicon->longest + 1);
        anagrams = anagrams_suffice(lexicon, word, lowered);
    }
    *applies = (too_long || anagrams) && rn_characters_equal(&attacked->characters, &encoded->characters) &&
               rn_is_one_word(&encoded->characters, encoded->split, text) &&
               (encoded->split == RN_SPLIT_WHITESPACE || !attacked->rules->may_split(attacked, word));
    return *applies && anagrams ? add_anagrams(lexicon, word, lowered, out) : RN_OK;
}
