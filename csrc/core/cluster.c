/* Greedy agglomeration. A merge changes only the deltas of pairs that include the merged cluster, so each pair is the
 * charge of whichever of its two clusters changed last, and a heap holds each cluster's best pair alone. An entry
 * whose partner has since changed is still a lower bound on the cluster's other pairs, and is redone when it surfaces.
 */
#include "core/cluster.h"

#include <math.h>

#include "core/graph.h"

#define ABSORBED UINT32_MAX

typedef struct {
    double weight, squares; /* The sum of the members' weights, and of the squares of those without a vector. */
    rn_u32s holders;        /* The words whose reach holds this cluster and at least one other. */
    uint32_t best, size, last_member;
    uint32_t changed; /* When it last changed, or ABSORBED. No two clusters have the same time. */
} cluster;

typedef struct {
    double delta;
    uint32_t better, worse; /* The two representatives, which break ties. */
    uint32_t owner, owner_changed, partner, partner_changed;
} proposal;

typedef struct {
    const rn_lexicon *lexicon;
    double gamma;
    const uint8_t *kept;
    rn_vectors vectors;
    uint32_t *representatives;
} settings;

/* A cluster has the number of one of its words. Each list of `graph->owners` becomes that word's reach. */
typedef struct {
    const settings *settings;
    rn_graph *graph;
    cluster *clusters;
    double *weights, *common_weight;
    double *means; /* For each cluster, the weighted mean of its words' vectors. */
    uint32_t *parents, *next_member, *reach_sizes, *partners;
    uint32_t clock;
    RN_VECTOR(proposal) heap;
} state;

static uint32_t root_of(uint32_t *parents, uint32_t word) {
    while (parents[word] != word)
        word = parents[word] = parents[parents[word]];
    return word;
}

static inline bool comes_before(const proposal *a, const proposal *b) {
    if (a->delta != b->delta)
        return a->delta < b->delta;
    return a->better != b->better ? a->better < b->better : a->worse < b->worse;
}

static rn_status heap_push(state *s, proposal added) {
    RN_TRY(RN_RESERVE(&s->heap, 1));
    size_t place = s->heap.length++;
    for (; place > 0 && comes_before(&added, &s->heap.items[(place - 1) / 2]); place = (place - 1) / 2)
        s->heap.items[place] = s->heap.items[(place - 1) / 2];
    s->heap.items[place] = added;
    return RN_OK;
}

static proposal heap_pop(state *s) {
    proposal *heap = s->heap.items, top = heap[0], moved = heap[--s->heap.length];
    size_t place = 0;
    for (size_t child = 1; child < s->heap.length; place = child, child = 2 * child + 1) {
        child += child + 1 < s->heap.length && comes_before(&heap[child + 1], &heap[child]);
        if (!comes_before(&heap[child], &moved))
            break;
        heap[place] = heap[child];
    }
    heap[place] = moved;
    return top;
}

/* Whether some word of one cluster shares a typo with some word of the other. */
static bool are_neighbours(state *s, uint32_t a, uint32_t b) {
    const rn_graph *graph = s->graph;
    uint32_t smaller = s->clusters[a].size < s->clusters[b].size ? a : b, larger = a + b - smaller;
    for (uint32_t word = smaller; word != RN_NO_WORD; word = s->next_member[word]) {
        const uint32_t *reach = rn_list_begin(&graph->owners, word);
        for (uint32_t i = 0; i < s->reach_sizes[word]; i++)
            if (reach[i] == larger)
                return true;
    }
    for (uint32_t word = smaller; word != RN_NO_WORD; word = s->next_member[word])
        for (uint32_t *typo = rn_list_begin(&graph->shared, word); typo < rn_list_end(&graph->shared, word); typo++)
            for (uint32_t *other = rn_list_begin(&graph->sharers, *typo); other < rn_list_end(&graph->sharers, *typo);
                 other++)
                if (root_of(s->parents, *other) == larger)
                    return true;
    return false;
}

/* With indicator vectors a cluster's fidelity is S - Q / S. One division, so that equal deltas round alike. */
static inline double fidelity_delta(const cluster *a, const cluster *b) {
    return (a->squares * (b->weight * b->weight) + b->squares * (a->weight * a->weight)) /
           (a->weight * b->weight * (a->weight + b->weight));
}

static double dense_fidelity_delta(const state *s, uint32_t a, uint32_t b) {
    size_t width = s->settings->vectors.width;
    const double *first = s->means + a * width, *second = s->means + b * width;
    double distance = 0, weight_a = s->clusters[a].weight, weight_b = s->clusters[b].weight;
    for (size_t i = 0; i < width; i++)
        distance += (first[i] - second[i]) * (first[i] - second[i]);
    return weight_a * weight_b / (weight_a + weight_b) * distance;
}

