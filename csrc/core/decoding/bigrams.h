/* Counting pairs of tokens, for the decoder. */
#ifndef RN_BIGRAMS_H
#define RN_BIGRAMS_H

#include "core/decoding/tokens.h"
#include "core/lexicon/encoder.h"

#define RN_MAX_BIGRAMS 100000000

/* As it is stored in an encoder's file. */
typedef struct {
    uint32_t first, second;
    uint32_t count; /* In the task's corpus. */
    float general;  /* In the language at large, in units of the rarest pair that was listed. */
} rn_bigram;

typedef RN_VECTOR(rn_bigram) rn_bigrams;

/* The representative of a word's cluster. A break is a cluster of its own. */
static inline uint32_t rn_cluster_of(const rn_encoder *encoder, uint32_t token) {
    return token == rn_break_token(encoder->lexicon) ? token : encoder->representatives[token];
}

/* The order of bigrams: by their two clusters, so that those between two clusters are together, and then by token. */
int rn_compare_bigrams(const rn_encoder *encoder, const rn_bigram *a, const rn_bigram *b);

/* Fills an empty list with the distinct bigrams, in order. Each line of `general` is two words and a whole number, with
 * a space between them; those with a word that the lexicon lacks are passed over. */
rn_status rn_count_bigrams(const rn_encoder *encoder, const rn_text *corpus, size_t text_count, rn_text general,
                           rn_bigrams *bigrams, rn_cancel *cancel);

#endif
