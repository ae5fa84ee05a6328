#include "python/objects.h"

#include "core/lexicon/ranking.h"

PyTypeObject *rn_surface_type;

static const rn_surface *surface_of(PyObject *self) {
    return &((rn_surface_object *)self)->surface;
}

static PyObject *surface_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    int kind, split;
    unsigned options;
    rn_text alphabet;
    PyObject *table;
    if (!PyArg_ParseTuple(arguments, "iiIO&O", &kind, &split, &options, rn_to_text, &alphabet, &table))
        return NULL;
    PyArrayObject *numbers = rn_as_vector(table, NPY_INT32, -1);
    if (!numbers)
        return NULL;
    size_t byte_count = (size_t)PyArray_DIM(numbers, 0) * sizeof(int32_t);
    rn_surface_object *self = (rn_surface_object *)PyType_GenericAlloc(type, 0);
    rn_status status = !self ? RN_NO_MEMORY
                       : byte_count % sizeof(rn_character_run)
                           ? RN_BAD_CHARACTER_TABLE
                           : rn_surface_init(&self->surface, (rn_surface_kind)kind, (rn_split)split, options, alphabet,
                                             PyArray_DATA(numbers), byte_count / sizeof(rn_character_run));
    Py_DECREF(numbers);
    return rn_keep_if_ok(status, (PyObject *)self);
}

static void surface_dealloc(PyObject *self) {
    rn_surface_free(&((rn_surface_object *)self)->surface);
    rn_free_object(self);
}

static PyObject *spans(PyObject *self, PyObject *argument) {
    rn_text text;
    PyObject *list = rn_to_text(argument, &text) ? PyList_New(0) : NULL;
    if (!list)
        return NULL;
    rn_splitter splitter = rn_surface_split(surface_of(self), text);
    size_t position = 0;
    Py_ssize_t points_read = 0;
    for (rn_span word; rn_next_word(&splitter, &word);) {
        for (; position < word.start; points_read++)
            rn_utf8_read(text, &position);
        Py_ssize_t start = points_read;
        for (; position < word.end; points_read++)
            rn_utf8_read(text, &position);
        if (rn_list_take(list, Py_BuildValue("nn", start, points_read)) < 0) {
            Py_DECREF(list);
            return NULL;
        }
    }
    return list;
}

static rn_status list_lexicon_words(const rn_surface *surface, rn_text text, rn_texts *words, rn_cancel *cancel) {
    rn_splitter splitter = rn_surface_split(surface, text);
    rn_span word;
    for (size_t step = 0; rn_next_word(&splitter, &word); step++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, step));
        uint32_t points[RN_MAX_WORD_LENGTH];
        size_t length =
            rn_lower_word(&surface->characters, rn_slice(text, word.start, word.end), points, RN_MAX_WORD_LENGTH);
        if (length <= RN_MAX_WORD_LENGTH) {
            RN_TRY(rn_append_points(&words->bytes, points, length));
            RN_TRY(rn_texts_finish(words));
        }
    }
    return RN_OK;
}

static PyObject *list_or_raise(rn_status status, rn_texts *texts) {
    PyObject *list = status == RN_OK ? rn_from_texts(texts) : rn_raise(status);
    rn_texts_free(texts);
    return list;
}

static PyObject *lexicon_words(PyObject *self, PyObject *argument) {
    rn_text text;
    if (!rn_to_text(argument, &text))
        return NULL;
    rn_texts words = {0};
    rn_released released;
    rn_release_gil(&released);
    rn_status status = list_lexicon_words(surface_of(self), text, &words, &released.cancel);
    rn_acquire_gil(&released);
    return list_or_raise(status, &words);
}

static rn_status list_spellings(const rn_surface *surface, rn_text word, size_t max_bytes, rn_u32s *points,
                                rn_texts *out, rn_cancel *cancel) {
    /* Room for an ordinary word's spellings, as growing the arrays would take as long as filling them. */
    RN_TRY(RN_RESERVE(&out->bytes, 8192));
    RN_TRY(RN_RESERVE(&out->ends, 768));
    RN_TRY(rn_decode(word, points));
    RN_TRY(rn_texts_add(out, word));
    return surface->rules->typos(surface, rn_word_of(points), max_bytes, out, cancel);
}

static PyObject *spellings(PyObject *self, PyObject *arguments) {
    rn_text word;
    size_t max_bytes;
    if (!PyArg_ParseTuple(arguments, "O&O&", rn_to_text, &word, rn_to_size, &max_bytes))
        return NULL;
    const rn_surface *surface = surface_of(self);
    if (!rn_is_one_word(&surface->characters, surface->split, word))
        Py_RETURN_NONE;
    rn_u32s points = {0};
    rn_texts found = {0};
    rn_released released;
    rn_release_gil(&released);
    rn_status status = list_spellings(surface, word, max_bytes, &points, &found, &released.cancel);
    rn_acquire_gil(&released);
    free(points.items);
    if (status != RN_TOO_LARGE)
        return list_or_raise(status, &found);
    rn_texts_free(&found);
    Py_RETURN_NONE;
}

