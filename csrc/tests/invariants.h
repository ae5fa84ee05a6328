/* What must hold of any text under any encoder that loads. The tests and the fuzzers both assert these. */
#ifndef RN_INVARIANTS_H
#define RN_INVARIANTS_H

#include "tests/world.h"

/* A word's typos are distinct, as many as `count` says, and accepted by `contains`. */
void check_spellings(const rn_surface *surface, rn_text word);

/* The index finds the owner that a scan of the lexicon finds, and no encoding crosses a space. */
void check_encoding(const rn_encoder *encoder, rn_text text);

/* Each member is the encoding of its spelling, and each attack that is tried encodes to a member. A text with few
 * attacks has its whole reach checked, one with more that of a budget of 1, and one with too many nothing. */
void check_reach(const rn_encoder *encoder, const rn_surface *surface, rn_text text, size_t most_attacks,
                 rn_random *random);

/* The same for edits anywhere, in a text or a pair. */
void check_edits(const rn_encoder *encoder, rn_text text, size_t most_edits, rn_random *random);

/* The output is UTF-8, and each token's chances add up to 1. */
void check_decoding(const rn_ngram *model, rn_text text, rn_text without);

/* All of the above, as far as they are quick for a text of this length. */
void check_text(const world *loaded, const rn_surface *attacked, rn_text text, rn_random *random);

#endif
