/* The decoder's language model. It never changes once made, so threads may share it.
 *
 * A corpus's counts are discounted and back off to the general bigrams, and those to a word's own probability. Only
 * +, -, * and / are used, whose results IEEE 754 fixes, so every machine decodes alike. */
#ifndef RN_NGRAM_H
#define RN_NGRAM_H

#include "core/decoding/bigrams.h"

#define RN_MAX_CANDIDATES 16
/* Given as a word's prior, this makes the word its cluster's only candidate. */
#define RN_KEPT (-1.0f)

typedef struct {
    double discount;         /* Taken from each count of the corpus. */
    double corpus_strength;  /* In counts: what backing off gets besides the discounts. */
    double general_strength; /* The same for the general bigrams, which also get one for each listed follower. */
    double general_share;    /* Of the general bigrams, against a word's own probability. */
    double corpus_share;     /* In a word's own probability: of how many words it follows in the corpus. */
    double break_chance;
} rn_smoothing;

typedef struct {
    double count;                          /* How often it is followed in the corpus, */
    uint32_t followers, leaders;           /* by how many distinct tokens, and how many it follows. */
    double general_scale, general_backoff; /* The weights of a general bigram that it starts, and of backing off. */
    float prior;
} rn_token_counts;

/* Where a bigram's tokens are among their clusters' candidates, or RN_MAX_CANDIDATES. */
typedef struct {
    uint8_t first, second;
} rn_places;

typedef struct {
    const rn_encoder *encoder; /* Borrowed. */
    rn_smoothing smoothing;
    double prior_weight, leader_weight;
    uint32_t *candidates, *candidate_starts; /* Each cluster's best-ranked members. */
    rn_token_counts *counts;                 /* Of each candidate, so that a cluster's are read together. */
    rn_bigram *bigrams;
    rn_places *places;         /* Of each bigram. */
    uint32_t *second_clusters; /* Of each bigram, to search by. */
    uint32_t *bigram_starts;   /* By first cluster. */
} rn_ngram;

/* Copies and checks everything, so the arguments may come from a file. `priors` has each word's probability in the
 * language at large, or RN_KEPT. Free the model whatever the status. */
rn_status rn_ngram_init(rn_ngram *model, const rn_encoder *encoder, rn_smoothing smoothing, const float *priors,
                        const rn_bigram *bigrams, size_t bigram_count, rn_cancel *cancel);
void rn_ngram_free(rn_ngram *model);

/* What some texts of the corpus added to the counts. A zeroed one leaves nothing out. Release `items` with free(). */
typedef rn_u64s rn_left_out;

/* Replaces what is left out. Pairs that the corpus lacks are passed over. `tokens` is scratch space. */
rn_status rn_leave_out(const rn_ngram *model, const rn_text *texts, size_t count, rn_tokens *tokens,
                       rn_left_out *left_out, rn_cancel *cancel);

/* The tokens that may stand where one was read. An unknown word has one candidate, RN_NO_WORD. */
typedef struct {
    const uint32_t *tokens;
    unsigned count;
} rn_candidates;

rn_candidates rn_candidates_of(const rn_ngram *model, uint32_t token);

/* For each of `count` tokens, the bigrams from its cluster to that of the next token, which must be there. */
rn_status rn_find_bigrams(const rn_ngram *model, const rn_token *tokens, size_t count, rn_span *found,
                          rn_cancel *cancel);

/* The chance that candidate j follows candidate i is backoff[i] * own[j], plus `extra` if the pair is listed. */
typedef struct {
    unsigned first_count, second_count, pair_count;
    double backoff[RN_MAX_CANDIDATES], own[RN_MAX_CANDIDATES];
    struct {
        uint8_t first, second;
        double extra;
    } pairs[RN_MAX_CANDIDATES * RN_MAX_CANDIDATES + 1]; /* A pair is written before it is known to count. */
} rn_transition;

/* `bigrams` is what rn_find_bigrams gave for the two. */
void rn_transition_between(const rn_ngram *model, const rn_left_out *left_out, uint32_t first, uint32_t second,
                           rn_span bigrams, rn_transition *transition);

#endif
