#include "core/voting/fit_stretches.h"

#include <math.h>

enum { LONGEST = RN_LONGEST_PIECE };

/* A row whose sum is larger is far past any threshold, and near the end of a double's range. */
#define LARGEST_SUM 1e250
#define SMALLEST_GRADIENT 1e-4

/* Each array is by the length, from 1, of a stretch that ends at the letter. The last entry is for longer ones too. */
typedef struct {
    float factors[LONGEST]; /* The exponential of what the stretch gains by this letter. */
    double sums[LONGEST];   /* Of the stretches' exponentials. */
    float shares[LONGEST];  /* Of the whole sum, the part in stretches that hold a piece of this length. */
    uint8_t room;           /* The longest piece that can end here: 0 at an edit. */
} letter;

typedef struct {
    const rn_piece_corpus *corpus;
    rn_fit_settings settings;
    rn_fit_vote *votes;
    rn_cancel *cancel;
    const uint32_t *longest; /* Of the row. */
    RN_VECTOR(letter) letters;
} fit;

static uint32_t longest_at(const fit *f, size_t place) {
    uint32_t piece = f->longest[place];
    while (f->corpus->lengths[piece] > f->letters.items[place].room)
        piece = f->corpus->shorter[piece];
    return piece;
}

static void weigh(fit *f, size_t place) {
    letter *here = &f->letters.items[place];
    float own[LONGEST] = {0}, gain = here->room ? -f->settings.drift : -f->settings.toll, factor = expf(gain);
    for (uint32_t piece = longest_at(f, place); piece; piece = f->corpus->shorter[piece])
        own[f->corpus->lengths[piece] - 1] = f->votes[piece].value;
    for (size_t i = 0; i < LONGEST; i++)
        here->factors[i] = factor = own[i] ? expf(gain += own[i]) : factor;
}

static double sum_forwards(fit *f) {
    const double none[LONGEST] = {0}, *before = none;
    double total = 1;
    for (letter *here = f->letters.items; here < f->letters.items + f->letters.length; before = here++->sums) {
        here->sums[0] = here->factors[0];
        for (size_t i = 1; i < LONGEST; i++)
            here->sums[i] = (before[i - 1] + (i == LONGEST - 1 ? before[i] : 0)) * here->factors[i];
        for (size_t i = 0; i < LONGEST; i++)
            total += here->sums[i];
    }
    return total;
}

static void share_backwards(fit *f, double total) {
    /* For each length, the sum over the ways in which such a stretch goes on from the next letter. */
    double onwards[LONGEST + 1] = {0};
    for (size_t place = f->letters.length; place-- > 0;) {
        letter *here = &f->letters.items[place];
        double from_here[LONGEST], share = 0;
        onwards[LONGEST] = onwards[LONGEST - 1];
        for (size_t i = LONGEST; i-- > 0;) {
            from_here[i] = 1 / total + onwards[i + 1];
            here->shares[i] = (float)(share += here->sums[i] * from_here[i]);
        }
        for (size_t i = 0; i < LONGEST; i++)
            onwards[i] = from_here[i] * here->factors[i];
    }
}

/* Spoils the letter on which the most votes rest, by their shares. */
static void edit(fit *f) {
    float loads[LONGEST] = {0}, heaviest = 0; /* By the distance back from the letter. */
    size_t chosen = f->letters.length;
    for (size_t place = f->letters.length; place-- > 0;) {
        for (uint32_t piece = longest_at(f, place); piece; piece = f->corpus->shorter[piece]) {
            size_t length = f->corpus->lengths[piece];
            for (size_t back = 0; back < length; back++)
                loads[back] += f->votes[piece].value * f->letters.items[place].shares[length - 1];
        }
        if (loads[0] > heaviest)
            heaviest = loads[0], chosen = place;
        memmove(loads, loads + 1, sizeof loads - sizeof *loads);
        loads[LONGEST - 1] = 0;
    }
    for (size_t room = 0; room < LONGEST && chosen + room < f->letters.length; room++) {
        letter *here = &f->letters.items[chosen + room];
        here->room = room < here->room ? (uint8_t)room : here->room;
        weigh(f, chosen + room);
    }
}

static void descend(rn_fit_vote *vote, float gradient) {
    vote->squares += gradient * gradient;
    vote->value -= vote->rate * gradient / sqrtf(vote->squares);
}

static void move_votes(fit *f, float error) {
    for (size_t place = 0; place < f->letters.length; place++) {
        for (uint32_t piece = longest_at(f, place); piece; piece = f->corpus->shorter[piece]) {
            rn_fit_vote *vote = &f->votes[piece];
            float gradient = error * f->letters.items[place].shares[f->corpus->lengths[piece] - 1];
            if (vote->rate == 0 || fabsf(gradient) < SMALLEST_GRADIENT)
                continue;
            descend(vote, gradient);
            vote->value = vote->value < f->settings.lowest    ? f->settings.lowest
                          : vote->value > f->settings.highest ? f->settings.highest
                                                              : vote->value;
        }
    }
}

static rn_status step(fit *f, rn_fit_row row) {
    if (row.start > row.end || row.end > f->corpus->letter_count)
        return RN_BAD_ARGUMENT;
    f->longest = f->corpus->longest + row.start;
    f->letters.length = 0;
    RN_TRY(RN_RESERVE(&f->letters, row.end - row.start + 1));
    f->letters.length = row.end - row.start;
    for (size_t place = 0; place < f->letters.length; place++) {
        RN_TRY(rn_cancel_check_sometimes(f->cancel, place));
        if (f->longest[place] >= f->corpus->piece_count)
            return RN_BAD_ARGUMENT;
        f->letters.items[place].room = (uint8_t)(place < LONGEST ? place + 1 : LONGEST);
        weigh(f, place);
    }
    double total = sum_forwards(f);
    for (size_t edits = 0; edits < row.edits && total < LARGEST_SUM; edits++) {
        share_backwards(f, total);
        edit(f);
        total = sum_forwards(f);
    }
    if (!(total < LARGEST_SUM))
        return RN_OK;
    float error = (float)(1 / (1 + exp(f->votes[0].value - log(total))) - row.target);
    if (fabsf(error) >= SMALLEST_GRADIENT) {
        share_backwards(f, total);
        move_votes(f, error);
        descend(&f->votes[0], -error);
    }
    return RN_OK;
}

static bool is_valid(const rn_piece_corpus *corpus) {
    for (size_t piece = 1; piece < corpus->piece_count; piece++)
        if (corpus->shorter[piece] >= piece || corpus->lengths[piece] < 1 || corpus->lengths[piece] > LONGEST)
            return false;
    return corpus->piece_count > 0 && corpus->lengths[0] == 0;
}

rn_status rn_fit_stretches(const rn_piece_corpus *corpus, const rn_fit_row *rows, size_t row_count,
                           rn_fit_settings settings, rn_fit_vote *votes, rn_cancel *cancel) {
    fit f = {.corpus = corpus, .settings = settings, .votes = votes, .cancel = cancel};
    rn_status status = is_valid(corpus) ? RN_OK : RN_BAD_ARGUMENT;
    for (size_t i = 0; status == RN_OK && i < row_count; i++) {
        status = i % 16 == 15 ? rn_cancel_check(cancel) : RN_OK;
        if (status == RN_OK)
            status = step(&f, rows[i]);
    }
    free(f.letters.items);
    return status;
}
