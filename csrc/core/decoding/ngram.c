#include "core/decoding/ngram.h"

/* No chance is zero, so that some path through every text survives. */
#define LEAST_CHANCE 1e-12
#define MOST_GENERAL 1e30f

enum { SEARCHES_AT_ONCE = 32, CACHE_LINE = 64 };

static bool is_between(double value, double least, double most) {
    return value >= least && value <= most;
}

static bool is_sane(rn_smoothing smoothing) {
    return is_between(smoothing.discount, 0, 1) && is_between(smoothing.corpus_strength, 1e-3, 1e6) &&
           is_between(smoothing.general_strength, 1e-3, 1e6) && is_between(smoothing.general_share, 0, 0.999) &&
           is_between(smoothing.corpus_share, 0, 1) && is_between(smoothing.break_chance, LEAST_CHANCE, 1);
}

/* A token's counts are at `slot`. Tokens that are not candidates share one slot, which is never read. */
typedef struct {
    uint32_t slot;
    uint8_t place;
} seat;

static void list_candidates(rn_ngram *model, const float *priors, uint32_t token_count, seat *seats) {
    uint32_t *starts = model->candidate_starts;
    for (uint32_t token = 0; token < token_count; token++) {
        uint32_t cluster = rn_cluster_of(model->encoder, token), *size = &starts[cluster + 1];
        bool is_full = *size == RN_MAX_CANDIDATES || (token != cluster && priors[cluster] == RN_KEPT);
        seats[token].place = is_full ? RN_MAX_CANDIDATES : (uint8_t)(*size)++;
    }
    for (uint32_t token = 0; token < token_count; token++)
        starts[token + 1] += starts[token];
    for (uint32_t token = 0; token < token_count; token++) {
        seat *own = &seats[token];
        own->slot = own->place < RN_MAX_CANDIDATES ? starts[rn_cluster_of(model->encoder, token)] + own->place
                                                   : starts[token_count];
        model->candidates[own->slot] = token;
    }
}

/* Leaves each token's general total in `general_scale`, and its number of general followers in `general_backoff`. */
static rn_status add_up(rn_ngram *model, uint32_t token_count, size_t bigram_count, const seat *seats,
                        rn_cancel *cancel) {
    double corpus_pairs = 0;
    for (size_t i = 0; i < bigram_count; i++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, i));
        const rn_bigram *bigram = &model->bigrams[i];
        if (bigram->first >= token_count || bigram->second >= token_count ||
            !is_between(bigram->general, 0, MOST_GENERAL) ||
            (i > 0 && rn_compare_bigrams(model->encoder, bigram - 1, bigram) >= 0))
            return RN_BAD_BIGRAMS;
        rn_token_counts *first = &model->counts[seats[bigram->first].slot];
        first->count += bigram->count;
        first->followers += bigram->count > 0;
        first->general_scale += bigram->general;
        first->general_backoff += bigram->general > 0;
        if (bigram->count > 0) {
            model->counts[seats[bigram->second].slot].leaders++;
            corpus_pairs++;
        }
        model->places[i] = (rn_places){seats[bigram->first].place, seats[bigram->second].place};
        model->second_clusters[i] = rn_cluster_of(model->encoder, bigram->second);
        model->bigram_starts[rn_cluster_of(model->encoder, bigram->first) + 1]++;
    }
    for (uint32_t token = 0; token < token_count; token++)
        model->bigram_starts[token + 1] += model->bigram_starts[token];
    model->prior_weight = corpus_pairs > 0 ? 1 - model->smoothing.corpus_share : 1;
    model->leader_weight = corpus_pairs > 0 ? model->smoothing.corpus_share / corpus_pairs : 0;
    return RN_OK;
}