/* Sums, for each other cluster, the weight of the words whose reach holds both, and lists those clusters. */
static size_t tally_partners(state *s, uint32_t owner) {
    rn_u32s *holders = &s->clusters[owner].holders;
    double *common_weight = s->common_weight;
    uint32_t *partners = s->partners;
    size_t partner_count = 0, remaining = 0;
    for (size_t h = 0; h < holders->length; h++) {
        uint32_t word = holders->items[h], size = s->reach_sizes[word];
        if (size == 1)
            continue;
        holders->items[remaining++] = word;
        const uint32_t *reach = rn_list_begin(&s->graph->owners, word);
        double weight = s->weights[word];
        for (uint32_t i = 0; i < size; i++) {
            uint32_t partner = partners[partner_count] = reach[i];
            partner_count += common_weight[partner] == 0;
            common_weight[partner] += weight;
        }
    }
    holders->length = remaining;
    return partner_count;
}

static inline proposal pair_of(const state *s, uint32_t owner, uint32_t partner) {
    const cluster *a = &s->clusters[owner], *b = &s->clusters[partner];
    double gamma = s->settings->gamma, fidelity = fidelity_delta(a, b);
    if (s->settings->vectors.width > 0)
        fidelity += dense_fidelity_delta(s, owner, partner);
    return (proposal){gamma * fidelity - (1 - gamma) * s->common_weight[partner],
                      a->best < b->best ? a->best : b->best,
                      a->best < b->best ? b->best : a->best,
                      owner,
                      a->changed,
                      partner,
                      b->changed};
}

/* Offers the best of the pairs in this cluster's charge, if any lowers the objective. */
static rn_status propose(state *s, uint32_t owner) {
    size_t partner_count = tally_partners(s, owner);
    proposal best = {.delta = 0};
    for (size_t i = 0; i < partner_count; i++) {
        uint32_t partner = s->partners[i];
        if (s->clusters[partner].changed < s->clusters[owner].changed) {
            proposal pair = pair_of(s, owner, partner);
            if (comes_before(&pair, &best) && !s->settings->kept[s->graph->ranks[pair.worse]] &&
                are_neighbours(s, owner, partner))
                best = pair;
        }
        s->common_weight[partner] = 0;
    }
    return best.delta < 0 ? heap_push(s, best) : RN_OK;
}

static rn_status merge(state *s, uint32_t survivor, uint32_t absorbed) {
    cluster *into = &s->clusters[survivor], *from = &s->clusters[absorbed];
    for (size_t h = 0; h < from->holders.length; h++) {
        uint32_t word = from->holders.items[h], *reach = rn_list_begin(&s->graph->owners, word), place = 0;
        bool holds_survivor = false;
        for (uint32_t i = 0; i < s->reach_sizes[word]; i++) {
            holds_survivor |= reach[i] == survivor;
            place = reach[i] == absorbed ? i : place;
        }
        if (holds_survivor) {
            reach[place] = reach[--s->reach_sizes[word]];
        } else {
            reach[place] = survivor;
            RN_TRY(RN_PUSH(&into->holders, word));
        }
    }
    into->weight += from->weight;
    for (size_t i = 0, width = s->settings->vectors.width; i < width; i++) {
        double *mean = &s->means[survivor * width + i];
        *mean += (s->means[absorbed * width + i] - *mean) * (from->weight / into->weight);
    }
    into->squares += from->squares;
    into->size += from->size;
    into->best = into->best < from->best ? into->best : from->best;
    into->changed = s->clock++;
    s->next_member[into->last_member] = absorbed;
    into->last_member = from->last_member;
    s->parents[absorbed] = survivor;
    free(from->holders.items);
    *from = (cluster){.changed = ABSORBED};
    return propose(s, survivor);
}

static void take_vector(state *s, uint32_t word) {
    const rn_vectors *vectors = &s->settings->vectors;
    uint32_t row = vectors->width > 0 ? vectors->rows[s->graph->ranks[word]] : RN_NO_WORD;
    if (row == RN_NO_WORD)
        return;
    s->clusters[word].squares = 0;
    for (size_t i = 0; i < vectors->width; i++)
        s->means[word * vectors->width + i] = vectors->values[row * vectors->width + i];
}

static rn_status start_from_singletons(state *s) {
    const rn_graph *graph = s->graph;
    const double *weights = s->settings->lexicon->weights;
    /* Scaling by a power of two keeps sums of whole counts exact, so that true ties are ties here. The floor keeps
     * fourth powers from vanishing. */
    int exponent = ilogb(weights[graph->ranks[0]]);
    for (uint32_t word = 0; word < graph->count; word++) {
        double weight = s->weights[word] = fmax(scalbn(weights[graph->ranks[word]], -exponent), 0x1p-250);
        s->clusters[word] = (cluster){weight, weight * weight, {0}, word, 1, word, s->clock++};
        take_vector(s, word);
        s->parents[word] = word;
        s->next_member[word] = RN_NO_WORD;
    }
    for (uint32_t word = 0; word < graph->count; word++) {
        const uint32_t *reach = rn_list_begin(&graph->owners, word);
        s->reach_sizes[word] = (uint32_t)(rn_list_end(&graph->owners, word) - reach);
        for (uint32_t i = 0; i < s->reach_sizes[word]; i++)
            RN_TRY(RN_PUSH(&s->clusters[reach[i]].holders, word));
    }
    return RN_OK;
}

