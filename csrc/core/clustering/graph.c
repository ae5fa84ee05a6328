#include "core/clustering/graph.h"

#include "core/clustering/shared_typos.h"

static rn_status list_owners(rn_graph *graph, const uint32_t *typo_owners, uint32_t *last_listed_for,
                             rn_cancel *cancel) {
    rn_u32s *values = &graph->owners.values;
    for (uint32_t word = 0; word < graph->count; word++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, word));
        const uint32_t *typo = rn_list_begin(&graph->shared, word), *end = rn_list_end(&graph->shared, word);
        RN_TRY(RN_RESERVE(values, (size_t)(end - typo) + 1));
        values->items[values->length++] = word;
        last_listed_for[word] = word + 1;
        for (; typo < end; typo++) {
            uint32_t owner = values->items[values->length] = typo_owners[*typo];
            values->length += last_listed_for[owner] != word + 1;
            last_listed_for[owner] = word + 1;
        }
        RN_TRY(rn_lists_finish(&graph->owners));
    }
    return RN_OK;
}

/* Words with equal names make one bucket. */
typedef struct {
    uint32_t parts[2];
} bucket_name;

/* ED1 keeps the first and last character, and a single character has no typos. */
static bucket_name name_by_outer_characters(const rn_lexicon *lexicon, rn_word word) {
    (void)lexicon;
    return (bucket_name){{word.points[0], word.length > 1 ? word.points[word.length - 1] : RN_NO_WORD}};
}

static bucket_name name_by_best_anagram(const rn_lexicon *lexicon, rn_word word) {
    return (bucket_name){{rn_lexicon_source(lexicon, word, 0), 0}};
}

/* In a bucket of anagrams, each word is a typo of all the others, and its own owner. */
static rn_status share_everything(const rn_lexicon *lexicon, const uint32_t *ranks, uint32_t count, rn_lists *sharers,
                                  rn_u32s *typo_owners, rn_cancel *cancel) {
    (void)lexicon, (void)ranks;
    if (count > RN_MAX_ANAGRAMS)
        return RN_TOO_MANY_ANAGRAMS;
    for (uint32_t typo = 0; typo < count; typo++) {
        RN_TRY(rn_cancel_check(cancel));
        for (uint32_t word = 0; word < count; word++)
            RN_TRY(RN_PUSH(&sharers->values, word));
        RN_TRY(rn_lists_finish(sharers));
        RN_TRY(RN_PUSH(typo_owners, typo));
    }
    return RN_OK;
}

/* How to find shared typos, for each way in which a surface's words can share them. */
typedef struct {
    bucket_name (*name_bucket)(const rn_lexicon *, rn_word word);
    rn_status (*find_shared)(const rn_lexicon *, const uint32_t *ranks, uint32_t count, rn_lists *sharers,
                             rn_u32s *typo_owners, rn_cancel *);
} typo_search;

static const typo_search *search_for(const rn_lexicon *lexicon) {
    static const typo_search searches[] = {
        [RN_SHARING_BY_EDIT] = {name_by_outer_characters, rn_find_shared_typos},
        [RN_SHARING_BY_ORDER] = {name_by_best_anagram, share_everything},
    };
    return &searches[lexicon->surface->rules->sharing];
}

static rn_status build_graph(const rn_lexicon *lexicon, rn_graph *graph, rn_u32s *typo_owners, uint32_t *marks,
                             rn_cancel *cancel) {
    RN_TRY(rn_lists_init(&graph->sharers));
    RN_TRY(rn_lists_init(&graph->owners));
    RN_TRY(search_for(lexicon)->find_shared(lexicon, graph->ranks, graph->count, &graph->sharers, typo_owners, cancel));
    RN_TRY(rn_lists_invert(&graph->sharers, graph->count, &graph->shared, cancel));
    return list_owners(graph, typo_owners->items, marks, cancel);
}

typedef struct {
    const uint32_t *ranks;
    uint32_t count;
} bucket;

typedef struct {
    const rn_lexicon *lexicon;
    rn_graph_visitor visit;
    void *context;
    rn_cancel *cancel;
    rn_lists words_by_bucket;
    RN_VECTOR(bucket) buckets;
} tour;

static rn_status visit_bucket(void *context, size_t index) {
    const tour *plan = context;
    rn_graph graph = {.ranks = plan->buckets.items[index].ranks, .count = plan->buckets.items[index].count};
    rn_u32s typo_owners = {0};
    uint32_t *marks = rn_allocate(graph.count, sizeof *marks);
    rn_status status = marks ? build_graph(plan->lexicon, &graph, &typo_owners, marks, plan->cancel) : RN_NO_MEMORY;
    free(marks);
    free(typo_owners.items);
    if (status == RN_OK)
        status = plan->visit(plan->context, &graph, plan->cancel);
    rn_lists_free(&graph.sharers);
    rn_lists_free(&graph.shared);
    rn_lists_free(&graph.owners);
    return status;
}

