/* Preloaded into Python, this fails one chosen allocation of the extension and counts the blocks that it holds.
 * It needs glibc, and a process in which only one thread calls the extension. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);

enum { MOST_BLOCKS = 4096 };

/* Python reads and sets these. The allocation that finds none left fails. */
bool watching;
long allocations_left, held;

static void *blocks[MOST_BLOCKS];

static bool is_extension(void *caller) {
    Dl_info found;
    return watching && dladdr(caller, &found) && strstr(found.dli_fname, "robustnlp/_core.");
}

static void *remember(void *block) {
    if (!block || held == MOST_BLOCKS)
        abort();
    return blocks[held++] = block;
}

static void forget(void *block) {
    for (long i = 0; i < held; i++)
        if (blocks[i] == block)
            blocks[i] = blocks[--held];
}

void *calloc(size_t count, size_t size) {
    if (!is_extension(__builtin_return_address(0)))
        return __libc_calloc(count, size);
    return allocations_left-- == 0 ? NULL : remember(__libc_calloc(count, size));
}

void *realloc(void *block, size_t size) {
    if (!is_extension(__builtin_return_address(0)))
        return __libc_realloc(block, size);
    if (allocations_left-- == 0)
        return NULL;
    forget(block);
    return remember(__libc_realloc(block, size));
}

void free(void *block) {
    forget(block);
    __libc_free(block);
}
