#include "core/clustering/survey.h"

#include "core/clustering/graph.h"

typedef struct {
    const uint32_t *representatives;
    uint32_t *neighbour_counts, *reach_sizes;
} survey;

static uint32_t count_neighbours(const rn_graph *graph, uint32_t word, uint32_t *last_seen_by) {
    uint32_t count = 0;
    last_seen_by[word] = word + 1;
    for (uint32_t *typo = rn_list_begin(&graph->shared, word); typo < rn_list_end(&graph->shared, word); typo++) {
        const uint32_t *end = rn_list_end(&graph->sharers, *typo);
        for (const uint32_t *other = rn_list_begin(&graph->sharers, *typo); other < end; other++) {
            count += last_seen_by[*other] != word + 1;
            last_seen_by[*other] = word + 1;
        }
    }
    return count;
}

static uint32_t count_clusters(const rn_graph *graph, uint32_t word, const uint32_t *representatives) {
    uint32_t *clusters = rn_list_begin(&graph->owners, word), count = 0;
    for (const uint32_t *owner = clusters; owner < rn_list_end(&graph->owners, word); owner++) {
        uint32_t cluster = representatives[graph->ranks[*owner]], known = 0;
        while (known < count && clusters[known] != cluster)
            known++;
        if (known == count)
            clusters[count++] = cluster;
    }
    return count;
}

static rn_status survey_bucket(void *context, rn_graph *graph, rn_cancel *cancel) {
    const survey *out = context;
    uint32_t *marks = rn_allocate(graph->count, sizeof *marks);
    rn_status status = marks ? RN_OK : RN_NO_MEMORY;
    for (uint32_t word = 0; word < graph->count && status == RN_OK; word++) {
        out->neighbour_counts[graph->ranks[word]] = count_neighbours(graph, word, marks);
        out->reach_sizes[graph->ranks[word]] = count_clusters(graph, word, out->representatives);
        status = rn_cancel_check(cancel);
    }
    free(marks);
    return status;
}

rn_status rn_survey(const rn_lexicon *lexicon, const uint32_t *representatives, unsigned threads,
                    uint32_t *neighbour_counts, uint32_t *reach_sizes, rn_cancel *cancel) {
    for (uint32_t word = 0; word < lexicon->count; word++) {
        neighbour_counts[word] = 0;
        reach_sizes[word] = 1;
    }
    survey out = {representatives, neighbour_counts, reach_sizes};
    return rn_for_each_graph(lexicon, threads, survey_bucket, &out, cancel);
}
