/* How every core function reports failure. The binding turns a status into an exception in one place. */
#ifndef RN_STATUS_H
#define RN_STATUS_H

typedef enum {
    RN_OK = 0,
    RN_NO_MEMORY,
    RN_INTERRUPTED,
    RN_CALLBACK_FAILED, /* The caller's own function failed, and the caller knows why. */
    RN_BAD_ARGUMENT,
    RN_TOO_LARGE,
    RN_BAD_CHARACTER_TABLE,
    RN_BAD_ALPHABET,
    RN_BAD_UTF8,
    RN_EMPTY_LEXICON,
    RN_NOT_ONE_WORD,
    RN_WORD_TOO_LONG,
    RN_REPEATED_WORD,
    RN_BAD_WEIGHT,
    RN_BAD_RANKING,
    RN_BAD_CLUSTERS,
    RN_BAD_BIGRAMS,
    RN_BAD_FINDER,
    RN_TOO_MANY_ANAGRAMS,
    RN_BAD_VOTES,
} rn_status;

#define RN_TRY(call)                                                                                                   \
    do {                                                                                                               \
        rn_status rn_try_status = (call);                                                                              \
        if (rn_try_status != RN_OK)                                                                                    \
            return rn_try_status;                                                                                      \
    } while (0)

#endif