static PyObject *factors(PyObject *self, PyObject *argument) {
    rn_text text;
    if (!rn_to_text(argument, &text))
        return NULL;
    rn_u64s found = {0};
    rn_released released;
    rn_release_gil(&released);
    rn_status status = rn_surface_count(surface_of(self), text, &found, &released.cancel);
    rn_acquire_gil(&released);
    PyObject *list = status == RN_OK ? PyList_New(0) : rn_raise(status);
    for (size_t i = 0; list && i < found.length; i++)
        if (rn_list_take(list, PyLong_FromUnsignedLongLong(found.items[i])) < 0)
            Py_CLEAR(list);
    free(found.items);
    return list;
}

typedef struct {
    const rn_surface *surface;
    unsigned long long seed;
} sampling;

static rn_status sample_one(void *context, size_t index, rn_text text, rn_bytes *out, rn_cancel *cancel) {
    const sampling *job = context;
    rn_random random = rn_random_stream(job->seed, index);
    return rn_surface_sample(job->surface, text, &random, out, cancel);
}

static PyObject *sample(PyObject *self, PyObject *arguments) {
    PyObject *texts;
    sampling job = {.surface = surface_of(self)};
    if (!PyArg_ParseTuple(arguments, "O!K", &PyTuple_Type, &texts, &job.seed))
        return NULL;
    return rn_convert_texts(texts, sample_one, &job);
}

static PyObject *ranking_or_raise(rn_status status, const rn_ranking *ranking) {
    if (status != RN_OK && ranking->culprit != SIZE_MAX)
        return PyLong_FromSize_t(ranking->culprit);
    if (status != RN_OK)
        return rn_raise(status);
    return Py_BuildValue("y#y#", ranking->text.items, (Py_ssize_t)ranking->text.length, ranking->weights.items,
                         (Py_ssize_t)(ranking->weights.length * sizeof(double)));
}

static PyObject *rank(PyObject *self, PyObject *arguments) {
    PyObject *words, *weight_object;
    size_t size;
    if (!PyArg_ParseTuple(arguments, "O!OO&", &PyTuple_Type, &words, &weight_object, rn_to_size, &size))
        return NULL;
    Py_ssize_t count = PyTuple_Size(words);
    PyArrayObject *weights = rn_as_vector(weight_object, NPY_FLOAT64, count);
    rn_text *texts = weights ? rn_borrow_texts(words) : NULL;
    PyObject *result = NULL;
    if (texts) {
        rn_ranking ranking;
        rn_released released;
        rn_release_gil(&released);
        rn_status status =
            rn_rank(&ranking, surface_of(self), texts, PyArray_DATA(weights), (size_t)count, size, &released.cancel);
        rn_acquire_gil(&released);
        result = ranking_or_raise(status, &ranking);
        rn_ranking_free(&ranking);
    }
    free(texts);
    Py_XDECREF((PyObject *)weights);
    return result;
}

static PyMethodDef methods[] = {
    {"spans", spans, METH_O, "The start and end of each word, in code points."},
    {"lexicon_words", lexicon_words, METH_O, "The lower-cased words of a text, but for those too long for a lexicon."},
    {"spellings", spellings, METH_VARARGS, "B(word), the word first; None if it is not one word or needs more bytes."},
    {"factors", factors, METH_O, "Numbers whose product is |B(text)|."},
    {"sample", sample, METH_VARARGS, "A uniform draw from B(text) for each text."},
    {"rank", rank, METH_VARARGS, "A lexicon's words and weights as bytes, or the index of an entry that is unfit."},
    {0},
};

int rn_add_surfaces(PyObject *module) {
    static PyType_Slot slots[] = {
        {Py_tp_new, surface_new}, {Py_tp_dealloc, surface_dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"robustnlp._core.Surface", sizeof(rn_surface_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots};
    static const struct {
        const char *name;
        long value;
    } constants[] = {{"ED1", RN_ED1},
                     {"PERMUTATION", RN_PERMUTATION},
                     {"WIDE_ED1", RN_WIDE_ED1},
                     {"VERBATIM", RN_VERBATIM},
                     {"EDIT_FIRST", RN_EDIT_FIRST},
                     {"EDIT_LAST", RN_EDIT_LAST},
                     {"KEYBOARD", RN_KEYBOARD},
                     {"MAX_ALPHABET", RN_MAX_ALPHABET},
                     {"SPLIT_WHITESPACE", RN_SPLIT_WHITESPACE},
                     {"SPLIT_WORDS", RN_SPLIT_WORDS},
                     {"SPLIT_WORDS_OUTSIDE_LINKS", RN_SPLIT_WORDS_OUTSIDE_LINKS},
                     {"MAX_WORD_LENGTH", RN_MAX_WORD_LENGTH},
                     {"MAX_WORDS", RN_MAX_WORDS}};
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value) < 0)
            return -1;
    return (rn_surface_type = rn_add_type(module, &spec)) ? 0 : -1;
}
