#include "core/lexicon/elisions.h"

#include "core/surfaces/permutation.h"

enum { ROOM = RN_LONGEST_READ(RN_MAX_WORD_LENGTH) + 1, LONGEST_UNLISTED_HEAD = 2 };

/* A word as typed gives way only to one that is this many times as frequent. Lists hold `ast` and `ust`, which would
 * each give c'est one more encoding. */
#define EXACT_ODDS 2000
/* A word is about this many times as frequent by itself as after a given elided one. */
#define ELIDED_ODDS 200

typedef struct {
    const rn_lexicon *lexicon;
    rn_word string, head; /* The head is an elided word, with its apostrophe. */
    rn_read_word best;
    double best_score;
} search;

static rn_word from(rn_word word, size_t start) {
    return start < word.length ? (rn_word){word.points + start, word.length - start} : (rn_word){word.points, 0};
}

static bool starts_with(rn_word word, rn_word start) {
    return word.length >= start.length && rn_points_equal(word.points, start.points, start.length);
}

static void offer(search *s, uint32_t word, bool is_exact) {
    if (word == RN_NO_WORD || !rn_is_vowel(s->lexicon->orthography, rn_lexicon_word(s->lexicon, word).points[0]))
        return;
    double score = s->lexicon->weights[word] * (is_exact ? EXACT_ODDS : 1);
    if (score < s->best_score || (score == s->best_score && word >= s->best.word))
        return;
    s->best_score = score;
    s->best = (rn_read_word){.word = word, .is_exact = is_exact, .elided_length = s->head.length - 1};
    memcpy(s->best.elided, s->head.points, s->best.elided_length * sizeof(uint32_t));
}

/* Offers the word if the string is a spelling of the head and that word. */
static void try_word(search *s, uint32_t word) {
    if (word == RN_NO_WORD)
        return;
    uint32_t points[ROOM];
    rn_word tail = rn_lexicon_word(s->lexicon, word), whole = {points, s->head.length + tail.length};
    memcpy(points, s->head.points, s->head.length * sizeof *points);
    memcpy(points + s->head.length, tail.points, tail.length * sizeof *points);
    const rn_surface *surface = s->lexicon->surface;
    if (surface->rules->contains(surface, whole, s->string))
        offer(s, word, rn_word_equal(whole, s->string));
}

static void try_letter_before(search *s, uint32_t letter, rn_word rest) {
    uint32_t points[ROOM];
    points[0] = letter;
    memcpy(points + 1, rest.points, rest.length * sizeof *points);
    try_word(s, rn_lexicon_find(s->lexicon, (rn_word){points, rest.length + 1}));
}

static void search_edits(search *s) {
    const rn_lexicon *lexicon = s->lexicon;
    size_t cut = s->head.length;
    /* The word is whole: the head lost a character, kept its length, or gained one. */
    for (size_t start = cut - 1; start <= cut + 1; start++)
        try_word(s, rn_lexicon_find(lexicon, from(s->string, start)));
    /* The word's first letter and the apostrophe changed places. */
    if (s->string.length > cut && s->string.points[cut] == '\'')
        try_letter_before(s, s->string.points[cut - 1], from(s->string, cut + 1));
    if (!starts_with(s->string, s->head))
        return;
    rn_word tail = from(s->string, cut);
    try_word(s, rn_lexicon_source(lexicon, tail, 0));
    /* The word's first letter is an inner one of the string, so it too may be deleted, replaced or swapped. */
    const rn_u32s *vowels = &lexicon->orthography->vowels;
    for (size_t i = 0; i < vowels->length; i++) {
        try_letter_before(s, vowels->items[i], tail);
        try_letter_before(s, vowels->items[i], from(tail, 1));
    }
    if (tail.length > 1) {
        uint32_t points[ROOM];
        memcpy(points, tail.points, tail.length * sizeof *points);
        points[1] = tail.points[0];
        try_letter_before(s, tail.points[1], (rn_word){points + 1, tail.length - 1});
    }
}

static void exchange(uint32_t *points, size_t a, size_t b) {
    uint32_t moved = points[a];
    points[a] = points[b];
    points[b] = moved;
}

/* Moves the head's characters to the front, and then tries each of the others as the word's first. */
static void search_orders(search *s) {
    const rn_surface *surface = s->lexicon->surface;
    uint32_t points[ROOM];
    rn_word order = {points, s->string.length};
    size_t cut = s->head.length;
    if (order.length <= cut)
        return;
    memcpy(points, s->string.points, order.length * sizeof *points);
    for (size_t i = 1; i < cut; i++) {
        for (size_t j = i + 1; j < order.length && points[i] != s->head.points[i]; j++)
            if (points[j] == s->head.points[i] && rn_is_movable(surface, order, i) && rn_is_movable(surface, order, j))
                exchange(points, i, j);
        if (points[i] != s->head.points[i])
            return;
    }
    for (size_t j = cut; j < order.length; j++) {
        if (j == cut || (rn_is_movable(surface, order, cut) && rn_is_movable(surface, order, j))) {
            exchange(points, cut, j);
            offer(s, rn_lexicon_source(s->lexicon, from(order, cut), 0), false);
        }
    }
}

static void search_with(search *s, rn_word head) {
    if (head.points[0] != s->string.points[0])
        return;
    s->head = head;
    if (s->lexicon->orthography->joins_elided) {
        if (starts_with(s->string, (rn_word){head.points, head.length - 1}))
            offer(s, rn_lexicon_find(s->lexicon, from(s->string, head.length - 1)), true);
    } else if (s->lexicon->surface->rules->only_reorders) {
        search_orders(s);
    } else {
        search_edits(s);
    }
}

/* wordfreq cuts after any one or two letters, in every language: y'all, ma'am. */
static void search_with_unlisted_head(search *s) {
    if (s->lexicon->surface->rules->only_reorders) { /* Only the first letter is the same in every order. */
        search_with(s, (rn_word){(const uint32_t[]){s->string.points[0], '\''}, 2});
        return;
    }
    for (size_t length = 1; length <= LONGEST_UNLISTED_HEAD && length < s->string.length; length++) {
        if (s->string.points[length] == '\'') {
            search_with(s, (rn_word){s->string.points, length + 1});
            return;
        }
    }
}

rn_read_word rn_read_elision(const rn_lexicon *lexicon, rn_word string) {
    search s = {.lexicon = lexicon, .string = string, .best = {.word = RN_NO_WORD}};
    if (string.length == 0 || string.length > RN_LONGEST_READ(lexicon->longest) || string.points[0] == '\'')
        return s.best;
    const rn_u32s *elided = &lexicon->orthography->elided;
    for (size_t start = 0, end = 0; end < elided->length;) {
        if (elided->items[end++] == '\'') {
            search_with(&s, (rn_word){elided->items + start, end - start});
            start = end;
        }
    }
    s.best.has_usual_head = s.best.word != RN_NO_WORD;
    if (!s.best.has_usual_head && !lexicon->orthography->joins_elided)
        search_with_unlisted_head(&s);
    return s.best;
}

bool rn_beats_typo(const rn_lexicon *lexicon, const rn_read_word *elision, uint32_t source) {
    if (source == RN_NO_WORD || !lexicon->orthography->typos_first || lexicon->orthography->joins_elided)
        return true;
    return elision->has_usual_head && lexicon->weights[elision->word] / ELIDED_ODDS > lexicon->weights[source];
}
