#include "core/decoding/find_words.h"

enum { WIDTH = 3, LEAST_REPAIRED = 3, NEVER = INT32_MAX };

/* Words from the start of the window: the last of them, and the reading that it continues. */
typedef struct rn_reading {
    int32_t cost;
    uint32_t previous;
    uint16_t start, end;
    const rn_candidate *last;
} reading;

/* The cheapest readings that end at one place, each with another last word. The first to be found wins a tie. */
typedef struct rn_cell {
    int32_t limit; /* A new reading must cost less. */
    uint32_t count;
    struct {
        int32_t cost;
        uint32_t word, reading;
    } best[WIDTH];
} cell;

/* The readings that a word may continue, if it starts at a given letter. */
typedef struct {
    size_t count;
    int32_t least;
    struct {
        int32_t cost;
        uint32_t reading, word, bit;
        int32_t backoff;
        const int8_t *affinities;
    } items[2 * WIDTH];
} openings;

/* An unlisted word or a number that has begun. */
typedef struct {
    int32_t cost;
    uint32_t previous;
    size_t start;
} open_word;

typedef struct {
    const rn_finder *finder;
    rn_word_search *search;
    cell *cells;
    const uint8_t *letters;
    size_t length, furthest;
    bool repairs;
    rn_status status;
} lattice;

static void offer(lattice *grid, const rn_candidate *word, open_word from, size_t end) {
    cell *target = &grid->cells[end];
    if (from.cost >= target->limit)
        return;
    uint32_t place = 0;
    while (place < target->count && target->best[place].word != word->word)
        place++;
    if (place < target->count && target->best[place].cost <= from.cost)
        return;
    reading new = {from.cost, from.previous, (uint16_t)from.start, (uint16_t)end, word};
    if (RN_PUSH(&grid->search->readings, new) != RN_OK) {
        grid->status = RN_NO_MEMORY;
        return;
    }
    if (place == WIDTH)
        place--;
    else if (place == target->count)
        target->count++;
    for (; place > 0 && target->best[place - 1].cost > from.cost; place--)
        target->best[place] = target->best[place - 1];
    target->best[place].cost = from.cost;
    target->best[place].word = word->word;
    target->best[place].reading = (uint32_t)grid->search->readings.length - 1;
    target->limit = target->best[0].cost + grid->finder->settings.beam + 1;
    if (target->count == WIDTH && target->best[WIDTH - 1].cost < target->limit)
        target->limit = target->best[WIDTH - 1].cost;
    if (end > grid->furthest)
        grid->furthest = end;
}

static int32_t least_in(const cell *source) {
    return source->count ? source->best[0].cost : NEVER;
}

/* Adds the cell's readings that are within the beam of `from->least`. */
static void open_cell(const lattice *grid, const cell *source, openings *from) {
    for (uint32_t i = 0; i < source->count && source->best[i].cost - from->least <= grid->finder->settings.beam; i++) {
        const rn_candidate *last = grid->search->readings.items[source->best[i].reading].last;
        from->items[from->count].cost = source->best[i].cost;
        from->items[from->count].reading = source->best[i].reading;
        from->items[from->count].word = last->word;
        from->items[from->count].bit = rn_first_bit(last->word);
        from->items[from->count].backoff = last->backoff;
        from->items[from->count++].affinities = grid->finder->affinities + last->leaves_as * RN_KINDS;
    }
}

static void open_one(const lattice *grid, size_t end, openings *from) {
    from->count = 0;
    from->least = least_in(&grid->cells[end]);
    open_cell(grid, &grid->cells[end], from);
}

static inline uint64_t listed_pair(const rn_finder *finder, uint32_t first, uint32_t second) {
    uint64_t key = rn_pair_key(first, second);
    size_t hint = rn_pair_hint(finder, key);
    return finder->pair_hints[hint / 8] >> hint % 8 & 1 ? *rn_pair_slot(finder, key) : 0;
}

