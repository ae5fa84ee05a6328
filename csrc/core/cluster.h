/* Clustering a lexicon, to lower gamma * fidelity + (1 - gamma) * stability (Jones et al. 2020). */
#ifndef RN_CLUSTER_H
#define RN_CLUSTER_H

#include "core/lexicon.h"

/* Writes each word's representative, the best-ranked word of its cluster. A word that is `kept` never joins a
 * better-ranked one. With gamma = 0 and nothing kept, the clusters are the connected components.
 * The result does not depend on `threads`. */
rn_status rn_cluster(const rn_lexicon *lexicon, double gamma, const uint8_t *kept, unsigned threads,
                     uint32_t *representatives, rn_cancel *cancel);

#endif