static rn_status fill_counts(rn_ngram *model, const float *priors, size_t bigram_count, seat *seats,
                             rn_cancel *cancel) {
    uint32_t break_token = rn_break_token(model->encoder->lexicon), token_count = break_token + 1;
    list_candidates(model, priors, token_count, seats);
    RN_TRY(add_up(model, token_count, bigram_count, seats, cancel));
    for (uint32_t token = 0; token < break_token; token++) {
        float prior = model->counts[seats[token].slot].prior = priors[token] == RN_KEPT ? 0 : priors[token];
        if (!is_between(prior, 0, 1))
            return RN_BAD_BIGRAMS;
    }
    const rn_smoothing *smoothing = &model->smoothing;
    for (uint32_t slot = 0; slot < model->candidate_starts[token_count]; slot++) {
        rn_token_counts *counts = &model->counts[slot];
        double total = counts->general_scale, strength = smoothing->general_strength + counts->general_backoff;
        counts->general_scale = smoothing->general_share / (total + strength);
        counts->general_backoff = counts->general_scale * strength + (1 - smoothing->general_share);
    }
    return RN_OK;
}

rn_status rn_ngram_init(rn_ngram *model, const rn_encoder *encoder, rn_smoothing smoothing, const float *priors,
                        const rn_bigram *bigrams, size_t bigram_count, rn_cancel *cancel) {
    *model = (rn_ngram){.encoder = encoder, .smoothing = smoothing};
    if (!is_sane(smoothing) || bigram_count > RN_MAX_BIGRAMS)
        return RN_BAD_BIGRAMS;
    uint32_t token_count = encoder->lexicon->count + 1;
    model->counts = rn_allocate(token_count, sizeof *model->counts);
    model->candidates = rn_allocate(token_count, sizeof(uint32_t));
    model->candidate_starts = rn_allocate((size_t)token_count + 1, sizeof(uint32_t));
    model->bigram_starts = rn_allocate((size_t)token_count + 1, sizeof(uint32_t));
    model->bigrams = rn_allocate(bigram_count, sizeof *bigrams);
    model->places = rn_allocate(bigram_count, sizeof *model->places);
    model->second_clusters = rn_allocate(bigram_count, sizeof(uint32_t));
    if (!model->counts || !model->places || !model->candidates || !model->candidate_starts || !model->bigram_starts ||
        !model->bigrams || !model->second_clusters)
        return RN_NO_MEMORY;
    if (bigram_count > 0)
        memcpy(model->bigrams, bigrams, bigram_count * sizeof *bigrams);
    seat *seats = rn_allocate(token_count, sizeof *seats);
    rn_status status = seats ? fill_counts(model, priors, bigram_count, seats, cancel) : RN_NO_MEMORY;
    free(seats);
    return status;
}

void rn_ngram_free(rn_ngram *model) {
    free(model->counts);
    free(model->places);
    free(model->candidates);
    free(model->candidate_starts);
    free(model->bigrams);
    free(model->second_clusters);
    free(model->bigram_starts);
    *model = (rn_ngram){0};
}

static inline void prefetch_range(const void *start, const void *end) {
    for (size_t offset = 0; offset < (size_t)((const char *)end - (const char *)start); offset += CACHE_LINE)
        RN_PREFETCH((const char *)start + offset);
}

/* Decoding mostly waits for memory. So these binary searches take their steps in turn, with no branch to mispredict,
 * and their cache misses overlap. What a transition will read is fetched meanwhile. */
static void search_together(const rn_ngram *model, const rn_token *tokens, size_t count, rn_span *found) {
    uint32_t wanted[SEARCHES_AT_ONCE], left[SEARCHES_AT_ONCE], steps = 0;
    for (size_t i = 0; i < count; i++) {
        found[i] = (rn_span){0, 0};
        wanted[i] = left[i] = 0;
        if (tokens[i].number == RN_NO_WORD || tokens[i + 1].number == RN_NO_WORD)
            continue;
        const uint32_t *starts = model->bigram_starts + rn_cluster_of(model->encoder, tokens[i].number);
        found[i] = (rn_span){starts[0], starts[1]};
        wanted[i] = rn_cluster_of(model->encoder, tokens[i + 1].number);
        steps |= left[i] = starts[1] - starts[0];
        RN_PREFETCH(model->candidate_starts + wanted[i]);
    }
    for (; steps > 0; steps /= 2) {
        for (size_t i = 0; i < count; i++) {
            size_t middle = (found[i].start + left[i] / 2) & -(size_t)(left[i] > 0);
            found[i].start += (left[i] - left[i] / 2) & -(size_t)(model->second_clusters[middle] < wanted[i]);
            left[i] /= 2;
        }
    }
    for (size_t i = 0; i < count; i++) {
        size_t end = found[i].start;
        while (end < found[i].end && model->second_clusters[end] == wanted[i])
            end++;
        found[i].end = end;
        const uint32_t *starts = model->candidate_starts + wanted[i];
        prefetch_range(model->counts + starts[0], model->counts + starts[1]);
        prefetch_range(model->bigrams + found[i].start, model->bigrams + end);
        RN_PREFETCH(model->places + found[i].start);
    }
}

