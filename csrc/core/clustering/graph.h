/* Which words of a lexicon share a typo. The lexicon falls into buckets that share none with each other, and each
 * bucket is a piece of work for one thread. */
#ifndef RN_GRAPH_H
#define RN_GRAPH_H

#include "core/base/lists.h"
#include "core/lexicon/lexicon.h"

/* Under permutation, n words that are typos of each other take n squared of memory, and n cubed of time. */
#define RN_MAX_ANAGRAMS 1000

/* One bucket. Its words are numbered from 0, in order of rank. */
typedef struct {
    const uint32_t *ranks; /* Each word's number in the lexicon. */
    uint32_t count;
    rn_lists sharers; /* For each typo that two or more words share, those words. Some repeats are left out. */
    rn_lists shared;  /* For each word, the typos that it shares. */
    rn_lists owners;  /* For each word, the distinct owners of its spellings. */
} rn_graph;

/* The visitor may change the graph, which is thrown away after the visit. */
typedef rn_status (*rn_graph_visitor)(void *context, rn_graph *graph, rn_cancel *cancel);

/* Visits every bucket of two or more words, on several threads at once. */
rn_status rn_for_each_graph(const rn_lexicon *lexicon, unsigned threads, rn_graph_visitor visit, void *context,
                            rn_cancel *cancel);

/* Visits the whole lexicon as one bucket, in which typos are themselves words: `sharers` has a list for each word, of
 * the words that may be spelt so, itself among them. */
rn_status rn_visit_listed_graph(const rn_lexicon *lexicon, const rn_lists *sharers, rn_graph_visitor visit,
                                void *context, rn_cancel *cancel);

#endif
