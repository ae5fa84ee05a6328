/* Greedy agglomeration: keep merging the pair of clusters whose delta, the change in the objective, is lowest.
 *
 * A merge changes only the deltas of pairs that include the merged cluster. So each pair belongs to whichever of its
 * two clusters changed last, and a heap holds only each cluster's best pair. If an entry's partner has since changed,
 * the entry is still a lower bound on the cluster's other pairs, and is recomputed when it reaches the top.
 *
 * A cluster that has just grown is nearly always the next to grow. So the tally of one cluster, the leader, is updated
 * and not recomputed; otherwise a large cluster would cost the square of its size. A common weight is always summed in
 * the order of the owner's holders, so that updating and recomputing round alike. */
#include "core/clustering/cluster.h"

#include <math.h>

#include "core/clustering/graph.h"
#include "core/clustering/tally.h"

#define ABSORBED UINT32_MAX

typedef struct {
    double weight, squares; /* The sum of the members' weights, and of the squares of those without a vector. */
    rn_u32s holders;        /* Words whose reach holds this cluster: at least all that reach another too. */
    uint32_t holder_count;  /* How many of them reach another cluster too. */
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
    double *weights;
    double *means; /* For each cluster, the weighted mean of its words' vectors. */
    uint32_t *parents, *next_member, *reach_sizes;
    uint32_t clock;
    RN_VECTOR(proposal) heap;
    rn_tally passing, standing; /* The second is the leader's. */
    uint32_t leader;
    uint32_t *places; /* Where each of the leader's holders is in its list. */
    size_t patience;  /* How many holders other clusters may tally before one takes the lead from an idle leader. */
    rn_u32s common_places;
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
    const rn_u32s *holders = &s->clusters[smaller].holders;
    for (size_t h = 0; h < holders->length; h++)
        if (root_of(s->parents, holders->items[h]) == larger)
            return true;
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

static inline void add_holder(state *s, rn_tally *tally, uint32_t word) {
    rn_tally_add(tally, rn_list_begin(&s->graph->owners, word), s->reach_sizes[word], s->weights[word]);
}

static void tally_afresh(state *s, rn_tally *tally, uint32_t owner) {
    rn_u32s *holders = &s->clusters[owner].holders;
    size_t remaining = 0;
    rn_tally_clear(tally);
    for (size_t h = 0; h < holders->length; h++)
        if (s->reach_sizes[holders->items[h]] > 1)
            add_holder(s, tally, holders->items[remaining++] = holders->items[h]);
    holders->length = remaining;
}

/* What a merge would gain if it cost no fidelity. */
static inline double stability_gain(const state *s, const rn_tally *tally, uint32_t partner) {
    return (1 - s->settings->gamma) * tally->common_weight[partner];
}

static inline void raise_ceiling(state *s, uint32_t partner) {
    if (partner != s->leader)
        rn_tally_raise(&s->standing, partner, stability_gain(s, &s->standing, partner));
}

static void take_lead(state *s, uint32_t owner) {
    const rn_u32s *holders = &s->clusters[owner].holders;
    s->leader = owner;
    tally_afresh(s, &s->standing, owner);
    for (size_t h = 0; h < holders->length; h++)
        s->places[holders->items[h]] = (uint32_t)h;
    for (size_t i = 0; i < s->standing.partner_count; i++)
        raise_ceiling(s, s->standing.partners[i]);
}

/* Tallies the holders that the leader has gained. */
static void extend_lead(state *s, size_t first_new) {
    const rn_u32s *holders = &s->clusters[s->leader].holders;
    for (size_t h = first_new; h < holders->length; h++) {
        uint32_t word = holders->items[h];
        const uint32_t *reach = rn_list_begin(&s->graph->owners, word);
        s->places[word] = (uint32_t)h;
        add_holder(s, &s->standing, word);
        for (uint32_t i = 0; i < s->reach_sizes[word]; i++)
            raise_ceiling(s, reach[i]);
    }
}

static int ascending(const void *first, const void *second) {
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    return (a > b) - (a < b);
}

/* Brings the leader's tally up to date with another cluster that has grown. */
static rn_status recount_for_leader(state *s, uint32_t partner) {
    const rn_u32s *own = &s->clusters[s->leader].holders, *other = &s->clusters[partner].holders;
    RN_TRY(RN_RESERVE(&s->common_places, other->length));
    uint32_t *common = s->common_places.items;
    size_t count = 0;
    for (size_t h = 0; h < other->length; h++) {
        uint32_t place = s->places[other->items[h]];
        if (place < own->length && own->items[place] == other->items[h])
            common[count++] = place;
    }
    if (count == 0)
        return RN_OK;
    qsort(common, count, sizeof *common, ascending);
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += s->weights[own->items[common[i]]];
    rn_tally_add(&s->standing, &partner, 1, total); /* Lists it, if it is new. */
    s->standing.common_weight[partner] = total;
    raise_ceiling(s, partner);
    return RN_OK;
}

static inline proposal pair_of(const state *s, const rn_tally *tally, uint32_t owner, uint32_t partner) {
    const cluster *a = &s->clusters[owner], *b = &s->clusters[partner];
    double gamma = s->settings->gamma, fidelity = fidelity_delta(a, b);
    if (s->settings->vectors.width > 0)
        fidelity += dense_fidelity_delta(s, owner, partner);
    return (proposal){gamma * fidelity - stability_gain(s, tally, partner),
                      a->best < b->best ? a->best : b->best,
                      a->best < b->best ? b->best : a->best,
                      owner,
                      a->changed,
                      partner,
                      b->changed};
}

/* The search for the best of the pairs that belong to one cluster. */
typedef struct {
    state *state;
    const rn_tally *tally;
    uint32_t owner;
    bool checks_neighbours;
    proposal best;
} choice;

static inline void consider(choice *c, uint32_t partner) {
    state *s = c->state;
    if (s->clusters[partner].changed >= s->clusters[c->owner].changed)
        return;
    proposal pair = pair_of(s, c->tally, c->owner, partner);
    if (comes_before(&pair, &c->best) && !s->settings->kept[s->graph->ranks[pair.worse]] &&
        (!c->checks_neighbours || are_neighbours(s, c->owner, partner)))
        c->best = pair;
}

/* Returns a ceiling on the gain that still holds after the leader grows. It leaves out the leader's own squares, as the
 * rest of the cost in fidelity can only rise, and lowers that cost by far more than any rounding error. */
static double consider_for_leader(void *context, uint32_t partner, double *best_gain) {
    choice *c = context;
    const state *s = c->state;
    if (s->clusters[partner].changed == ABSORBED)
        return 0;
    consider(c, partner);
    *best_gain = -c->best.delta;
    double least = fidelity_delta(&(cluster){.weight = s->clusters[c->owner].weight}, &s->clusters[partner]);
    return stability_gain(s, c->tally, partner) - s->settings->gamma * (least * (1 - 0x1p-40));
}

static proposal best_pair(state *s, uint32_t owner, bool checks_neighbours) {
    choice c = {s, owner == s->leader ? &s->standing : &s->passing, owner, checks_neighbours, {.delta = 0}};
    if (owner == s->leader) {
        rn_tally_search(&s->standing, consider_for_leader, &c);
        return c.best;
    }
    for (size_t i = 0; i < c.tally->partner_count; i++)
        if (stability_gain(s, c.tally, c.tally->partners[i]) >= -c.best.delta)
            consider(&c, c.tally->partners[i]);
    return c.best;
}

/* Offers the best of the pairs that belong to this cluster, if any lowers the objective. */
static rn_status propose(state *s, uint32_t owner) {
    if (owner != s->leader)
        tally_afresh(s, &s->passing, owner);
    /* Checking that two clusters are neighbours is slow, and the best pair nearly always is: check it last. */
    proposal best = best_pair(s, owner, false);
    if (best.delta < 0 && !are_neighbours(s, owner, best.partner))
        best = best_pair(s, owner, true);
    return best.delta < 0 ? heap_push(s, best) : RN_OK;
}

static rn_status move_holders(state *s, uint32_t survivor, uint32_t absorbed) {
    cluster *into = &s->clusters[survivor], *from = &s->clusters[absorbed];
    for (size_t h = 0; h < from->holders.length; h++) {
        uint32_t word = from->holders.items[h], *reach = rn_list_begin(&s->graph->owners, word);
        uint32_t size = s->reach_sizes[word], place = 0, holds_survivor = 0;
        if (size == 1)
            continue;
        for (uint32_t i = 0; i < size; i++) {
            holds_survivor |= reach[i] == survivor;
            place |= reach[i] == absorbed ? i : 0;
        }
        if (holds_survivor) {
            reach[place] = reach[--s->reach_sizes[word]];
            into->holder_count -= size == 2;
        } else {
            reach[place] = survivor;
            RN_TRY(RN_PUSH(&into->holders, word));
            into->holder_count++;
        }
    }
    return RN_OK;
}

/* Another cluster becomes the leader once others have done as much tallying as rebuilding the leader's tally takes. */
static rn_status update_lead(state *s, uint32_t survivor, size_t first_new_holder) {
    size_t cost = s->clusters[survivor].holder_count;
    if (survivor == s->leader) {
        extend_lead(s, first_new_holder);
    } else if (cost < s->patience && s->clusters[s->leader].changed != ABSORBED) {
        s->patience -= cost;
        return recount_for_leader(s, survivor);
    } else {
        take_lead(s, survivor);
    }
    s->patience = cost;
    return RN_OK;
}

static rn_status merge(state *s, uint32_t survivor, uint32_t absorbed) {
    cluster *into = &s->clusters[survivor], *from = &s->clusters[absorbed];
    size_t first_new_holder = into->holders.length;
    RN_TRY(move_holders(s, survivor, absorbed));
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
    RN_TRY(update_lead(s, survivor, first_new_holder));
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

static rn_status start_from_singletons(state *s, rn_cancel *cancel) {
    const rn_graph *graph = s->graph;
    const double *weights = s->settings->lexicon->weights;
    /* Scaling by a power of two keeps sums of whole counts exact, so that true ties are ties here. The floor keeps
     * fourth powers from vanishing. */
    int exponent = ilogb(weights[graph->ranks[0]]);
    for (uint32_t word = 0; word < graph->count; word++) {
        double weight = s->weights[word] = fmax(scalbn(weights[graph->ranks[word]], -exponent), 0x1p-250);
        s->clusters[word] = (cluster){weight, weight * weight, {0}, 0, word, 1, word, s->clock++};
        take_vector(s, word);
        s->parents[word] = word;
        s->next_member[word] = RN_NO_WORD;
    }
    for (uint32_t word = 0; word < graph->count; word++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, word));
        const uint32_t *reach = rn_list_begin(&graph->owners, word);
        s->reach_sizes[word] = (uint32_t)(rn_list_end(&graph->owners, word) - reach);
        for (uint32_t i = 0; s->reach_sizes[word] > 1 && i < s->reach_sizes[word]; i++)
            s->clusters[reach[i]].holder_count++;
    }
    for (uint32_t word = 0; word < graph->count; word++)
        RN_TRY(RN_RESERVE(&s->clusters[word].holders, s->clusters[word].holder_count));
    for (uint32_t word = 0; word < graph->count; word++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, word));
        const uint32_t *reach = rn_list_begin(&graph->owners, word);
        for (uint32_t i = 0; s->reach_sizes[word] > 1 && i < s->reach_sizes[word]; i++)
            RN_TRY(RN_PUSH(&s->clusters[reach[i]].holders, word));
    }
    return RN_OK;
}

