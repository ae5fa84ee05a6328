#include "core/decoding/finder.h"

#include "core/lexicon/lexicon.h"

enum { LEAST_WINDOW = 16, MOST_PAIRS = 1 << 28 };

/* Keys for a trie, each with the word that it leads to. */
typedef struct {
    rn_texts keys;
    rn_u32s words;
} keyed_words;

static rn_status split_lines(rn_text text, rn_texts *lines) {
    if (!rn_utf8_valid(text))
        return RN_BAD_UTF8;
    size_t start = 0;
    for (size_t end = 0; end < text.length; end++) {
        if (text.bytes[end] != '\n')
            continue;
        if (end - start > RN_MAX_WORD_LENGTH * RN_UTF8_MAX)
            return RN_WORD_TOO_LONG;
        RN_TRY(rn_texts_add(lines, rn_slice(text, start, end)));
        start = end + 1;
    }
    return start == text.length ? RN_OK : RN_BAD_FINDER;
}

static bool settings_are_valid(rn_finder_settings settings) {
    return settings.window >= LEAST_WINDOW && settings.window <= RN_MAX_WINDOW && settings.beam >= 0 &&
           settings.missing >= 0 && settings.extra >= 0 && settings.wrong >= 0 && settings.swapped >= 0;
}

static bool tables_are_valid(const rn_finder *finder, const rn_finder_tables *tables) {
    size_t count = tables->word_count, side = finder->side;
    if (!settings_are_valid(tables->settings) || count < RN_FIRST_LISTED || count > RN_MAX_WORDS ||
        count != rn_texts_count(&finder->spellings) || tables->pair_count > MOST_PAIRS ||
        tables->context_count != side * side * side || tables->digit_bytes != 2 * side ||
        tables->affinity_count != RN_KINDS * RN_KINDS)
        return false;
    for (size_t i = 0; i < count; i++)
        if (tables->words[i].cost < 0 || tables->words[i].backoff < 0 ||
            (uint16_t)tables->words[i].enters_as >= RN_KINDS || (uint16_t)tables->words[i].leaves_as >= RN_KINDS ||
            (rn_texts_get(&finder->spellings, i).length == 0) != (i < RN_FIRST_LISTED))
            return false;
    for (size_t i = 0; i < tables->pair_count; i++) {
        const rn_word_pair *pair = &tables->pairs[i];
        if (pair->first >= count || pair->second >= count || pair->cost > INT16_MAX ||
            (i > 0 && rn_pair_key(pair[-1].first, pair[-1].second) >= rn_pair_key(pair->first, pair->second)))
            return false;
    }
    for (size_t i = 0; i < tables->context_count; i++)
        if (tables->letter_spellings[i] >= rn_texts_count(&finder->fragments))
            return false;
    for (size_t i = 0; i < tables->digit_bytes; i += 2)
        if (tables->digits[i] && (tables->digits[i] < '0' || tables->digits[i] > '9'))
            return false;
    return true;
}

static void *copy_of(const void *items, size_t count, size_t item_size) {
    void *copy = rn_allocate(count, item_size);
    return copy ? memcpy(copy, items, count * item_size) : NULL;
}

static void describe_words(const rn_finder_tables *tables, rn_candidate *by_word) {
    int8_t least[RN_KINDS] = {0};
    for (size_t i = 0; i < tables->affinity_count; i++)
        if (tables->affinities[i] < least[i % RN_KINDS])
            least[i % RN_KINDS] = tables->affinities[i];
    for (uint32_t i = 0; i < tables->word_count; i++) {
        rn_found_word word = tables->words[i];
        by_word[i] = (rn_candidate){.word = i,
                                    .cost = word.cost,
                                    .backoff = word.backoff,
                                    .enters_as = (uint8_t)word.enters_as,
                                    .leaves_as = (uint8_t)word.leaves_as,
                                    .least = (int16_t)(word.cost + least[word.enters_as])};
    }
}

static rn_status index_pairs(rn_finder *finder, const rn_finder_tables *tables, rn_candidate *by_word,
                             rn_cancel *cancel) {
    size_t slot_count = 2;
    while (slot_count < 2 * tables->pair_count)
        slot_count *= 2;
    finder->pair_mask = slot_count - 1;
    if (!(finder->pair_slots = rn_allocate(slot_count, sizeof *finder->pair_slots)) ||
        !(finder->pair_hints = rn_allocate(slot_count / 2, 1)))
        return RN_NO_MEMORY;
    for (size_t i = 0; i < tables->pair_count; i++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, i));
        rn_word_pair pair = tables->pairs[i];
        uint64_t key = rn_pair_key(pair.first, pair.second);
        *rn_pair_slot(finder, key) = key << 16 | pair.cost;
        finder->pair_hints[rn_pair_hint(finder, key) / 8] |= (uint8_t)(1 << rn_pair_hint(finder, key) % 8);
        rn_candidate *second = &by_word[pair.second];
        second->firsts |= rn_first_bit(pair.first);
        if ((int16_t)pair.cost < second->least)
            second->least = (int16_t)pair.cost;
    }
    return RN_OK;
}

