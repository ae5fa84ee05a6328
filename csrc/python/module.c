#define RN_IMPORTS_NUMPY
#include "python/binding.h"

static const char *describe(rn_status status) {
    switch (status) {
    case RN_TOO_LARGE:
        return "the input is past a size limit";
    case RN_BAD_CHARACTER_TABLE:
        return "the character table is malformed";
    case RN_BAD_ALPHABET:
        return "an alphabet holds up to 256 characters";
    case RN_BAD_UTF8:
        return "the text is not valid UTF-8";
    case RN_EMPTY_LEXICON:
        return "the lexicon is empty";
    case RN_NOT_ONE_WORD:
        return "a lexicon entry is not exactly one word under this split";
    case RN_WORD_TOO_LONG:
        return "a lexicon word is too long";
    case RN_REPEATED_WORD:
        return "the lexicon holds a word twice";
    case RN_BAD_WEIGHT:
        return "a weight is not a finite number above zero";
    case RN_BAD_RANKING:
        return "the lexicon is not in lower case and in order of rank";
    case RN_BAD_CLUSTERS:
        return "a cluster is not headed by its best-ranked word";
    case RN_BAD_BIGRAMS:
        return "the decoder's counts are malformed";
    case RN_BAD_FINDER:
        return "the word finder's tables are malformed";
    case RN_TOO_MANY_ANAGRAMS:
        return "more than 1,000 words of the lexicon are permutations of each other: leave some out";
    case RN_BAD_VOTES:
        return "the table of votes is malformed";
    default:
        return "an argument is out of range";
    }
}

PyObject *rn_raise(rn_status status) {
    if (PyErr_Occurred())
        return NULL;
    if (status == RN_NO_MEMORY)
        return PyErr_NoMemory();
    PyErr_SetString(PyExc_ValueError, describe(status));
    return NULL;
}

static bool signal_handler_raised(void *context) {
    rn_released *released = context;
    PyEval_RestoreThread(released->thread);
    bool raised = PyErr_CheckSignals() < 0;
    released->thread = PyEval_SaveThread();
    return raised;
}

void rn_release_gil(rn_released *released) {
    rn_cancel_init(&released->cancel, signal_handler_raised, released);
    released->thread = PyEval_SaveThread();
}

void rn_acquire_gil(rn_released *released) {
    PyEval_RestoreThread(released->thread);
}

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "robustnlp._core",
    .m_doc = "The C core. Private: its names change without notice.",
    .m_size = -1,
};

PyMODINIT_FUNC PyInit__core(void) {
    import_array();
    PyObject *module = PyModule_Create(&definition);
    if (!module)
        return NULL;
    int (*const bindings[])(PyObject *) = {
        rn_add_text,     rn_add_surfaces, rn_add_lexicon,  rn_add_reach,  rn_add_edit_reach,
        rn_add_decoding, rn_add_skeleton, rn_add_training, rn_add_voting,
    };
    for (size_t i = 0; i * sizeof *bindings != sizeof bindings; i++) {
        if (bindings[i](module) < 0) {
            Py_DECREF(module);
            return NULL;
        }
    }
    return module;
}