/* The cheapest way to go on with the word. There must be an opening. */
static inline open_word continued(const rn_finder *finder, const openings *from, const rn_candidate *word,
                                  size_t start) {
    open_word best = {NEVER, 0, start};
    for (size_t i = 0; i < from->count; i++) {
        if (from->items[i].cost + word->least >= best.cost)
            continue;
        uint64_t slot = word->firsts & from->items[i].bit ? listed_pair(finder, from->items[i].word, word->word) : 0;
        int32_t unpaired = word->cost + from->items[i].backoff + from->items[i].affinities[word->enters_as];
        int32_t cost = from->items[i].cost + (slot ? (int32_t)(slot & 0xFFFF) : unpaired);
        if (cost < best.cost)
            best = (open_word){cost, from->items[i].reading, start};
    }
    return best;
}

static inline void offer_words(lattice *grid, const openings *from, const rn_candidate *words, const rn_trie_node *node,
                               int32_t typo, size_t start, size_t end) {
    uint32_t count = node->count < RN_MAX_NAMESAKES ? node->count : RN_MAX_NAMESAKES;
    for (const rn_candidate *word = words + node->first; count > 0; word++, count--) {
        if (from->least + word->least + typo >= grid->cells[end].limit)
            continue;
        open_word best = continued(grid->finder, from, word, start);
        best.cost += typo;
        offer(grid, word, best, end);
    }
}

static void offer_one_letter_words(lattice *grid, const openings *from, size_t start) {
    const rn_trie *trie = &grid->finder->trie;
    const rn_trie_node *node = &trie->nodes.items[rn_trie_step(trie, RN_TRIE_ROOT, grid->letters[start])];
    if (from->count)
        offer_words(grid, from, grid->finder->candidates, node, 0, start, start + 1);
}

static void offer_longer_words(lattice *grid, const openings *from, size_t start) {
    const rn_trie *trie = &grid->finder->trie;
    uint32_t node = rn_trie_step(trie, RN_TRIE_ROOT, grid->letters[start]);
    for (size_t end = start + 1; end < grid->length && (node = rn_trie_step(trie, node, grid->letters[end++]));)
        offer_words(grid, from, grid->finder->candidates, &trie->nodes.items[node], 0, start, end);
}

/* The typo lies behind: `node` has been reached with the letters up to `end`, and the rest must match. */
static inline void finish_repair(lattice *grid, const openings *from, uint32_t node, int32_t typo, size_t start,
                                 size_t end) {
    const rn_trie *trie = &grid->finder->repair_trie;
    while (node) {
        if (end - start >= LEAST_REPAIRED)
            offer_words(grid, from, grid->finder->repair_candidates, &trie->nodes.items[node], typo, start, end);
        node = end < grid->length ? rn_trie_step(trie, node, grid->letters[end++]) : RN_TRIE_NONE;
    }
}

static void offer_repairs(lattice *grid, const openings *from, size_t start) {
    const rn_trie *trie = &grid->finder->repair_trie;
    const rn_finder_settings *costs = &grid->finder->settings;
    const uint8_t *letters = grid->letters;
    uint32_t node = RN_TRIE_ROOT;
    for (size_t next = start; node; node = rn_trie_step(trie, node, letters[next++])) {
        uint32_t any = rn_trie_step(trie, node, RN_WILDCARD);
        finish_repair(grid, from, any, costs->missing, start, next);
        if (next == grid->length)
            return;
        finish_repair(grid, from, any, costs->wrong, start, next + 1);
        if (next + 1 == grid->length)
            continue;
        uint32_t skipped = rn_trie_step(trie, node, letters[next + 1]);
        if (next > start)
            finish_repair(grid, from, skipped, costs->extra, start, next + 2);
        finish_repair(grid, from, rn_trie_step(trie, skipped, letters[next]), costs->swapped, start, next + 2);
    }
}

static open_word plus(open_word word, int32_t cost) {
    if (word.cost != NEVER)
        word.cost += cost;
    return word;
}

static open_word cheaper(open_word first, open_word second) {
    return second.cost < first.cost ? second : first;
}

