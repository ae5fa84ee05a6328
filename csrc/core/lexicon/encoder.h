/* The encoding itself: each word becomes the representative of its owner's cluster, and the rest is copied. */
#ifndef RN_ENCODER_H
#define RN_ENCODER_H

#include "core/lexicon/elisions.h"
#include "core/text/fold.h"

typedef struct {
    const rn_lexicon *lexicon; /* Borrowed. */
    const rn_fold *fold;       /* Borrowed, or NULL. */
    uint32_t *representatives;
    bool keeps_case;
    bool keeps_ends; /* Of a word with no owner. Set it after rn_encoder_init. */
} rn_encoder;

/* Copies and checks one representative for each word. Free the encoder whatever the status. */
rn_status rn_encoder_init(rn_encoder *encoder, const rn_lexicon *lexicon, const rn_fold *fold,
                          const uint32_t *representatives, bool keeps_case);
void rn_encoder_free(rn_encoder *encoder);

/* The owner of a word as it was typed, or RN_NO_WORD. That of l'amour is amour. */
uint32_t rn_owner_of(const rn_lexicon *lexicon, rn_text word);

/* Appends a word of the lexicon, in the case of `typed` if the encoder keeps case. */
rn_status rn_append_word(const rn_encoder *encoder, uint32_t word, rn_text typed, rn_bytes *out);

/* Appends the encoding of a text, with `unknown` for each word that has no owner. An encoder that keeps ends writes
 * that between the word's first and last character, or copies a word that has only one.
 *
 * The encoding of a text is that of what comes before any space, of the space, and of what follows, end to end. To keep
 * it so, an encoder whose fold reduces writes one space after every word, the last one too, and nothing else. */
rn_status rn_encode(const rn_encoder *encoder, rn_text text, rn_text unknown, rn_bytes *out, rn_cancel *cancel);

#endif
