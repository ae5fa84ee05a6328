/* Votes under the sanitizers: random texts, in which every single edit is tried against the radii. */
#include "core/base/random.h"
#include "core/voting/word_typos.h"
#include "tests/stretch_checks.h"

static const rn_character_run RUNS[] = {
    {0, RN_OTHER, 0, 0},   {'\t', RN_SPACE, 0, 0},      {'\r' + 1, RN_OTHER, 0, 0}, {0x1C, RN_SPACE, 0, 0},
    {'!', RN_OTHER, 0, 0}, {'\'', RN_APOSTROPHE, 0, 0}, {'(', RN_OTHER, 0, 0},      {'A', RN_LETTER, 32, 0},
    {'[', RN_OTHER, 0, 0}, {'a', RN_LETTER, 0, -32},    {'{', RN_OTHER, 0, 0},      {0xC0, RN_LETTER, 0, 0},
};
static const rn_text KEYS[] = {{"ab", 2}, {"ba", 2}, {"ab\xC3\xA9", 4}, {"aab", 3}, {"a", 1}, {"\xC3\xA9", 2}};
static const uint32_t POINTS[] = {'a', 'b', 0xE9, ' ', 'A', '.', 0x10FFFF};
enum { CLASSES = 3, LONGEST_TEXT = 14 };

static size_t draw(rn_random *random, size_t count) {
    return (size_t)(rn_mix(random->state++) % count);
}

static size_t winner_of(const rn_word_votes *votes, const uint32_t *points, size_t count, rn_ballot *ballot) {
    rn_bytes text = {0};
    OK(rn_append_points(&text, points, count));
    OK(rn_count_votes(votes, rn_view(&text), ballot, NULL));
    free(text.items);
    return ballot->winner;
}

static bool one_edit_wins(const rn_word_votes *votes, const uint32_t *points, size_t count, rn_ballot *ballot) {
    size_t winner = winner_of(votes, points, count, ballot);
    for (size_t place = 0; place <= count; place++) {
        for (size_t choice = 0; choice < 2 * (COUNT(POINTS) + 1); choice++) {
            size_t removed = choice % 2 && place < count, added = choice / 2 < COUNT(POINTS);
            uint32_t edited[LONGEST_TEXT + 2];
            memcpy(edited, points, place * sizeof *points);
            edited[place] = POINTS[choice / 2 % COUNT(POINTS)];
            memcpy(edited + place + added, points + place + removed, (count - place - removed) * sizeof *points);
            if (winner_of(votes, edited, count + added - removed, ballot) != winner)
                return true;
        }
    }
    return false;
}

static void check_words(rn_random *random, const uint32_t *points, size_t count) {
    int16_t rows[COUNT(KEYS) * CLASSES];
    for (size_t i = 0; i < COUNT(rows); i++)
        rows[i] = (int16_t)((int)draw(random, 3) * INT16_MAX - INT16_MAX);
    int64_t biases[CLASSES] = {0, (int64_t)draw(random, 6) * INT16_MAX, 0};
    rn_word_votes votes;
    rn_ballot ballot = {0};
    size_t in_words, in_edits;
    OK(rn_word_votes_init(&votes, RUNS, COUNT(RUNS), KEYS, COUNT(KEYS), rows, biases, CLASSES, NULL));
    winner_of(&votes, points, count, &ballot);
    OK(rn_word_radius(&votes, &ballot, &in_words, NULL));
    OK(rn_typo_radius(&votes, &ballot, &in_edits, NULL));
    CHECK((in_edits == 0) == one_edit_wins(&votes, points, count, &ballot));
    CHECK(in_edits > 0 || in_words < 2); /* One edit of a character is at most two of words. */
    rn_ballot_free(&ballot);
    rn_word_votes_free(&votes);
}

int main(void) {
    rn_random random = {0};
    for (size_t round = 0; round < 500; round++) {
        uint32_t points[LONGEST_TEXT] = {0};
        size_t count = draw(&random, LONGEST_TEXT + 1);
        for (size_t i = 0; i < count; i++)
            points[i] = POINTS[draw(&random, draw(&random, 4) ? 4 : COUNT(POINTS))];
        check_words(&random, points, count);
    }
    size_t accepted = 0;
    for (size_t round = 0; round < 1000; round++) {
        uint8_t bytes[400];
        for (size_t i = 0; i < COUNT(bytes); i++)
            bytes[i] = (uint8_t)draw(&random, 256);
        accepted += check_stretches((byte_source){bytes, COUNT(bytes)});
    }
    CHECK(accepted > 300 && accepted < 900);
    return 0;
}
