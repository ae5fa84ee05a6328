/* Measures a clustering, whoever made it. */
#ifndef RN_SURVEY_H
#define RN_SURVEY_H

#include "core/lexicon/lexicon.h"

/* For each word: how many other words share a typo with it, and into how many clusters its spellings fall. */
rn_status rn_survey(const rn_lexicon *lexicon, const uint32_t *representatives, unsigned threads,
                    uint32_t *neighbour_counts, uint32_t *reach_sizes, rn_cancel *cancel);

#endif