static rn_status agglomerate(state *s, rn_cancel *cancel) {
    RN_TRY(rn_tally_init(&s->passing, s->graph->count, false));
    RN_TRY(rn_tally_init(&s->standing, s->graph->count, true));
    RN_TRY(start_from_singletons(s, cancel));
    for (uint32_t word = 0; word < s->graph->count; word++) {
        RN_TRY(rn_cancel_check(cancel));
        RN_TRY(propose(s, word));
    }
    while (s->heap.length > 0) {
        RN_TRY(rn_cancel_check(cancel));
        proposal top = heap_pop(s);
        const cluster *owner = &s->clusters[top.owner], *partner = &s->clusters[top.partner];
        if (owner->changed != top.owner_changed)
            continue;
        if (partner->changed != top.partner_changed)
            RN_TRY(propose(s, top.owner));
        else if (owner->holder_count >= partner->holder_count)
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
    state s = {
        .settings = context, .graph = graph, .clusters = rn_allocate(count, sizeof(cluster)), .leader = RN_NO_WORD};
    double *reals = rn_allocate(count, (1 + s.settings->vectors.width) * sizeof *reals);
    uint32_t *numbers = rn_allocate(count, 4 * sizeof *numbers);
    rn_status status = RN_NO_MEMORY;
    if (s.clusters && reals && numbers) {
        s.weights = reals;
        s.means = reals + count;
        s.parents = numbers;
        s.next_member = numbers + count;
        s.reach_sizes = numbers + 2 * count;
        s.places = numbers + 3 * count;
        status = agglomerate(&s, cancel);
    }
    for (size_t i = 0; s.clusters && i < count; i++)
        free(s.clusters[i].holders.items);
    free(s.clusters);
    free(s.heap.items);
    free(s.common_places.items);
    rn_tally_free(&s.passing);
    rn_tally_free(&s.standing);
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
