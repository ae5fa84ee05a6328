/* Fails each allocation, each look for Ctrl-C and each start of a thread in turn, through a build, a load and every
 * query. The linker sends those calls here, and the sanitizers see whatever is leaked or freed twice. */
#include "tests/small_finder.h"
#include "tests/workload.h"

typedef enum { ALLOCATION, CANCEL_CHECK, THREAD_START, CALL_KINDS } call_kind;

static call_kind failing;
static atomic_long calls_left;

static bool fails(call_kind kind) {
    return kind == failing && atomic_fetch_sub(&calls_left, 1) == 0;
}

void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
rn_status __real_rn_cancel_check(rn_cancel *cancel);
bool __real_rn_thread_start(rn_thread *thread, void (*run)(void *), void *argument);

void *__wrap_calloc(size_t count, size_t size) {
    return fails(ALLOCATION) ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size) {
    return fails(ALLOCATION) ? NULL : __real_realloc(block, size);
}

rn_status __wrap_rn_cancel_check(rn_cancel *cancel) {
    return fails(CANCEL_CHECK) ? RN_INTERRUPTED : __real_rn_cancel_check(cancel);
}

bool __wrap_rn_thread_start(rn_thread *thread, void (*run)(void *), void *argument) {
    return !fails(THREAD_START) && __real_rn_thread_start(thread, run, argument);
}

static rn_status find_words(unsigned threads, rn_bytes *answers) {
    static char long_text[1 << 14]; /* A thread's share by itself. */
    memset(long_text, 'a', sizeof long_text);
    rn_text texts[] = {{long_text, sizeof long_text},
                       text_of("a \xE2\x80\xAE"
                               "abut u\u0308 tbua at but a tuba 47 abut at")};
    finder_file file = sound_finder_file();
    small_finder loaded;
    rn_texts encodings = {0};
    rn_status status = load_finder(&loaded, &file);
    if (status == RN_OK)
        status = rn_finder_encode_all(&loaded.finder, texts, COUNT(texts), NULL, threads, &encodings, NULL);
    if (status == RN_OK)
        status = rn_append(answers, rn_view(&encodings.bytes));
    rn_texts_free(&encodings);
    free_finder(&loaded);
    return status;
}

static rn_status build_load_and_ask(uint8_t surface_number, uint8_t flags, unsigned threads, rn_bytes *answers) {
    rn_texts sections = {0};
    rn_status status = build_sections(&sections, surface_number, flags, threads, NULL);
    if (status == RN_OK) {
        world loaded;
        status = load_world(&loaded, &sections, NULL);
        if (status == RN_OK)
            status = run_workload(&loaded, threads, answers, NULL);
        free_world(&loaded);
    }
    rn_texts_free(&sections);
    return status == RN_OK && surface_number == 0 ? find_words(threads, answers) : status;
}

/* Returns the number of calls that were failed. */
static long fail_each(call_kind kind, uint8_t surface_number, uint8_t flags) {
    /* The caller does the work of a thread that does not start. */
    const rn_status outcomes[] = {[ALLOCATION] = RN_NO_MEMORY, [CANCEL_CHECK] = RN_INTERRUPTED, [THREAD_START] = RN_OK};
    rn_bytes expected = {0};
    failing = CALL_KINDS;
    OK(build_load_and_ask(surface_number, flags, 1, &expected));
    failing = kind;
    long call = 0;
    for (bool failed = true; failed; call += failed) {
        rn_bytes answers = {0};
        calls_left = call;
        rn_status status = build_load_and_ask(surface_number, flags, kind == THREAD_START ? 3 : 1, &answers);
        failed = calls_left < 0;
        CHECK(status == (failed ? outcomes[kind] : RN_OK));
        CHECK(status != RN_OK || rn_text_equal(rn_view(&answers), rn_view(&expected)));
        free(answers.items);
    }
    free(expected.items);
    return call;
}

int main(void) {
    const char *const names[] = {"allocations", "looks for Ctrl-C", "starts of threads"};
    const uint8_t flags[] = {
        [RN_ED1] = KEEPS_CASE, [RN_PERMUTATION] = 0, [RN_WIDE_ED1] = FOLDS | REDUCES, [RN_VERBATIM] = FOLDS};
    for (call_kind kind = 0; kind < CALL_KINDS; kind++) {
        long count = 0;
        for (uint8_t surface = 0; surface < RN_SURFACE_COUNT; surface++)
            count += fail_each(kind, surface, flags[surface]);
        CHECK(count > 0);
        printf("  failed %ld %s in turn\n", count, names[kind]);
    }
    return 0;
}