rn_status rn_find_bigrams(const rn_ngram *model, const rn_token *tokens, size_t count, rn_span *found,
                          rn_cancel *cancel) {
    for (size_t done = 0; done < count; done += SEARCHES_AT_ONCE) {
        RN_TRY(rn_cancel_check_sometimes(cancel, done + SEARCHES_AT_ONCE - 1));
        size_t some = count - done < SEARCHES_AT_ONCE ? count - done : SEARCHES_AT_ONCE;
        search_together(model, tokens + done, some, found + done);
    }
    return RN_OK;
}

/* What is left out is a sorted list with one key for each count to take away. */
typedef enum { PAIR, COUNT, FOLLOWERS, LEADERS } tally;

static inline uint64_t key_of(tally kind, size_t number) {
    return (uint64_t)kind << 32 | number;
}

static size_t keys_below(const rn_left_out *left_out, uint64_t key) {
    size_t start = 0;
    for (size_t end = left_out->length; start < end;) {
        size_t middle = start + (end - start) / 2;
        if (left_out->items[middle] < key)
            start = middle + 1;
        else
            end = middle;
    }
    return start;
}

static double subtract_left_out(const rn_left_out *left_out, uint64_t key, double value) {
    double rest = value - (double)(keys_below(left_out, key + 1) - keys_below(left_out, key));
    return rest > 0 ? rest : 0;
}

static inline double less_left_out(const rn_left_out *left_out, tally kind, size_t number, double value) {
    return RN_LIKELY(left_out->length == 0) ? value : subtract_left_out(left_out, key_of(kind, number), value);
}

static int compare_keys(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static void sort_keys(rn_left_out *left_out) {
    if (left_out->length > 1)
        qsort(left_out->items, left_out->length, sizeof *left_out->items, compare_keys);
}

static rn_status leave_out_pairs(const rn_ngram *model, rn_text text, rn_tokens *tokens, rn_left_out *left_out,
                                 rn_cancel *cancel) {
    RN_TRY(rn_tokenize(model->encoder->lexicon, text, (rn_text){"", 0}, tokens, cancel));
    for (size_t i = 0; i + 1 < tokens->length; i++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, i));
        uint32_t first = tokens->items[i].number, second = tokens->items[i + 1].number;
        rn_span span;
        search_together(model, &tokens->items[i], 1, &span);
        for (size_t index = span.start; index < span.end; index++)
            if (model->bigrams[index].first == first && model->bigrams[index].second == second &&
                model->bigrams[index].count > 0)
                RN_TRY(RN_PUSH(left_out, key_of(PAIR, index)));
    }
    return RN_OK;
}

