/* The ED1 typos that two or more words share. */
#ifndef RN_SHARED_TYPOS_H
#define RN_SHARED_TYPOS_H

#include "core/base/lists.h"
#include "core/lexicon/lexicon.h"

/* `ranks` are ascending, and name words with the same first and last character. For each typo that they share, appends
 * to `sharers` the words that share it, and to `typo_owners` its owner, both as indices into `ranks`. */
rn_status rn_find_shared_typos(const rn_lexicon *lexicon, const uint32_t *ranks, uint32_t count, rn_lists *sharers,
                               rn_u32s *typo_owners, rn_cancel *cancel);

#endif
