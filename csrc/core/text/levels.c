#include "core/text/levels.h"

enum { MAX_LEVEL = 125, MAX_OPEN_BRACKETS = 63 };

typedef rn_bidi_character character;

static bool opens_isolate(uint8_t class) {
    return class >= RN_BIDI_LRI && class <= RN_BIDI_FSI;
}

static bool is_isolate_end(uint8_t class) {
    return opens_isolate(class) || class == RN_BIDI_PDI;
}

static uint8_t direction_of(unsigned level) {
    return level % 2 ? RN_BIDI_R : RN_BIDI_L;
}

/* BD9, and P2 for each FSI, which becomes an LRI or an RLI at the first strong character that it holds. */
static rn_status match_isolates(character *text, size_t count, rn_sizes *open) {
    for (size_t i = 0; i < count; i++) {
        character *opener = open->length ? &text[open->items[open->length - 1]] : NULL;
        if (opens_isolate(text[i].class)) {
            RN_TRY(RN_PUSH(open, i));
        } else if (opener && text[i].class == RN_BIDI_PDI) {
            opener->partner = i;
            open->length--;
        } else if (opener && opener->class == RN_BIDI_FSI && text[i].class <= RN_BIDI_AL) {
            opener->class = text[i].class == RN_BIDI_L ? RN_BIDI_LRI : RN_BIDI_RLI;
        }
    }
    return RN_OK;
}

typedef struct {
    uint8_t level;
    bool overrides, isolates;
} scope;

typedef struct {
    scope open[MAX_LEVEL + 1];
    size_t depth, excess_embeddings, excess_isolates, isolates;
} scopes;

static void open_scope(scopes *state, uint8_t class) {
    bool against = class == RN_BIDI_RLE || class == RN_BIDI_RLO || class == RN_BIDI_RLI;
    bool overrides = class == RN_BIDI_LRO || class == RN_BIDI_RLO, isolates = opens_isolate(class);
    unsigned level = state->open[state->depth].level + 1u;
    level += level % 2 != against;
    if (level <= MAX_LEVEL && !state->excess_embeddings && !state->excess_isolates) {
        state->open[++state->depth] = (scope){(uint8_t)level, overrides, isolates};
        state->isolates += isolates;
    } else if (isolates) {
        state->excess_isolates++;
    } else if (!state->excess_isolates) {
        state->excess_embeddings++;
    }
}

static void close_embedding(scopes *state) {
    if (state->excess_isolates)
        return;
    if (state->excess_embeddings)
        state->excess_embeddings--;
    else if (state->depth && !state->open[state->depth].isolates)
        state->depth--;
}

static void close_isolate(scopes *state) {
    if (state->excess_isolates) {
        state->excess_isolates--;
    } else if (state->isolates) {
        while (!state->open[state->depth].isolates)
            state->depth--;
        state->depth--;
        state->isolates--;
        state->excess_embeddings = 0;
    }
}

/* X1 to X8. */
static void set_explicit_levels(character *text, size_t count) {
    scopes state = {0};
    for (character *c = text; c < text + count; c++) {
        if (c->class == RN_BIDI_PDF)
            close_embedding(&state);
        else if (c->class == RN_BIDI_PDI)
            close_isolate(&state);
        scope top = state.open[c->class == RN_BIDI_B ? 0 : state.depth];
        c->level = top.level;
        c->resolved = top.overrides ? direction_of(top.level) : c->class;
        if (rn_is_bidi_control(c->class) && c->class != RN_BIDI_PDF && c->class != RN_BIDI_PDI)
            open_scope(&state, c->class);
    }
}

/* An isolating run sequence: characters of one level that are resolved as if they were neighbours. */
typedef struct {
    RN_VECTOR(character *) members;
    uint8_t before, after, direction; /* Each is L or R. */
} sequence;

/* The index of the next character that X9 leaves, or `count`. */
static size_t next_kept(const character *text, size_t count, size_t index) {
    while (++index < count && rn_is_bidi_removed(text[index].class))
        continue;
    return index;
}