static rn_status add_key(keyed_words *list, rn_text key, uint32_t word) {
    RN_TRY(rn_texts_add(&list->keys, key));
    return RN_PUSH(&list->words, word);
}

/* A repairable word is listed as it is, and again with a wildcard for each letter but the first. */
static rn_status list_word(const rn_finder *finder, uint32_t word, rn_letters *room, keyed_words *exact,
                           keyed_words *repairs) {
    RN_TRY(rn_skeleton_letters(finder->skeleton, rn_texts_get(&finder->spellings, word), room, NULL));
    uint8_t *letters = room->letters.items;
    rn_text key = {(const char *)letters, room->letters.length};
    if (key.length == 0 || key.length > RN_MAX_KEY)
        return RN_BAD_FINDER;
    RN_TRY(add_key(exact, key, word));
    if (!(finder->words[word].flags & RN_REPAIRABLE))
        return RN_OK;
    RN_TRY(add_key(repairs, key, word));
    for (size_t i = 1; i < key.length; i++) {
        uint8_t letter = letters[i];
        letters[i] = RN_WILDCARD;
        RN_TRY(add_key(repairs, key, word));
        letters[i] = letter;
    }
    return RN_OK;
}

static rn_status index_keys(const keyed_words *list, const rn_candidate *by_word, rn_trie *trie,
                            rn_candidate **candidates, rn_cancel *cancel) {
    RN_TRY(rn_trie_init(trie, &list->keys, cancel));
    if (!(*candidates = rn_allocate(list->words.length, sizeof **candidates)))
        return RN_NO_MEMORY;
    for (size_t i = 0; i < list->words.length; i++)
        (*candidates)[i] = by_word[list->words.items[trie->order[i]]];
    return RN_OK;
}

static rn_status index_words(rn_finder *finder, const rn_candidate *by_word, rn_cancel *cancel) {
    keyed_words exact = {0}, repairs = {0};
    rn_letters room = {0};
    rn_status status = RN_OK;
    for (uint32_t word = RN_FIRST_LISTED; status == RN_OK && word < rn_texts_count(&finder->spellings); word++)
        if ((status = rn_cancel_check_sometimes(cancel, word)) == RN_OK)
            status = list_word(finder, word, &room, &exact, &repairs);
    if (status == RN_OK)
        status = index_keys(&exact, by_word, &finder->trie, &finder->candidates, cancel);
    if (status == RN_OK)
        status = index_keys(&repairs, by_word, &finder->repair_trie, &finder->repair_candidates, cancel);
    rn_letters_free(&room);
    rn_texts_free(&exact.keys);
    rn_texts_free(&repairs.keys);
    free(exact.words.items);
    free(repairs.words.items);
    return status;
}

rn_status rn_finder_init(rn_finder *finder, const rn_skeleton *skeleton, const rn_finder_tables *tables,
                         rn_cancel *cancel) {
    *finder = (rn_finder){.skeleton = skeleton, .settings = tables->settings, .side = skeleton->names.length + 1};
    RN_TRY(split_lines(tables->spellings, &finder->spellings));
    RN_TRY(split_lines(tables->fragments, &finder->fragments));
    if (!tables_are_valid(finder, tables))
        return RN_BAD_FINDER;
    memcpy(finder->digits, tables->digits, tables->digit_bytes);
    finder->words = copy_of(tables->words, tables->word_count, sizeof *tables->words);
    finder->letter_costs = copy_of(tables->letter_costs, tables->context_count, sizeof *tables->letter_costs);
    finder->letter_spellings = copy_of(tables->letter_spellings, tables->context_count, sizeof(uint16_t));
    finder->affinities = copy_of(tables->affinities, tables->affinity_count, sizeof *tables->affinities);
    rn_candidate *by_word = rn_allocate(tables->word_count, sizeof *by_word);
    rn_status status =
        by_word && finder->words && finder->affinities && finder->letter_costs && finder->letter_spellings
            ? RN_OK
            : RN_NO_MEMORY;
    if (status == RN_OK) {
        describe_words(tables, by_word);
        status = index_pairs(finder, tables, by_word, cancel);
    }
    if (status == RN_OK) {
        memcpy(finder->unspelt, by_word, sizeof finder->unspelt);
        status = index_words(finder, by_word, cancel);
    }
    free(by_word);
    return status;
}

void rn_finder_free(rn_finder *finder) {
    rn_texts_free(&finder->spellings);
    rn_texts_free(&finder->fragments);
    rn_trie_free(&finder->trie);
    rn_trie_free(&finder->repair_trie);
    free(finder->words);
    free(finder->affinities);
    free(finder->candidates);
    free(finder->repair_candidates);
    free(finder->pair_slots);
    free(finder->pair_hints);
    free(finder->letter_costs);
    free(finder->letter_spellings);
    memset(finder, 0, sizeof *finder);
}