rn_status rn_leave_out(const rn_ngram *model, const rn_text *texts, size_t count, rn_tokens *tokens,
                       rn_left_out *left_out, rn_cancel *cancel) {
    left_out->length = 0;
    for (size_t i = 0; i < count; i++)
        RN_TRY(texts[i].length > 0 ? leave_out_pairs(model, texts[i], tokens, left_out, cancel) : RN_OK);
    sort_keys(left_out);
    for (size_t i = 0, pairs = left_out->length, repeats = 0; i < pairs; i++) {
        repeats = i > 0 && left_out->items[i] == left_out->items[i - 1] ? repeats + 1 : 1;
        const rn_bigram *bigram = &model->bigrams[left_out->items[i]];
        RN_TRY(RN_PUSH(left_out, key_of(COUNT, bigram->first)));
        if (repeats == bigram->count) {
            RN_TRY(RN_PUSH(left_out, key_of(FOLLOWERS, bigram->first)));
            RN_TRY(RN_PUSH(left_out, key_of(LEADERS, bigram->second)));
        }
    }
    sort_keys(left_out);
    return RN_OK;
}

rn_candidates rn_candidates_of(const rn_ngram *model, uint32_t token) {
    static const uint32_t unknown = RN_NO_WORD;
    if (token == RN_NO_WORD)
        return (rn_candidates){&unknown, 1};
    const uint32_t *starts = model->candidate_starts + rn_cluster_of(model->encoder, token);
    return (rn_candidates){model->candidates + starts[0], starts[1] - starts[0]};
}

static inline const rn_token_counts *counts_of(const rn_ngram *model, const uint32_t *candidate) {
    return &model->counts[candidate - model->candidates];
}

static inline double own_chance(const rn_ngram *model, const rn_left_out *left_out, const uint32_t *candidate) {
    uint32_t token = *candidate;
    if (token == RN_NO_WORD)
        return 1;
    if (token == rn_break_token(model->encoder->lexicon))
        return model->smoothing.break_chance;
    const rn_token_counts *counts = counts_of(model, candidate);
    return model->prior_weight * counts->prior +
           model->leader_weight * less_left_out(left_out, LEADERS, token, counts->leaders) + LEAST_CHANCE;
}

void rn_transition_between(const rn_ngram *model, const rn_left_out *left_out, uint32_t first, uint32_t second,
                           rn_span bigrams, rn_transition *transition) {
    rn_candidates from = rn_candidates_of(model, first), to = rn_candidates_of(model, second);
    transition->first_count = from.count;
    transition->second_count = to.count;
    transition->pair_count = 0;
    for (unsigned j = 0; j < to.count; j++)
        transition->own[j] = own_chance(model, left_out, &to.tokens[j]);
    if (first == RN_NO_WORD || second == RN_NO_WORD) {
        for (unsigned i = 0; i < from.count; i++)
            transition->backoff[i] = 1;
        return;
    }

    const rn_smoothing *smoothing = &model->smoothing;
    /* The general bigrams list no punctuation, so a missing pair with a break is no evidence. */
    bool to_break = second == rn_break_token(model->encoder->lexicon);
    double count_weights[RN_MAX_CANDIDATES], general_weights[RN_MAX_CANDIDATES];
    for (unsigned i = 0; i < from.count; i++) {
        uint32_t token = from.tokens[i];
        const rn_token_counts *counts = counts_of(model, &from.tokens[i]);
        count_weights[i] = 1 / (less_left_out(left_out, COUNT, token, counts->count) + smoothing->corpus_strength);
        double spare = (smoothing->discount * less_left_out(left_out, FOLLOWERS, token, counts->followers) +
                        smoothing->corpus_strength) *
                       count_weights[i];
        general_weights[i] = spare * counts->general_scale;
        transition->backoff[i] = to_break ? spare : spare * counts->general_backoff;
    }
    for (size_t index = bigrams.start; index < bigrams.end; index++) {
        const rn_bigram *bigram = &model->bigrams[index];
        uint8_t i = model->places[index].first, j = model->places[index].second;
        if (i == RN_MAX_CANDIDATES) /* The rest start with words that rank lower still. */
            break;
        double count = less_left_out(left_out, PAIR, index, bigram->count) - smoothing->discount;
        transition->pairs[transition->pair_count].first = i;
        transition->pairs[transition->pair_count].second = j;
        transition->pairs[transition->pair_count].extra =
            (count > 0 ? count * count_weights[i] : 0) + bigram->general * general_weights[i];
        transition->pair_count += j < RN_MAX_CANDIDATES;
    }
}
