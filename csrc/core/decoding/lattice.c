#include "core/decoding/lattice.h"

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
    rn_lattice *room;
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
    if (RN_PUSH(&grid->room->readings, new) != RN_OK) {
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
    target->best[place].reading = (uint32_t)grid->room->readings.length - 1;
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
        const rn_candidate *last = grid->room->readings.items[source->best[i].reading].last;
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

/* With every cell empty, and no readings. */
static rn_status start_lattice(lattice *grid) {
    grid->room->readings.length = grid->room->cells.length = 0;
    RN_TRY(RN_RESERVE(&grid->room->cells, grid->length + 1));
    grid->cells = grid->room->cells.items;
    for (size_t i = 0; i <= grid->length; i++) {
        grid->cells[i].limit = NEVER;
        grid->cells[i].count = 0;
    }
    return RN_OK;
}

/* The reading that takes in every letter, and is the cheapest before that word. */
static uint32_t best_before(const lattice *grid, const rn_candidate *after) {
    openings ends;
    open_one(grid, grid->length, &ends);
    return after ? continued(grid->finder, &ends, after, 0).previous : ends.items[0].reading;
}

/* The window starts on the letter before the stretch, which may be shared. Its last sixteenth is left to the next. */
static rn_status search_window(const rn_finder *finder, const rn_letters *skeleton, rn_stretch part, rn_lattice *room,
                               rn_findings *found) {
    size_t offset = part.start ? part.start - 1 : 0, left = part.end - offset;
    size_t window = (size_t)finder->settings.window, length = left < window ? left : window;
    lattice grid = {.finder = finder,
                    .room = room,
                    .letters = skeleton->letters.items + offset,
                    .length = length,
                    .repairs = part.repairs};
    RN_TRY(start_lattice(&grid));
    offer(&grid, part.before, (open_word){0}, part.start - offset);
    open_words open = {no_word, no_word, no_word};
    for (size_t place = 0; grid.status == RN_OK && place < length; place++)
        visit(&grid, &open, place);
    RN_TRY(grid.status);
    if (length < left)
        return take_words(room->readings.items, best_before(&grid, NULL), offset, window - window / 16, found);
    return take_words(room->readings.items, best_before(&grid, part.after), offset, length, found);
}

rn_status rn_search_stretch(const rn_finder *finder, const rn_letters *skeleton, rn_stretch part, rn_lattice *room,
                            rn_findings *found, rn_cancel *cancel) {
    while (part.start < part.end) {
        RN_TRY(search_window(finder, skeleton, part, room, found));
        part.start = found->items[found->length - 1].end;
        part.before = found->items[found->length - 1].entry;
        if (part.start < part.end)
            RN_TRY(rn_cancel_check(cancel));
    }
    return RN_OK;
}

/* All that the rest of a search depends on, before the letter at one place, apart from the letters. */
typedef struct rn_checkpoint {
    open_words open;
    size_t first_cell, cell_count; /* From that place to the furthest that has been reached. */
    size_t reading_count;
    size_t letters_seen; /* The end counts as one. */
    /* How many words of the best reading of all had been made by then, and the reading that ends with them. */
    size_t word_count;
    uint32_t reading;
} checkpoint;

static size_t cells_from(const lattice *grid, size_t place) {
    return (grid->furthest > place ? grid->furthest - place : 0) + 1;
}

/* How many letters the search has seen once it has looked for words that start at `place`. */
static size_t letters_seen_from(const lattice *grid, size_t place) {
    for (uint32_t node = RN_TRIE_ROOT; node && place <= grid->length; place++)
        node = place < grid->length ? rn_trie_step(&grid->finder->trie, node, grid->letters[place]) : RN_TRIE_NONE;
    return place;
}

static rn_status copy_readings(rn_lattice *to, const rn_lattice *from, size_t count) {
    RN_TRY(RN_RESERVE(&to->readings, count));
    memcpy(to->readings.items, from->readings.items, count * sizeof(reading));
    to->readings.length = count;
    return RN_OK;
}

static bool fits_window(const rn_finder *finder, const rn_letters *skeleton) {
    return skeleton->letters.length > 0 && skeleton->letters.length <= (size_t)finder->settings.window;
}

rn_status rn_trace_search(const rn_finder *finder, rn_trace *trace, rn_lattice *room, rn_cancel *cancel) {
    if (!fits_window(finder, &trace->skeleton))
        return RN_OK;
    const rn_candidate *edge = &finder->unspelt[RN_EDGE];
    lattice grid = {.finder = finder,
                    .room = room,
                    .letters = trace->skeleton.letters.items,
                    .length = trace->skeleton.letters.length};
    RN_TRY(start_lattice(&grid));
    offer(&grid, edge, (open_word){0}, 0);
    checkpoint now = {.open = {no_word, no_word, no_word}};
    for (size_t place = 0; grid.status == RN_OK && place < grid.length; place++) {
        now.first_cell = trace->lattice.cells.length;
        now.cell_count = cells_from(&grid, place);
        now.reading_count = room->readings.length;
        RN_TRY(RN_PUSH(&trace->checkpoints, now));
        for (size_t i = 0; i < now.cell_count; i++)
            RN_TRY(RN_PUSH(&trace->lattice.cells, grid.cells[place + i]));
        visit(&grid, &now.open, place);
        size_t seen = letters_seen_from(&grid, place);
        now.letters_seen = seen > now.letters_seen ? seen : now.letters_seen;
    }
    RN_TRY(grid.status);
    uint32_t last = best_before(&grid, edge);
    RN_TRY(take_words(room->readings.items, last, 0, grid.length, &trace->words));
    for (size_t place = grid.length, word_count = trace->words.length; place-- > 0;) {
        checkpoint *then = &trace->checkpoints.items[place];
        for (; last >= then->reading_count; word_count--)
            last = room->readings.items[last].previous;
        then->word_count = word_count;
        then->reading = last;
    }
    RN_TRY(copy_readings(&trace->lattice, room, room->readings.length));
    return rn_cancel_check(cancel);
}

static bool is_dearer_by(open_word own, open_word traced, int32_t more) {
    return own.cost == plus(traced, more).cost;
}

/* If the search at `place` will go on as the traced one did from `traced_place`, only dearer or cheaper, this is its
 * own reading that the rest of the traced words will follow. Otherwise 0. The letters from two before must be the same.
 */
static uint32_t rejoining(const lattice *grid, const open_words *open, size_t place, const rn_trace *trace,
                          size_t traced_place) {
    const checkpoint *then = &trace->checkpoints.items[traced_place];
    const cell *own = &grid->cells[place], *traced = &trace->lattice.cells.items[then->first_cell];
    /* An unlisted word or a number that is open has no reading yet. */
    bool is_inside_word =
        then->word_count < trace->words.length && trace->words.items[then->word_count].start < traced_place;
    if (is_inside_word || cells_from(grid, place) != then->cell_count || !own->count || !traced->count)
        return 0;
    int32_t more = least_in(own) - least_in(traced);
    if (!is_dearer_by(open->begun, then->open.begun, more) ||
        !is_dearer_by(open->unlisted, then->open.unlisted, more) ||
        !is_dearer_by(open->number, then->open.number, more))
        return 0;
    uint32_t found = 0;
    for (size_t i = 0; i < then->cell_count; i++) {
        if (own[i].count != traced[i].count)
            return 0;
        for (size_t j = 0; j < own[i].count; j++) {
            if (own[i].best[j].word != traced[i].best[j].word || own[i].best[j].cost != traced[i].best[j].cost + more)
                return 0;
            found = traced[i].best[j].reading == then->reading ? own[i].best[j].reading : found;
        }
    }
    return found;
}

rn_status rn_search_near(const rn_finder *finder, const rn_letters *skeleton, const rn_trace *trace, rn_lattice *room,
                         rn_findings *found, rn_cancel *cancel) {
    const rn_candidate *edge = &finder->unspelt[RN_EDGE];
    const uint8_t *letters = skeleton->letters.items, *traced = trace->skeleton.letters.items;
    size_t length = skeleton->letters.length, traced_length = trace->checkpoints.length;
    if (traced_length == 0 || !fits_window(finder, skeleton))
        return rn_search_stretch(finder, skeleton, (rn_stretch){0, length, edge, edge, false}, room, found, cancel);
    size_t shorter = length < traced_length ? length : traced_length, head = 0, tail = 0, place = 0;
    while (head < shorter && letters[head] == traced[head])
        head++;
    while (tail < shorter && letters[length - 1 - tail] == traced[traced_length - 1 - tail])
        tail++;
    while (place + 1 < traced_length && trace->checkpoints.items[place + 1].letters_seen <= head)
        place++;
    checkpoint now = trace->checkpoints.items[place];
    lattice grid = {
        .finder = finder, .room = room, .letters = letters, .length = length, .furthest = place + now.cell_count - 1};
    RN_TRY(start_lattice(&grid));
    RN_TRY(copy_readings(room, &trace->lattice, now.reading_count));
    memcpy(&grid.cells[place], &trace->lattice.cells.items[now.first_cell], now.cell_count * sizeof(cell));
    for (; grid.status == RN_OK && place < length; place++) {
        size_t left = length - place;
        uint32_t last = left + 2 <= tail ? rejoining(&grid, &now.open, place, trace, traced_length - left) : 0;
        if (last) {
            size_t taken = trace->checkpoints.items[traced_length - left].word_count;
            RN_TRY(take_words(room->readings.items, last, 0, length, found));
            return rn_append_moved(found, trace->words.items + taken, trace->words.length - taken, traced_length,
                                   length);
        }
        visit(&grid, &now.open, place);
    }
    RN_TRY(grid.status);
    return take_words(room->readings.items, best_before(&grid, edge), 0, length, found);
}

rn_status rn_append_moved(rn_findings *found, const rn_finding *words, size_t count, size_t from, size_t to) {
    for (const rn_finding *word = words; word < words + count; word++)
        RN_TRY(RN_PUSH(found, ((rn_finding){word->entry, word->cost, word->start + to - from, word->end + to - from})));
    return RN_OK;
}

void rn_lattice_free(rn_lattice *room) {
    free(room->readings.items);
    free(room->cells.items);
    memset(room, 0, sizeof *room);
}

void rn_trace_free(rn_trace *trace) {
    rn_letters_free(&trace->skeleton);
    rn_lattice_free(&trace->lattice);
    free(trace->words.items);
    free(trace->checkpoints.items);
    memset(trace, 0, sizeof *trace);
}