/* X10. */
static rn_status gather_sequence(character *text, size_t count, size_t index, uint8_t level_before, sequence *run) {
    uint8_t level = text[index].level, level_after;
    run->members.length = 0;
    for (;;) {
        RN_TRY(RN_PUSH(&run->members, &text[index]));
        text[index].is_visited = true;
        size_t next = next_kept(text, count, index);
        bool is_isolate = opens_isolate(text[index].class);
        level_after = next < count && !is_isolate ? text[next].level : 0;
        if (next < count && text[next].level == level)
            index = next;
        else if (is_isolate && text[index].partner)
            index = text[index].partner;
        else
            break;
    }
    run->direction = direction_of(level);
    run->before = direction_of(level > level_before ? level : level_before);
    run->after = direction_of(level > level_after ? level : level_after);
    return RN_OK;
}

/* W1 to W7. */
static void resolve_weak_classes(const sequence *run) {
    character **c = run->members.items;
    size_t count = run->members.length;
    for (size_t i = 0; i < count; i++)
        if (c[i]->resolved == RN_BIDI_NSM)
            c[i]->resolved = i ? c[i - 1]->resolved : run->before;
    uint8_t strong = run->before;
    for (size_t i = 0; i < count; i++) {
        strong = c[i]->resolved <= RN_BIDI_AL ? c[i]->resolved : strong;
        if (strong == RN_BIDI_AL && (c[i]->resolved == RN_BIDI_EN || c[i]->resolved == RN_BIDI_AL))
            c[i]->resolved = c[i]->resolved == RN_BIDI_EN ? RN_BIDI_AN : RN_BIDI_R;
    }
    for (size_t i = 1; i + 1 < count; i++) {
        uint8_t own = c[i]->resolved, around = c[i - 1]->resolved;
        bool joins =
            around == RN_BIDI_EN ? own == RN_BIDI_ES || own == RN_BIDI_CS : around == RN_BIDI_AN && own == RN_BIDI_CS;
        if (joins && c[i + 1]->resolved == around)
            c[i]->resolved = around;
    }
    for (size_t i = 1; i < count; i++)
        if (c[i]->resolved == RN_BIDI_ET && c[i - 1]->resolved == RN_BIDI_EN)
            c[i]->resolved = RN_BIDI_EN;
    for (size_t i = count - 1; i > 0; i--)
        if (c[i - 1]->resolved == RN_BIDI_ET && c[i]->resolved == RN_BIDI_EN)
            c[i - 1]->resolved = RN_BIDI_EN;
    strong = run->before;
    for (size_t i = 0; i < count; i++) {
        strong = c[i]->resolved <= RN_BIDI_R ? c[i]->resolved : strong;
        if (c[i]->resolved == RN_BIDI_EN && strong == RN_BIDI_L)
            c[i]->resolved = RN_BIDI_L;
    }
}

/* L, R, or ON for a neutral. A number pulls its neighbours as an R does. */
static uint8_t pull_of(const character *c) {
    return c->resolved == RN_BIDI_L ? RN_BIDI_L : c->resolved <= RN_BIDI_AN ? RN_BIDI_R : RN_BIDI_ON;
}

/* BD16. The partners are indices into the sequence. */
static void match_brackets(const sequence *run) {
    character *open[MAX_OPEN_BRACKETS];
    size_t depth = 0;
    for (size_t i = 0; i < run->members.length; i++) {
        character *c = run->members.items[i];
        if (!c->bracket || c->resolved != RN_BIDI_ON)
            continue;
        if (c->bracket % 2) {
            if (depth == MAX_OPEN_BRACKETS)
                return;
            open[depth++] = c;
            continue;
        }
        size_t match = depth;
        while (match > 0 && open[match - 1]->bracket != c->bracket + 1)
            match--;
        if (match > 0) {
            depth = match - 1;
            open[depth]->partner = i;
        }
    }
}

