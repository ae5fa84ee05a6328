#include "core/reach/choices.h"

rn_status rn_choices_start(rn_choices *choices, size_t budget) {
    rn_option *options = choices->options.items;
    size_t count = choices->options.length, slot_count = 0, most = 0;
    for (size_t i = count, next_slot = count, most_later = 0; i-- > 0;) {
        if (i + 1 == count || options[i].slot != options[i + 1].slot) {
            next_slot = i + 1;
            most_later = most;
            slot_count++;
        }
        if (most_later + options[i].cost > most)
            most = most_later + options[i].cost;
        options[i].next_slot = next_slot;
        options[i].most = most;
    }
    choices->budget = budget < most ? budget : most;
    choices->taken.length = choices->cost = choices->spent = 0;
    choices->started = false;
    return RN_RESERVE(&choices->taken, slot_count);
}

/* A depth-first search for the choices that cost exactly `cost`, which goes up by one when there are no more. */
bool rn_choices_next(rn_choices *choices) {
    if (!choices->started)
        return choices->started = true;
    const rn_option *options = choices->options.items;
    rn_sizes *taken = &choices->taken;
    for (;;) {
        size_t next = 0;
        if (taken->length > 0) {
            size_t dropped = taken->items[--taken->length];
            choices->spent -= options[dropped].cost;
            next = dropped + 1;
        } else if (choices->cost < choices->budget) {
            choices->cost++;
        } else {
            return false;
        }
        while (next < choices->options.length && choices->spent + options[next].most >= choices->cost) {
            if (choices->spent + options[next].cost > choices->cost) {
                next++;
                continue;
            }
            taken->items[taken->length++] = next;
            choices->spent += options[next].cost;
            if (choices->spent == choices->cost)
                return true;
            next = options[next].next_slot;
        }
    }
}

void rn_choices_free(rn_choices *choices) {
    free(choices->options.items);
    free(choices->taken.items);
    *choices = (rn_choices){0};
}
