/* From weighted words as a user has them to the form that a lexicon is made from. */
#ifndef RN_RANKING_H
#define RN_RANKING_H

#include "core/lexicon/lexicon.h"

typedef struct {
    rn_bytes text; /* Each word, followed by a line break. */
    RN_VECTOR(double) weights;
    size_t culprit; /* After a failure that one entry caused, its index. Otherwise SIZE_MAX. */
} rn_ranking;

/* Lower-cases the words, adds up the weights of those that become equal, and keeps the `size` best-ranked.
 * Free the ranking whatever the status. */
rn_status rn_rank(rn_ranking *ranking, const rn_surface *surface, const rn_text *words, const double *weights,
                  size_t count, size_t size, rn_cancel *cancel);
void rn_ranking_free(rn_ranking *ranking);

#endif