static void resolve_bracket(const sequence *run, size_t index, uint8_t direction) {
    do
        run->members.items[index++]->resolved = direction;
    while (index < run->members.length && run->members.items[index]->class == RN_BIDI_NSM);
}

/* N0. Pairs nest only so deep, which bounds how often a character is looked at. */
static void resolve_brackets(const sequence *run) {
    character **c = run->members.items;
    uint8_t context = run->before;
    match_brackets(run);
    for (size_t i = 0; i < run->members.length; i++) {
        uint8_t inside = RN_BIDI_ON;
        for (size_t j = i + 1; c[i]->bracket && j < c[i]->partner && inside != run->direction; j++)
            inside = pull_of(c[j]) == RN_BIDI_ON ? inside : pull_of(c[j]);
        if (inside != RN_BIDI_ON) {
            resolve_bracket(run, i, inside == context ? inside : run->direction);
            resolve_bracket(run, c[i]->partner, c[i]->resolved);
        }
        context = pull_of(c[i]) == RN_BIDI_ON ? context : pull_of(c[i]);
    }
}

/* N1 and N2. */
static void resolve_neutrals(const sequence *run) {
    character **c = run->members.items;
    uint8_t before = run->before;
    for (size_t start = 0, end = 0; end <= run->members.length; end++) {
        uint8_t after = end < run->members.length ? pull_of(c[end]) : run->after;
        if (after == RN_BIDI_ON)
            continue;
        for (; start < end; start++)
            c[start]->resolved = before == after ? after : run->direction;
        before = after;
        start = end + 1;
    }
}

static rn_status resolve_sequences(character *text, size_t count, sequence *run, rn_cancel *cancel) {
    uint8_t level_before = 0;
    for (size_t i = 0; i < count; i++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, i));
        if (rn_is_bidi_removed(text[i].class))
            continue;
        if (!text[i].is_visited) {
            RN_TRY(gather_sequence(text, count, i, level_before, run));
            resolve_weak_classes(run);
            resolve_brackets(run);
            resolve_neutrals(run);
        }
        level_before = text[i].level;
    }
    return RN_OK;
}

/* I1 and I2. */
static void raise_levels(character *text, size_t count) {
    for (character *c = text; c < text + count; c++) {
        if (c->level % 2)
            c->level += c->resolved != RN_BIDI_R;
        else if (c->resolved == RN_BIDI_R)
            c->level += 1;
        else if (c->resolved == RN_BIDI_EN || c->resolved == RN_BIDI_AN)
            c->level += 2;
    }
}

/* L1: a tab, and the spaces before one or at the end, stay where the paragraph's own direction puts them. */
static void reset_separators(character *text, size_t count) {
    bool is_trailing = true;
    for (size_t i = count; i-- > 0;) {
        uint8_t class = text[i].class;
        bool is_blank = class == RN_BIDI_WS || is_isolate_end(class) || rn_is_bidi_removed(class);
        is_trailing = class == RN_BIDI_S || class == RN_BIDI_B || (is_trailing && is_blank);
        if (is_trailing)
            text[i].level = 0;
    }
}

rn_status rn_resolve_levels(character *paragraph, size_t count, bool resolves_neutrals, rn_cancel *cancel) {
    rn_sizes open = {0};
    sequence run = {0};
    rn_status status = match_isolates(paragraph, count, &open);
    if (status == RN_OK)
        set_explicit_levels(paragraph, count);
    if (status == RN_OK && resolves_neutrals)
        status = resolve_sequences(paragraph, count, &run, cancel);
    free(open.items);
    free(run.members.items);
    RN_TRY(status);
    raise_levels(paragraph, count);
    if (resolves_neutrals)
        reset_separators(paragraph, count);
    for (size_t i = 0; i < count; i++)
        if (rn_is_bidi_removed(paragraph[i].class))
            paragraph[i].level = i ? paragraph[i - 1].level : 0;
    return RN_OK;
}
