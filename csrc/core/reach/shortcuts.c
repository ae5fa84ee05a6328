#include "core/reach/shortcuts.h"

#include "core/surfaces/permutation.h"

static bool same_characters_move(const rn_surface *a, const rn_surface *b, rn_word word) {
    for (size_t i = 0; i < word.length; i++)
        if (rn_is_movable(a, word, i) != rn_is_movable(b, word, i))
            return false;
    return true;
}

/* Reorders the word's own characters, in their own case, to read as `anagram`. Those already in place stay there. */
static rn_status add_reordered(const rn_characters *characters, rn_word word, rn_word anagram, rn_texts *out) {
    uint32_t points[RN_MAX_WORD_LENGTH];
    memcpy(points, word.points, word.length * sizeof *points);
    for (size_t i = 0; i < word.length; i++) {
        for (size_t j = i + 1; j < word.length && rn_lower(characters, points[i]) != anagram.points[i]; j++) {
            uint32_t moved = points[j], lowered = rn_lower(characters, moved);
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
static rn_status add_anagrams(const rn_lexicon *lexicon, rn_text text, rn_word word, rn_texts *out) {
    const rn_characters *characters = &lexicon->surface->characters;
    uint32_t points[RN_MAX_WORD_LENGTH + 1];
    rn_word lowered = {points, rn_lower_word(characters, text, points, lexicon->longest + 1)};
    for (uint32_t from = 0, found; (found = rn_lexicon_source(lexicon, lowered, from)) != RN_NO_WORD; from = found + 1)
        RN_TRY(add_reordered(characters, word, rn_lexicon_word(lexicon, found), out));
    return RN_OK;
}

rn_status rn_sufficient_typos(const rn_lexicon *lexicon, const rn_surface *attacked, rn_text text, rn_word word,
                              rn_texts *out, bool *applies) {
    const rn_surface *encoded = lexicon->surface;
    /* No typo of so long a word has an owner, even after a deletion. */
    bool too_long = word.length > lexicon->longest + 2;
    bool anagrams = attacked->rules->only_reorders && encoded->rules->only_reorders &&
                    same_characters_move(attacked, encoded, word);
    *applies = (too_long || anagrams) && rn_characters_equal(&attacked->characters, &encoded->characters) &&
               rn_is_one_word(&encoded->characters, encoded->split, text) &&
               (encoded->split == RN_SPLIT_WHITESPACE || !attacked->rules->may_split(attacked, word));
    return *applies && !too_long ? add_anagrams(lexicon, text, word, out) : RN_OK;
}
