/* What must hold of any table of pieces and any skeleton, for the test and the fuzzer. Letters are single bytes. */
#ifndef RN_STRETCH_CHECKS_H
#define RN_STRETCH_CHECKS_H

#include "core/voting/fit_stretches.h"
#include "core/voting/stretches.h"
#include "tests/check.h"

enum { MOST_PIECES = 12, MOST_LETTERS = 40 };

typedef struct {
    char letters[MOST_PIECES][RN_LONGEST_PIECE + 1];
    rn_text pieces[MOST_PIECES];
    int16_t weights[MOST_PIECES];
    size_t count, drift;
} piece_table;

/* The bytes from which a case is drawn. Past their end, all are zero. */
typedef struct {
    const uint8_t *bytes;
    size_t left;
} byte_source;

static size_t take(byte_source *source, size_t choices) {
    return source->left ? (source->left--, *source->bytes++ % choices) : 0;
}

static rn_text take_letters(byte_source *source, char *letters, size_t length) {
    for (size_t i = 0; i < length; i++)
        letters[i] = "ababcabx"[take(source, 8)];
    return (rn_text){letters, length};
}

static int64_t slow_score(const piece_table *table, rn_text stretch) {
    int64_t score = -(int64_t)(table->drift * stretch.length);
    for (size_t i = 0; i < table->count; i++)
        for (size_t at = 0; at + table->pieces[i].length <= stretch.length; at++)
            score += table->weights[i] *
                     rn_text_equal(table->pieces[i], rn_slice(stretch, at, at + table->pieces[i].length));
    return score;
}

static int64_t checked_score(const piece_table *table, const rn_piece_votes *votes, rn_text skeleton) {
    rn_stretch best;
    OK(rn_best_stretch(votes, skeleton, INT64_MAX, &best, NULL));
    CHECK(best.start <= best.end && best.end <= skeleton.length);
    CHECK(best.score == slow_score(table, rn_slice(skeleton, best.start, best.end)));
    return best.score;
}

/* Makes as many edits as the radius allows, of the size that it was given. */
static void check_radius(byte_source *source, const piece_table *table, const rn_piece_votes *votes, rn_text skeleton) {
    rn_edit_size edit = {take(source, 4), take(source, 4)};
    int64_t score = checked_score(table, votes, skeleton),
            least = score * (int64_t)take(source, 9) / 8 + (int64_t)take(source, 2);
    int radius;
    OK(rn_stretch_radius(votes, skeleton, edit, least, &radius, NULL));
    CHECK((radius >= 0) == (score >= least) && radius <= RN_MAX_EDITS);
    char edited[MOST_LETTERS + 3 * RN_MAX_EDITS];
    size_t read = 0, length = 0;
    for (int edits = 0; edits < radius; edits++) {
        size_t kept = take(source, skeleton.length - read + 1), left = skeleton.length - read - kept;
        memcpy(edited + length, skeleton.bytes + read, kept);
        read += kept + take(source, (left < edit.spoilt ? left : edit.spoilt) + 1);
        length += kept + take_letters(source, edited + length + kept, take(source, edit.written + 1)).length;
    }
    memcpy(edited + length, skeleton.bytes + read, skeleton.length - read);
    CHECK(radius < 0 || checked_score(table, votes, (rn_text){edited, length + skeleton.length - read}) >= least);
}

/* The corpus and the rows may be malformed. */
static void check_descent(byte_source *source) {
    uint32_t shorter[MOST_PIECES] = {0}, longest[MOST_LETTERS];
    uint8_t lengths[MOST_PIECES] = {0};
    rn_fit_vote votes[MOST_PIECES] = {{1, 1, 1}};
    for (size_t i = 1; i < MOST_PIECES; i++) {
        shorter[i] = (uint32_t)(take(source, 200) == 1 ? i : take(source, i));
        lengths[i] = (uint8_t)(take(source, 200) == 1 ? RN_LONGEST_PIECE + 1 : 1 + take(source, RN_LONGEST_PIECE));
        votes[i] = (rn_fit_vote){0, (float)take(source, 4), 1};
    }
    for (size_t i = 0; i < MOST_LETTERS; i++)
        longest[i] = (uint32_t)(take(source, 250) == 1 ? MOST_PIECES : take(source, MOST_PIECES));
    rn_fit_row rows[6];
    for (size_t i = 0; i < COUNT(rows); i++) {
        uint32_t start = (uint32_t)take(source, 22), end = start + (uint32_t)take(source, 22);
        rows[i] = (rn_fit_row){start, end, (float)take(source, 2), (uint32_t)take(source, 4)};
    }
    rn_piece_corpus corpus = {shorter, lengths, MOST_PIECES, longest, MOST_LETTERS};
    rn_fit_settings settings = {.drift = 0.1f, .lowest = -1, .highest = 2, .toll = 1};
    rn_status status = rn_fit_stretches(&corpus, rows, COUNT(rows), settings, votes, NULL);
    CHECK(status == RN_OK || status == RN_BAD_ARGUMENT);
    for (size_t i = 1; i < MOST_PIECES; i++)
        CHECK(votes[i].value >= settings.lowest && votes[i].value <= settings.highest);
}

/* Returns whether the table was accepted. */
static bool check_stretches(byte_source source) {
    static const int16_t WEIGHTS[] = {3, 1, 8, 40, 0, -1, -5, INT16_MAX, INT16_MIN};
    static const size_t DRIFTS[] = {0, 1, 2, 1, 0, 1, INT16_MAX, INT16_MAX + 1};
    piece_table table = {.count = take(&source, MOST_PIECES + 1)};
    table.drift = DRIFTS[take(&source, COUNT(DRIFTS))];
    size_t kinds = 1 + take(&source, COUNT(WEIGHTS));
    for (size_t i = 0; i < table.count; i++) {
        size_t length = take(&source, 4) ? 2 + take(&source, 4) : take(&source, RN_LONGEST_PIECE + 2);
        table.pieces[i] = take_letters(&source, table.letters[i], length);
        table.weights[i] = WEIGHTS[take(&source, kinds)];
    }
    rn_piece_votes votes;
    rn_status status = rn_piece_votes_init(&votes, table.pieces, table.weights, table.count, table.drift, NULL);
    CHECK(status == RN_OK || status == RN_BAD_VOTES);
    if (status == RN_OK) {
        char letters[MOST_LETTERS];
        rn_text skeleton = take_letters(&source, letters, take(&source, MOST_LETTERS + 1));
        int64_t score = checked_score(&table, &votes, skeleton), total = -(int64_t)(table.drift * skeleton.length);
        for (size_t end = 0; end <= skeleton.length; end++)
            for (size_t start = 0; start <= end; start++)
                CHECK(slow_score(&table, rn_slice(skeleton, start, end)) <= score);
        rn_u32s found = {0};
        OK(rn_find_pieces(&votes, skeleton, &found, NULL));
        for (size_t i = 0; i < found.length; i++)
            total += found.items[i] ? table.weights[found.items[i] - 1] : 0;
        CHECK(total == slow_score(&table, skeleton));
        free(found.items);
        check_radius(&source, &table, &votes, skeleton);
    }
    rn_piece_votes_free(&votes);
    check_descent(&source);
    return status == RN_OK;
}

#endif
