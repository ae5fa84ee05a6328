/* Choosing, from context, a member of each word's cluster. The decoder reads an encoding and never the text as it was
 * typed, so texts that are encoded alike are decoded alike, and certificates stand. */
#ifndef RN_DECODE_H
#define RN_DECODE_H

#include "core/decoding/ngram.h"

/* A text is decoded in blocks of this many runs of non-space, each without regard to the others. So a typo cannot
 * change an earlier block, and those past a model's truncation need not be tried. */
#define RN_BLOCK_LENGTH 64

/* Where the block that begins at `start` ends: at the next one's first word, or at the end of the text. */
size_t rn_block_end(const rn_characters *characters, rn_text text, size_t start);

typedef struct {
    double chances[RN_MAX_CANDIDATES];
} rn_chances;

/* One thread's work. Set the first three fields, and zero the rest. */
typedef struct {
    const rn_ngram *model;
    rn_text unknown;
    double confidence; /* A word whose chance is lower is written as `unknown`. */
    rn_left_out left_out;
    rn_tokens tokens;
    RN_VECTOR(rn_span) bigrams; /* From each token to the next. */
    RN_VECTOR(rn_chances) chances;
    RN_VECTOR(rn_transition) transitions;
} rn_decoding;

void rn_decoding_free(rn_decoding *decoding);

/* Appends an encoding with the likeliest word, given its whole block, in place of each representative. */
rn_status rn_decode_text(rn_decoding *decoding, rn_text encoding, rn_bytes *out, rn_cancel *cancel);

/* Fills `tokens`, whose spans count from the block's start, and for each the chances of its candidates. */
rn_status rn_weigh_block(rn_decoding *decoding, rn_text encoding, rn_span block, rn_cancel *cancel);

/* Appends the block that was weighed last, with each word's likeliest candidate. */
rn_status rn_write_block(const rn_decoding *decoding, rn_text block, rn_bytes *out);

#endif
