/* For one cluster, the weight that it has in common with each other cluster: that of the words whose reach holds both.
 * A tally may also keep a ceiling on what merging with each would gain, in a tree that finds the highest quickly. */
#ifndef RN_TALLY_H
#define RN_TALLY_H

#include <stdbool.h>

#include "core/base/memory.h"

typedef struct {
    double *common_weight; /* By cluster. */
    uint32_t *partners;    /* The clusters that have been given any. */
    size_t partner_count;
    /* Cluster c is node cluster_count + c. An earlier node n is the higher of nodes 2n and 2n + 1, and 1 is the root.
     */
    double *ceilings;
    size_t cluster_count;
} rn_tally;

/* Free the tally whatever the status. */
rn_status rn_tally_init(rn_tally *tally, size_t cluster_count, bool has_ceilings);
void rn_tally_free(rn_tally *tally);

/* Takes time for the partners alone. */
void rn_tally_clear(rn_tally *tally);

/* Adds a weight above zero to each of these clusters. */
static inline void rn_tally_add(rn_tally *tally, const uint32_t *clusters, size_t count, double weight) {
    double *common_weight = tally->common_weight;
    uint32_t *partners = tally->partners;
    size_t partner_count = tally->partner_count;
    for (size_t i = 0; i < count; i++) {
        uint32_t partner = partners[partner_count] = clusters[i];
        partner_count += common_weight[partner] == 0;
        common_weight[partner] += weight;
    }
    tally->partner_count = partner_count;
}

static inline void rn_tally_raise(rn_tally *tally, uint32_t partner, double ceiling) {
    for (size_t node = tally->cluster_count + partner; node > 0 && tally->ceilings[node] < ceiling; node /= 2)
        tally->ceilings[node] = ceiling;
}

/* Weighs one partner, raises *best_gain if it is better, and returns a new ceiling for it. */
typedef double (*rn_partner_visitor)(void *context, uint32_t partner, double *best_gain);

/* Visits every partner whose ceiling is above zero and no lower than the best gain so far, the highest first. */
void rn_tally_search(rn_tally *tally, rn_partner_visitor visit, void *context);

#endif
