#include "core/voting/words.h"

/* With room to spare for the votes of any text. */
#define MAX_BIAS ((int64_t)1 << 48)

/* What a key holds for a character: ' ' if that ends the word, and 0 if nothing. */
static uint32_t in_key(const rn_characters *characters, uint32_t point) {
    rn_character_kind kind = rn_kind(characters, point);
    if (kind == RN_SPACE)
        return ' ';
    return kind == RN_LETTER ? rn_lower(characters, point) : point >= '0' && point <= '9' ? point : 0;
}

/* Writes the keys and the gaps. */
static rn_status read_words(const rn_word_votes *votes, rn_text text, rn_ballot *ballot, rn_cancel *cancel) {
    rn_bytes *bytes = &ballot->keys.bytes;
    size_t position = 0, gap = 0;
    bool in_word = false;
    while (position < text.length) {
        enum { BLOCK = 1 << 14 };
        size_t end = text.length - position > BLOCK ? position + BLOCK : text.length;
        if (position)
            RN_TRY(rn_cancel_check(cancel));
        RN_TRY(RN_RESERVE(bytes, (end - position) * RN_UTF8_MAX));
        char *out = bytes->items;
        size_t length = bytes->length;
        while (position < end) {
            uint32_t point = rn_utf8_read(text, &position);
            point = point < 0x80 ? (uint32_t)votes->ascii[point] : in_key(&votes->characters, point);
            if (point == ' ') {
                if (in_word)
                    RN_TRY(RN_PUSH(&ballot->keys.ends, length));
                in_word = false;
                gap++;
                continue;
            }
            if (!in_word)
                RN_TRY(RN_PUSH(&ballot->gaps, gap));
            in_word = true;
            gap = 0;
            length += point ? rn_utf8_write(point, out + length) : 0;
        }
        bytes->length = length;
    }
    if (in_word)
        RN_TRY(rn_texts_finish(&ballot->keys));
    return RN_PUSH(&ballot->gaps, gap);
}

rn_status rn_count_votes(const rn_word_votes *votes, rn_text text, rn_ballot *ballot, rn_cancel *cancel) {
    rn_texts_clear(&ballot->keys);
    ballot->rows.length = ballot->gaps.length = 0;
    RN_TRY(read_words(votes, text, ballot, cancel));
    size_t count = rn_texts_count(&ballot->keys), classes = votes->classes;
    RN_TRY(RN_RESERVE(&ballot->rows, count));
    for (size_t i = 0; i < count; i++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, i));
        ballot->rows.items[i] = rn_row_of(votes, rn_texts_get(&ballot->keys, i));
    }
    ballot->rows.length = count;
    ballot->winner = 0;
    for (size_t class = 0; class < classes; class++) {
        int64_t score = votes->biases[class];
        for (size_t i = 0; i < count; i++)
            score += votes->votes[ballot->rows.items[i] * classes + class];
        ballot->scores[class] = score;
        if (score > ballot->scores[ballot->winner])
            ballot->winner = class;
    }
    return RN_OK;
}

void rn_ballot_free(rn_ballot *ballot) {
    rn_texts_free(&ballot->keys);
    free(ballot->rows.items);
    free(ballot->gaps.items);
    free(ballot->work.items);
    memset(ballot, 0, sizeof *ballot);
}

static void sift_down(int32_t *heap, size_t count, size_t place) {
    int32_t item = heap[place];
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && heap[child + 1] > heap[child];
        if (heap[child] <= item)
            break;
        heap[place] = heap[child];
    }
    heap[place] = item;
}

/* The best edit writes the most harmful word: over the most helpful one while any helps, and then beside the rest. */
static size_t radius_against(const rn_word_votes *votes, rn_ballot *ballot, size_t rival, size_t most) {
    size_t winner = ballot->winner, count = 0;
    int64_t slack = rn_slack(ballot, rival), harm = votes->harm[winner * votes->classes + rival];
    /* No word helps by more than it could harm the rival. */
    if ((int64_t)most * (harm + votes->harm[rival * votes->classes + winner]) <= slack)
        return most;
    int32_t *heap = ballot->work.items;
    for (size_t i = 0; i < ballot->rows.length; i++) {
        heap[count] = rn_gain(votes, ballot->rows.items[i], winner, rival);
        count += heap[count] > 0;
    }
    for (size_t place = count / 2; place-- > 0;)
        sift_down(heap, count, place);
    for (size_t radius = 0; radius < most; radius++) {
        slack -= harm + (count ? heap[0] : 0);
        if (slack < 0)
            return radius;
        if (count) {
            heap[0] = heap[--count];
            sift_down(heap, count, 0);
        }
    }
    return most;
}