static rn_status agglomerate(state *s, rn_cancel *cancel) {
    RN_TRY(start_from_singletons(s));
    for (uint32_t word = 0; word < s->graph->count; word++) {
        RN_TRY(word % 64 ? RN_OK : rn_cancel_check(cancel));
        RN_TRY(propose(s, word));
    }
    for (size_t step = 0; s->heap.length > 0; step++) {
        RN_TRY(step % 64 ? RN_OK : rn_cancel_check(cancel));
        proposal top = heap_pop(s);
        const cluster *owner = &s->clusters[top.owner], *partner = &s->clusters[top.partner];
        if (owner->changed != top.owner_changed)
            continue;
        if (partner->changed != top.partner_changed)
            RN_TRY(propose(s, top.owner));
        else if (owner->holders.length >= partner->holders.length)
            RN_TRY(merge(s, top.owner, top.partner));
        else
            RN_TRY(merge(s, top.partner, top.owner));
    }
    const uint32_t *ranks = s->graph->ranks;
    for (uint32_t word = 0; word < s->graph->count; word++)
        s->settings->representatives[ranks[word]] = ranks[s->clusters[root_of(s->parents, word)].best];
    return RN_OK;
}

static rn_status agglomerate_bucket(void *context, rn_graph *graph, rn_cancel *cancel) {
    size_t count = graph->count;
    state s = {.settings = context, .graph = graph, .clusters = rn_allocate(count, sizeof(cluster))};
    double *reals = rn_allocate(count, (2 + s.settings->vectors.width) * sizeof *reals);
    uint32_t *numbers = rn_allocate(4 * count + 1, sizeof *numbers);
    rn_status status = RN_NO_MEMORY;
    if (s.clusters && reals && numbers) {
        s.weights = reals;
        s.common_weight = reals + count;
        s.means = reals + 2 * count;
        s.parents = numbers;
        s.next_member = numbers + count;
        s.reach_sizes = numbers + 2 * count;
        s.partners = numbers + 3 * count;
        status = agglomerate(&s, cancel);
    }
    for (size_t i = 0; s.clusters && i < count; i++)
        free(s.clusters[i].holders.items);
    free(s.clusters);
    free(s.heap.items);
    free(reals);
    free(numbers);
    return status;
}

/* Two words that share a typo both reach its owner, so joining each word to its owners joins every neighbour. */
static rn_status connect_bucket(void *context, rn_graph *graph, rn_cancel *cancel) {
    uint32_t *parents = ((const settings *)context)->representatives;
    for (uint32_t word = 0; word < graph->count; word++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, word));
        for (uint32_t *owner = rn_list_begin(&graph->owners, word); owner < rn_list_end(&graph->owners, word);
             owner++) {
            uint32_t a = root_of(parents, graph->ranks[word]), b = root_of(parents, graph->ranks[*owner]);
            parents[a > b ? a : b] = a > b ? b : a;
        }
    }
    for (uint32_t word = 0; word < graph->count; word++)
        parents[graph->ranks[word]] = root_of(parents, graph->ranks[word]);
    return RN_OK;
}

rn_status rn_cluster(const rn_lexicon *lexicon, double gamma, const uint8_t *kept, const rn_vectors *vectors,
                     const rn_lists *listed, unsigned threads, uint32_t *representatives, rn_cancel *cancel) {
    if (!(gamma >= 0 && gamma <= 1))
        return RN_BAD_ARGUMENT;
    bool keeps_any = false;
    for (uint32_t word = 0; word < lexicon->count; word++) {
        representatives[word] = word;
        keeps_any |= kept[word] != 0;
        if (vectors && vectors->rows[word] != RN_NO_WORD && vectors->rows[word] >= vectors->row_count)
            return RN_BAD_ARGUMENT;
    }
    if (gamma == 1)
        return RN_OK;
    settings shared = {lexicon, gamma, kept, vectors ? *vectors : (rn_vectors){0}, representatives};
    rn_graph_visitor visit = gamma == 0 && !keeps_any ? connect_bucket : agglomerate_bucket;
    return listed ? rn_visit_listed_graph(lexicon, listed, visit, &shared, cancel)
                  : rn_for_each_graph(lexicon, threads, visit, &shared, cancel);
}
