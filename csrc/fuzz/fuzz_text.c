/* Any text, under any pairing of an encoder and an attack: splitting, folding, typos, reach and decoding.
 * An input is the encoder's surface and flags, the attacker's surface, and then the text. */
#include "tests/check.h"
#include "tests/invariants.h"

enum { SETTING_BYTES = 3, SURFACES = RN_SURFACE_COUNT * RN_SPLIT_COUNT * 8 };

static const world *world_for(uint8_t surface_number, uint8_t flags) {
    static world *made[SURFACES][FLAG_COMBINATIONS];
    world **found = &made[surface_number % SURFACES][flags % FLAG_COMBINATIONS];
    if (!*found) {
        rn_texts sections = {0};
        CHECK(*found = malloc(sizeof **found));
        OK(build_sections(&sections, surface_number, flags, 1, NULL));
        OK(load_world(*found, &sections, NULL));
        rn_texts_free(&sections);
    }
    return *found;
}

/* The core is only ever given UTF-8. Any other byte stands for a character that random bytes would seldom spell. */
static void append_repaired(rn_text bytes, rn_bytes *out) {
    static const char *const rare[] = {"é",      "É",  "’",  "\u0301", "\u00A0", "\u2003",
                                       "\u212A", "語", "😀", "://",    "www.",   "aba"};
    for (size_t position = 0; position < bytes.length;) {
        size_t width = 1, most = bytes.length - position < RN_UTF8_MAX ? bytes.length - position : RN_UTF8_MAX;
        while (width <= most && !rn_utf8_valid(rn_slice(bytes, position, position + width)))
            width++;
        OK(rn_append(out, width <= most ? rn_slice(bytes, position, position + width)
                                        : text_of(rare[(uint8_t)bytes.bytes[position] % COUNT(rare)])));
        position += width <= most ? width : 1;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < SETTING_BYTES)
        return -1;
    rn_bytes repaired = {0};
    append_repaired((rn_text){(const char *)data + SETTING_BYTES, size - SETTING_BYTES}, &repaired);
    rn_text text = exact_copy(rn_view(&repaired));
    rn_random random = rn_random_stream(size, data[2]);
    rn_surface attacked;
    OK(numbered_surface(&attacked, data[2]));
    check_text(world_for(data[0], data[1]), &attacked, text, &random);
    rn_surface_free(&attacked);
    free((void *)text.bytes);
    free(repaired.items);
    return 0;
}