static int32_t letter_cost(const lattice *grid, uint8_t a, uint8_t b, uint8_t c) {
    return grid->finder->letter_costs[rn_context(grid->finder, a, b, c)];
}

/* The cheapest unlisted words, of one letter and of more, and the cheapest number, that take in the last letter. */
typedef struct {
    open_word begun, unlisted, number;
} open_words;

static const open_word no_word = {NEVER, 0, 0};

/* Takes in the letter at `place`, and offers the words that could end with it. */
static void extend_open_words(lattice *grid, open_words *open, const openings *from, size_t place) {
    const rn_finder *finder = grid->finder;
    uint8_t a = place > 1 ? grid->letters[place - 2] : 0, b = place > 0 ? grid->letters[place - 1] : 0;
    uint8_t c = grid->letters[place];
    open->unlisted =
        cheaper(plus(open->unlisted, letter_cost(grid, a, b, c)), plus(open->begun, letter_cost(grid, 0, b, c)));
    offer(grid, &finder->unspelt[RN_UNLISTED], plus(open->unlisted, letter_cost(grid, b, c, 0)), place + 1);
    if (from->count) {
        open_word alone = continued(finder, from, &finder->unspelt[RN_UNLISTED], place);
        offer(grid, &finder->unspelt[RN_UNLISTED], plus(alone, letter_cost(grid, 0, 0, c) + letter_cost(grid, 0, c, 0)),
              place + 1);
    }
    if (from->count && finder->digits[c][0])
        open->number = cheaper(open->number, continued(finder, from, &finder->unspelt[RN_NUMBER], place));
    open->number = finder->digits[c][0] ? plus(open->number, finder->digits[c][1]) : no_word;
    offer(grid, &finder->unspelt[RN_NUMBER], open->number, place + 1);
    open->begun = no_word;
}

/* The least cost of a reading that goes on past the letter after `place`. */
static int32_t least_beyond(const lattice *grid, size_t place) {
    int32_t least = NEVER;
    for (size_t end = place + 2; end <= grid->furthest; end++)
        least = least_in(&grid->cells[end]) < least ? least_in(&grid->cells[end]) : least;
    return least;
}

static bool is_within(int32_t cost, int32_t slack, int32_t other) {
    return cost != NEVER && cost - slack <= other;
}

static void visit(lattice *grid, open_words *open, size_t place) {
    const rn_finder *finder = grid->finder;
    const cell *before = &grid->cells[place], *sharing = &grid->cells[place + 1];
    int32_t beyond = least_beyond(grid, place), slack = finder->settings.word_slack;
    openings from;
    from.count = 0;
    if (is_within(least_in(before), slack, beyond))
        open_one(grid, place, &from);
    extend_open_words(grid, open, &from, place);
    offer_one_letter_words(grid, &from, place);
    from.count = 0;
    from.least = least_in(before) < least_in(sharing) ? least_in(before) : least_in(sharing);
    if (!is_within(from.least, slack, beyond))
        return;
    open_cell(grid, before, &from);
    open_cell(grid, sharing, &from);
    open->begun = plus(continued(finder, &from, &finder->unspelt[RN_UNLISTED], place),
                       letter_cost(grid, 0, 0, grid->letters[place]));
    offer_longer_words(grid, &from, place);
    if (grid->repairs && is_within(from.least, finder->settings.repair_slack, least_beyond(grid, place)))
        offer_repairs(grid, &from, place);
}

/* Letters that are to be read, between two words that are settled. */
typedef struct {
    size_t start, end;
    const rn_candidate *before, *after;
    bool repairs;
} stretch;

/* Appends those of a reading's words that start before `limit`. The window starts at letter `offset`. */
static rn_status take_words(const reading *readings, uint32_t last, size_t offset, size_t limit, rn_findings *found) {
    while (readings[last].start >= limit)
        last = readings[last].previous;
    size_t count = 0;
    for (uint32_t i = last; i != 0; i = readings[i].previous)
        count++;
    RN_TRY(RN_RESERVE(found, count));
    found->length += count;
    for (size_t place = found->length; last != 0; last = readings[last].previous) {
        reading word = readings[last];
        found->items[--place] =
            (rn_finding){word.last, word.cost - readings[word.previous].cost, offset + word.start, offset + word.end};
    }
    return RN_OK;
}

