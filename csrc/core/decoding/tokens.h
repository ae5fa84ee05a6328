/* A text as the decoder's language model reads it: words of the lexicon, and breaks between clauses. */
#ifndef RN_TOKENS_H
#define RN_TOKENS_H

#include "core/lexicon/lexicon.h"

/* A token's number is a word's rank, RN_NO_WORD for any other word, or this, for punctuation and a text's ends. */
static inline uint32_t rn_break_token(const rn_lexicon *lexicon) {
    return lexicon->count;
}

typedef struct {
    rn_span span; /* Empty for a break. */
    uint32_t number;
} rn_token;

typedef RN_VECTOR(rn_token) rn_tokens;

/* Replaces the tokens by the text's, between two that stand for what comes before and after it. An occurrence of
 * `unknown`, unless that is empty, is one token that is no word. */
rn_status rn_tokenize(const rn_lexicon *lexicon, rn_text text, rn_text unknown, rn_tokens *tokens, rn_cancel *cancel);

/* The rank of a word in any case or form, or RN_NO_WORD. */
uint32_t rn_rank_of(const rn_lexicon *lexicon, rn_text word);

#endif
