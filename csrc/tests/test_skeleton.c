/* The skeleton and the word finder, on random texts and with random damage to their tables. */
#include "core/base/random.h"
#include "tests/small_finder.h"

static void check_encoding(const small_finder *loaded, const char *text, const char *expected) {
    rn_texts out = {0};
    OK(rn_finder_encode_all(&loaded->finder, (rn_text[]){text_of(text)}, 1, NULL, 2, &out, NULL));
    CHECK(rn_text_equal(rn_texts_get(&out, 0), text_of(expected)));
    rn_texts_free(&out);
}

static void check_examples(void) {
    finder_file file = sound_finder_file();
    small_finder loaded;
    OK(load_finder(&loaded, &file));
    check_encoding(&loaded, "A 7uuu.b4", "a tuba");
    check_encoding(&loaded,
                   "a \xE2\x80\xAE"
                   "abut",
                   "a tuba");
    check_encoding(&loaded, "u\u200B\u0308\uFB06", "übt");
    check_encoding(&loaded, "?!", "");
    free_finder(&loaded);
}

int main(void) {
    check_examples();
    size_t refused = 0;
    for (uint64_t seed = 0; seed < 600; seed++) {
        uint8_t bytes[300];
        size_t length = rn_mix(seed) % sizeof bytes;
        for (size_t i = 0; i < length; i++)
            bytes[i] = (uint8_t)rn_mix(seed * sizeof bytes + i + 1);
        finder_file file = sound_finder_file();
        if (seed % 2)
            ((uint8_t *)&file)[rn_mix(~seed) % sizeof file] = (uint8_t)seed;
        small_finder loaded;
        rn_bytes text = {0};
        append_spelt_out(bytes, length, &text);
        file.settings.window = seed % 3 ? file.settings.window : 200;
        if (load_finder(&loaded, &file) == RN_OK) {
            check_finder(&loaded, rn_view(&text));
            if (length < 80)
                check_reach(&loaded, rn_view(&text), seed % 5 ? 1 : 2);
        } else {
            refused++;
        }
        free(text.items);
        free_finder(&loaded);
    }
    CHECK(refused > 0 && refused < 300);
    return 0;
}