rn_status rn_word_radius(const rn_word_votes *votes, rn_ballot *ballot, size_t *radius, rn_cancel *cancel) {
    ballot->work.length = 0;
    RN_TRY(RN_RESERVE(&ballot->work, ballot->rows.length));
    /* The runner-up goes first, as its radius usually spares the work for the others. */
    size_t second = ballot->winner == 0;
    for (size_t rival = 0; rival < votes->classes; rival++)
        if (rival != ballot->winner && ballot->scores[rival] > ballot->scores[second])
            second = rival;
    *radius = radius_against(votes, ballot, second, RN_MAX_WORD_EDITS);
    for (size_t rival = 0; rival < votes->classes; rival++) {
        if (ballot->rows.length > 0xFFF)
            RN_TRY(rn_cancel_check(cancel));
        if (rival != ballot->winner && rival != second)
            *radius = radius_against(votes, ballot, rival, *radius);
    }
    return RN_OK;
}

static void note_harm(const rn_word_votes *votes, uint32_t row, int32_t *harm) {
    for (size_t winner = 0; winner < votes->classes; winner++) {
        for (size_t rival = 0; rival < votes->classes; rival++, harm++) {
            int32_t loss = -rn_gain(votes, row, winner, rival);
            *harm = loss > *harm ? loss : *harm;
        }
    }
}

/* `seen` has a bit for each code point. */
static rn_status add_key(rn_word_votes *votes, rn_text key, uint32_t row, uint8_t *seen) {
    size_t index, characters = 0;
    RN_TRY(rn_text_set_add(&votes->keys, key, &index));
    if (key.length == 0 || index + 1 != row)
        return RN_BAD_VOTES;
    votes->longest = key.length > votes->longest ? key.length : votes->longest;
    for (size_t position = 0; position < key.length; characters++) {
        uint32_t point = rn_utf8_read(key, &position);
        if (!(seen[point / 8] >> point % 8 & 1))
            RN_TRY(RN_PUSH(&votes->alphabet, point));
        seen[point / 8] |= (uint8_t)(1u << point % 8);
    }
    note_harm(votes, row, votes->harm);
    if (characters == 1)
        note_harm(votes, row, votes->lone_harm);
    return RN_OK;
}

rn_status rn_word_votes_init(rn_word_votes *votes, const rn_character_run *runs, size_t run_count, const rn_text *keys,
                             size_t key_count, const int16_t *rows, const int64_t *biases, size_t classes,
                             rn_cancel *cancel) {
    memset(votes, 0, sizeof *votes);
    if (classes < 2 || classes > RN_MAX_VOTED_CLASSES || key_count >= UINT32_MAX)
        return RN_BAD_VOTES;
    RN_TRY(rn_characters_init(&votes->characters, runs, run_count));
    for (uint32_t point = 0; point < 0x80; point++) {
        uint32_t written = in_key(&votes->characters, point);
        if (written >= 0x80)
            return RN_BAD_CHARACTER_TABLE;
        votes->ascii[point] = (char)written;
    }
    votes->classes = classes;
    votes->votes = rn_allocate(key_count + 1, classes * sizeof *rows);
    votes->biases = rn_allocate(classes, sizeof *biases);
    votes->harm = rn_allocate(classes * classes, sizeof *votes->harm);
    votes->lone_harm = rn_allocate(classes * classes, sizeof *votes->lone_harm);
    if (!votes->votes || !votes->biases || !votes->harm || !votes->lone_harm)
        return RN_NO_MEMORY;
    if (key_count)
        memcpy(votes->votes + classes, rows, key_count * classes * sizeof *rows);
    for (size_t class = 0; class < classes; class++) {
        if (biases[class] < -MAX_BIAS || biases[class] > MAX_BIAS)
            return RN_BAD_VOTES;
        votes->biases[class] = biases[class];
    }
    uint8_t *seen = rn_allocate(0x110000 / 8, 1);
    rn_status status = seen ? RN_OK : RN_NO_MEMORY;
    for (size_t i = 0; status == RN_OK && i < key_count; i++) {
        status = rn_cancel_check_sometimes(cancel, i);
        if (status == RN_OK)
            status = add_key(votes, keys[i], (uint32_t)i + 1, seen);
    }
    free(seen);
    return status;
}

void rn_word_votes_free(rn_word_votes *votes) {
    rn_characters_free(&votes->characters);
    rn_text_set_free(&votes->keys);
    free(votes->votes);
    free(votes->biases);
    free(votes->harm);
    free(votes->lone_harm);
    free(votes->alphabet.items);
    memset(votes, 0, sizeof *votes);
}