static rn_status name_buckets(const tour *plan, rn_text_set *names, rn_lists *bucket_of_word) {
    const rn_lexicon *lexicon = plan->lexicon;
    RN_TRY(rn_lists_init(bucket_of_word));
    for (uint32_t rank = 0; rank < lexicon->count; rank++) {
        RN_TRY(rn_cancel_check_sometimes(plan->cancel, rank));
        bucket_name name = search_for(lexicon)->name_bucket(lexicon, rn_lexicon_word(lexicon, rank));
        size_t index;
        RN_TRY(rn_text_set_add(names, (rn_text){(const char *)&name, sizeof name}, &index));
        RN_TRY(RN_PUSH(&bucket_of_word->values, (uint32_t)index));
        RN_TRY(rn_lists_finish(bucket_of_word));
    }
    return RN_OK;
}

static int largest_first(const void *first, const void *second) {
    const bucket *a = first, *b = second;
    return (a->count < b->count) - (a->count > b->count);
}

static rn_status find_buckets(tour *plan) {
    rn_text_set names = {0};
    rn_lists bucket_of_word = {0};
    rn_status status = name_buckets(plan, &names, &bucket_of_word);
    if (status == RN_OK)
        status = rn_lists_invert(&bucket_of_word, rn_texts_count(&names.list), &plan->words_by_bucket, plan->cancel);
    rn_text_set_free(&names);
    rn_lists_free(&bucket_of_word);
    RN_TRY(status);
    for (size_t i = 0; i < rn_lists_count(&plan->words_by_bucket); i++) {
        const uint32_t *ranks = rn_list_begin(&plan->words_by_bucket, i);
        bucket found = {ranks, (uint32_t)(rn_list_end(&plan->words_by_bucket, i) - ranks)};
        if (found.count > 1)
            RN_TRY(RN_PUSH(&plan->buckets, found));
    }
    /* So that no thread is left with a large bucket when the others have finished. */
    if (plan->buckets.length)
        qsort(plan->buckets.items, plan->buckets.length, sizeof(bucket), largest_first);
    return RN_OK;
}

rn_status rn_for_each_graph(const rn_lexicon *lexicon, unsigned threads, rn_graph_visitor visit, void *context,
                            rn_cancel *cancel) {
    if (lexicon->surface->rules->sharing == RN_SHARING_LISTED)
        return RN_BAD_ARGUMENT;
    tour plan = {.lexicon = lexicon, .visit = visit, .context = context, .cancel = cancel};
    rn_status status = find_buckets(&plan);
    if (status == RN_OK)
        status = rn_parallel_for(plan.buckets.length, threads, visit_bucket, &plan, cancel);
    rn_lists_free(&plan.words_by_bucket);
    free(plan.buckets.items);
    return status;
}

static bool fits_lexicon(const rn_lists *lists, size_t count) {
    const size_t *starts = lists->starts.items;
    bool fits = lists->starts.length == count + 1 && starts[0] == 0 && starts[count] == lists->values.length;
    for (size_t i = 0; fits && i < count; i++)
        fits = starts[i] < starts[i + 1];
    for (size_t i = 0; fits && i < lists->values.length; i++)
        fits = lists->values.items[i] < count;
    return fits;
}

static rn_status link_listed_graph(rn_graph *graph, uint32_t *ranks, uint32_t *marks, rn_cancel *cancel) {
    for (uint32_t word = 0; word < graph->count; word++)
        ranks[word] = word;
    RN_TRY(rn_lists_init(&graph->owners));
    RN_TRY(rn_lists_invert(&graph->sharers, graph->count, &graph->shared, cancel));
    return list_owners(graph, ranks, marks, cancel);
}

rn_status rn_visit_listed_graph(const rn_lexicon *lexicon, const rn_lists *sharers, rn_graph_visitor visit,
                                void *context, rn_cancel *cancel) {
    if (!fits_lexicon(sharers, lexicon->count))
        return RN_BAD_ARGUMENT;
    uint32_t *numbers = rn_allocate(lexicon->count, 2 * sizeof *numbers);
    rn_graph graph = {.ranks = numbers, .count = lexicon->count, .sharers = *sharers};
    rn_status status = numbers ? link_listed_graph(&graph, numbers, numbers + graph.count, cancel) : RN_NO_MEMORY;
    if (status == RN_OK)
        status = visit(context, &graph, cancel);
    rn_lists_free(&graph.shared);
    rn_lists_free(&graph.owners);
    free(numbers);
    return status;
}
