/* The two cases in which a few of a word's typos are known to give every encoding that all of them give. */
#ifndef RN_SHORTCUTS_H
#define RN_SHORTCUTS_H

#include "core/lexicon/lexicon.h"

/* Sets *applies, and if it is true appends such typos. `text` and `word` are the same word, which is a whole slot. */
rn_status rn_sufficient_typos(const rn_lexicon *lexicon, const rn_surface *attacked, rn_text text, rn_word word,
                              rn_texts *out, bool *applies);

#endif
