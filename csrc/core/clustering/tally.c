#include "core/clustering/tally.h"

rn_status rn_tally_init(rn_tally *tally, size_t cluster_count, bool has_ceilings) {
    *tally = (rn_tally){.common_weight = rn_allocate(cluster_count, sizeof *tally->common_weight),
                        .partners = rn_allocate(cluster_count + 1, sizeof *tally->partners),
                        .ceilings = has_ceilings ? rn_allocate(cluster_count, 2 * sizeof *tally->ceilings) : NULL,
                        .cluster_count = cluster_count};
    return tally->common_weight && tally->partners && (tally->ceilings || !has_ceilings) ? RN_OK : RN_NO_MEMORY;
}

void rn_tally_free(rn_tally *tally) {
    free(tally->common_weight);
    free(tally->partners);
    free(tally->ceilings);
    *tally = (rn_tally){0};
}

static void clear_ceilings(rn_tally *tally, size_t node) {
    if (tally->ceilings[node] == 0)
        return;
    tally->ceilings[node] = 0;
    if (node < tally->cluster_count) {
        clear_ceilings(tally, 2 * node);
        clear_ceilings(tally, 2 * node + 1);
    }
}

void rn_tally_clear(rn_tally *tally) {
    for (size_t i = 0; i < tally->partner_count; i++)
        tally->common_weight[tally->partners[i]] = 0;
    tally->partner_count = 0;
    if (tally->ceilings)
        clear_ceilings(tally, 1);
}

typedef struct {
    rn_tally *tally;
    rn_partner_visitor visit;
    void *context;
    double best_gain;
} search;

static void search_under(search *s, size_t node) {
    double *ceilings = s->tally->ceilings;
    if (ceilings[node] == 0 || ceilings[node] < s->best_gain)
        return;
    if (node >= s->tally->cluster_count) {
        double ceiling = s->visit(s->context, (uint32_t)(node - s->tally->cluster_count), &s->best_gain);
        ceilings[node] = ceiling > 0 ? ceiling : 0;
        return;
    }
    size_t higher = 2 * node + (ceilings[2 * node + 1] > ceilings[2 * node]), lower = higher ^ 1;
    search_under(s, higher);
    search_under(s, lower);
    ceilings[node] = ceilings[higher] > ceilings[lower] ? ceilings[higher] : ceilings[lower];
}

void rn_tally_search(rn_tally *tally, rn_partner_visitor visit, void *context) {
    search_under(&(search){tally, visit, context, 0}, 1);
}
