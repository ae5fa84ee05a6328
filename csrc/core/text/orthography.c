#include "core/text/orthography.h"

enum { SIGMA = 0x3C3, FINAL_SIGMA = 0x3C2 };

rn_status rn_orthography_init(rn_orthography *orthography, const rn_fold *forms, rn_text elided, rn_text vowels,
                              bool dotless_i, bool joins_elided, bool typos_first) {
    *orthography = (rn_orthography){
        .forms = forms, .dotless_i = dotless_i, .joins_elided = joins_elided, .typos_first = typos_first};
    RN_TRY(rn_decode(elided, &orthography->elided));
    RN_TRY(rn_decode(vowels, &orthography->vowels));
    size_t letters = 0;
    for (size_t i = 0; i < orthography->elided.length; i++) {
        bool ends_word = orthography->elided.items[i] == '\'';
        if (letters == (ends_word ? 0 : RN_LONGEST_ELIDED))
            return RN_BAD_CHARACTER_TABLE;
        letters = ends_word ? 0 : letters + 1;
    }
    /* rn_normal_word relies on ASCII being normal. */
    bool changes_ascii = (forms->entries.length > 0 && forms->entries.items[0].point < 0x80) ||
                         (forms->pairs.length > 0 && forms->pairs.items[0].mark < 0x80);
    return letters > 0 || changes_ascii ? RN_BAD_CHARACTER_TABLE : RN_OK;
}

void rn_orthography_free(rn_orthography *orthography) {
    free(orthography->elided.items);
    free(orthography->vowels.items);
    *orthography = (rn_orthography){0};
}

size_t rn_normal_word(const rn_orthography *orthography, const rn_characters *characters, rn_text word, uint32_t *out,
                      size_t capacity) {
    size_t count = 0;
    for (size_t position = 0; position < word.length;) {
        uint32_t point = rn_lower_in(orthography, characters, rn_utf8_read(word, &position));
        rn_fold_entry entry = {point, {point, RN_NO_POINT, RN_NO_POINT}};
        if (point >= 0x80) {
            uint32_t composed = count > 0 ? rn_fold_compose(orthography->forms, out[count - 1], point) : RN_NO_POINT;
            if (composed != RN_NO_POINT) {
                out[count - 1] = composed;
                continue;
            }
            entry = rn_fold_entry_for(orthography->forms, point);
        }
        for (size_t i = 0; i < RN_IMAGE_LENGTH && entry.image[i] != RN_NO_POINT; i++) {
            if (count == capacity)
                return capacity + 1;
            out[count++] = entry.image[i];
        }
    }
    /* The two sigmas have one capital. */
    if (count > 0 && out[count - 1] == SIGMA)
        out[count - 1] = FINAL_SIGMA;
    return count;
}

bool rn_takes_room(const rn_orthography *orthography, uint32_t point) {
    return !rn_fold_drops(orthography->forms, point) && !rn_fold_is_accent(orthography->forms, point);
}

bool rn_is_always_normal(const rn_orthography *orthography, uint32_t point) {
    rn_fold_entry entry = rn_fold_entry_for(orthography->forms, point);
    return entry.image[0] == point && entry.image[1] == RN_NO_POINT && point != SIGMA &&
           !rn_fold_is_accent(orthography->forms, point);
}

bool rn_is_vowel(const rn_orthography *orthography, uint32_t point) {
    for (size_t i = 0; i < orthography->vowels.length; i++)
        if (orthography->vowels.items[i] == point)
            return true;
    return false;
}
