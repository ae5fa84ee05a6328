/* Clustering a lexicon, to lower gamma * fidelity + (1 - gamma) * stability (Jones et al. 2020). */
#ifndef RN_CLUSTER_H
#define RN_CLUSTER_H

#include "core/clustering/graph.h"

/* Word vectors. A word without one stands for a direction of its own, of length 1, as all do in the paper. */
typedef struct {
    const uint32_t *rows; /* For each word, its row of `values`, or RN_NO_WORD. */
    const float *values;
    size_t row_count, width;
} rn_vectors;

/* Writes each word's representative, the best-ranked word of its cluster. A word that is `kept` never joins a
 * better-ranked one. With gamma = 0 and nothing kept, the clusters are the connected components.
 * `vectors` may be NULL, and so may `listed`, which replaces the surface's typos: see rn_visit_listed_graph. The result
 * does not depend on `threads`. */
rn_status rn_cluster(const rn_lexicon *lexicon, double gamma, const uint8_t *kept, const rn_vectors *vectors,
                     const rn_lists *listed, unsigned threads, uint32_t *representatives, rn_cancel *cancel);

#endif
