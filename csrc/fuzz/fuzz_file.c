/* The sections of an encoder's file, as they reach the core from behind a right checksum. Whatever loads is then used.
 * An input is the sections, a text and the attacker's surface, each after its length in two bytes. */
#include "tests/check.h"
#include "tests/invariants.h"

enum { TEXT = SECTION_COUNT, ATTACK, PART_COUNT, LENGTH_BYTES = 2, LONGEST_PART = 1024 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static bool unpack(const uint8_t *data, size_t size, rn_texts *parts) {
    for (size_t position = 0; rn_texts_count(parts) < PART_COUNT;) {
        if (size - position < LENGTH_BYTES)
            return false;
        size_t length = data[position] | (size_t)data[position + 1] << 8;
        position += LENGTH_BYTES;
        if (length > size - position)
            return false;
        OK(rn_texts_add(parts, (rn_text){(const char *)data + position, length}));
        position += length;
    }
    return true;
}

static void pack(rn_text part, rn_bytes *out) {
    const uint8_t length[LENGTH_BYTES] = {(uint8_t)part.length, (uint8_t)(part.length >> 8)};
    OK(rn_append(out, (rn_text){(const char *)length, LENGTH_BYTES}));
    OK(rn_append(out, part));
}

/* Damages one part and mends the lengths. Now and then it starts from a sound file, so no seeds are needed. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    rn_random random = rn_random_stream(seed, 0);
    rn_texts parts = {0};
    rn_bytes packed = {0};
    if (rn_random_below(&random, 256) == 0 || !unpack(data, size, &parts)) {
        rn_texts_clear(&parts);
        OK(build_sections(&parts, (uint8_t)rn_random_next(&random), (uint8_t)rn_random_next(&random), 1, NULL));
        OK(rn_texts_add(&parts, text_of("Aba béb’a, a\u0301B")));
        OK(rn_texts_add(&parts, rn_slice(text_of("\1"), 0, rn_random_below(&random, 2))));
    }
    for (size_t index = 0, damaged = rn_random_below(&random, PART_COUNT); index < PART_COUNT; index++) {
        rn_text part = rn_texts_get(&parts, index);
        uint8_t copy[LONGEST_PART];
        if (index == damaged && part.length <= LONGEST_PART) {
            memcpy(copy, part.bytes, part.length);
            /* Arrays must agree in length to get far, so most damage may not lengthen one. */
            size_t room = part.length > 0 && rn_random_below(&random, 4) > 0 ? part.length : LONGEST_PART;
            part = (rn_text){(const char *)copy, LLVMFuzzerMutate(copy, part.length, room)};
        }
        pack(part, &packed);
    }
    if (packed.length <= max_size)
        memcpy(data, packed.items, size = packed.length);
    rn_texts_free(&parts);
    free(packed.items);
    return size;
}

/* With no surface named, the attacker has the file's own, character table and all. */
static void use(const world *loaded, rn_text given, rn_text attack) {
    rn_random random = rn_random_stream(given.length, 0);
    rn_surface other;
    OK(numbered_surface(&other, attack.length ? (uint8_t)attack.bytes[0] : 0));
    bool is_own = attack.length == 0 && loaded->surface.alphabet_size > 0;
    rn_text text = exact_copy(rn_utf8_valid(given) ? given : text_of(""));
    check_text(loaded, is_own ? &loaded->surface : &other, text, &random);
    check_encoding(&loaded->encoder, rn_view(&loaded->lexicon.text));
    check_decoding(&loaded->model, rn_view(&loaded->lexicon.text), text);
    free((void *)text.bytes);
    rn_surface_free(&other);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rn_texts parts = {0};
    if (unpack(data, size, &parts)) {
        world loaded;
        rn_status status = load_world(&loaded, &parts, NULL);
        CHECK(status != RN_NO_MEMORY);
        if (status == RN_OK)
            use(&loaded, rn_texts_get(&parts, TEXT), rn_texts_get(&parts, ATTACK));
        free_world(&loaded);
    }
    rn_texts_free(&parts);
    return 0;
}