/* The window starts on the letter before the stretch, which may be shared. Its last sixteenth is left to the next. */
static rn_status search_window(const rn_finder *finder, rn_word_search *search, stretch part, rn_findings *found) {
    size_t offset = part.start ? part.start - 1 : 0, left = part.end - offset;
    size_t window = (size_t)finder->settings.window, length = left < window ? left : window;
    search->readings.length = search->cells.length = 0;
    RN_TRY(RN_RESERVE(&search->cells, length + 1));
    lattice grid = {.finder = finder,
                    .search = search,
                    .cells = search->cells.items,
                    .letters = search->skeleton.letters.items + offset,
                    .length = length,
                    .repairs = part.repairs};
    for (size_t i = 0; i <= length; i++) {
        grid.cells[i].limit = NEVER;
        grid.cells[i].count = 0;
    }
    offer(&grid, part.before, (open_word){0}, part.start - offset);
    open_words open = {no_word, no_word, no_word};
    for (size_t place = 0; grid.status == RN_OK && place < length; place++)
        visit(&grid, &open, place);
    RN_TRY(grid.status);
    openings ends;
    open_one(&grid, length, &ends);
    if (length < left)
        return take_words(search->readings.items, ends.items[0].reading, offset, window - window / 16, found);
    return take_words(search->readings.items, continued(finder, &ends, part.after, 0).previous, offset, length, found);
}

static rn_status search_stretch(const rn_finder *finder, rn_word_search *search, stretch part, rn_findings *found,
                                rn_cancel *cancel) {
    while (part.start < part.end) {
        RN_TRY(search_window(finder, search, part, found));
        part.start = found->items[found->length - 1].end;
        part.before = found->items[found->length - 1].entry;
        if (part.start < part.end)
            RN_TRY(rn_cancel_check(cancel));
    }
    return RN_OK;
}

/* Whether the word, or one beside it, costs so much for its length that a typo may explain it better. */
static bool is_near_doubt(const rn_finder *finder, const rn_findings *draft, size_t index) {
    for (size_t i = index ? index - 1 : 0; i <= index + 1 && i < draft->length; i++) {
        const rn_finding *word = &draft->items[i];
        int32_t allowed = finder->settings.doubt + finder->settings.letter_doubt * (int32_t)(word->end - word->start);
        if (word->cost > allowed)
            return true;
    }
    return false;
}

rn_status rn_find_words(const rn_finder *finder, rn_text text, rn_word_search *search, rn_cancel *cancel) {
    rn_findings *draft = &search->draft, *found = &search->found;
    const rn_candidate *edge = &finder->unspelt[RN_EDGE];
    draft->length = found->length = 0;
    RN_TRY(rn_skeleton_letters(finder->skeleton, text, &search->skeleton, cancel));
    RN_TRY(search_stretch(finder, search, (stretch){0, search->skeleton.letters.length, edge, edge, false}, draft,
                          cancel));
    for (size_t first = 0, next = 0, step = 0; first < draft->length; first = next, step++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, step));
        while (next < draft->length && is_near_doubt(finder, draft, next))
            next++;
        if (next == first) {
            RN_TRY(RN_PUSH(found, draft->items[next++]));
            continue;
        }
        stretch doubtful = {.start = first ? draft->items[first - 1].end : 0,
                            .end = draft->items[next - 1].end,
                            .before = first ? draft->items[first - 1].entry : edge,
                            .after = next < draft->length ? draft->items[next].entry : edge,
                            .repairs = true};
        RN_TRY(search_stretch(finder, search, doubtful, found, cancel));
    }
    return RN_OK;
}

void rn_word_search_free(rn_word_search *search) {
    rn_letters_free(&search->skeleton);
    free(search->draft.items);
    free(search->found.items);
    free(search->readings.items);
    free(search->cells.items);
    memset(search, 0, sizeof *search);
}
