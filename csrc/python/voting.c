#include "python/objects.h"

#include "core/voting/fit_stretches.h"
#include "core/voting/stretches.h"
#include "core/voting/word_typos.h"

typedef struct {
    PyObject ob_base;
    rn_word_votes votes;
} words_object;

typedef struct {
    PyObject ob_base;
    rn_piece_votes votes;
} pieces_object;

/* Writes one text's row of numbers. */
typedef rn_status (*row_writer)(void *context, size_t index, rn_text text, int64_t *row, rn_cancel *cancel);

/* An array with a row for each str of the tuple, filled without the GIL. */
static PyObject *tabulate(PyObject *tuple, size_t columns, row_writer write, void *context) {
    rn_text *texts = rn_borrow_texts(tuple);
    if (!texts)
        return NULL;
    npy_intp shape[] = {PyTuple_Size(tuple), (npy_intp)columns};
    PyObject *table = PyArray_SimpleNew(2, shape, NPY_INT64);
    rn_status status = table ? RN_OK : RN_NO_MEMORY;
    int64_t *rows = table ? PyArray_DATA((PyArrayObject *)table) : NULL;
    rn_released released;
    rn_release_gil(&released);
    for (size_t i = 0; status == RN_OK && i < (size_t)shape[0]; i++) {
        status = i % 16 == 15 ? rn_cancel_check(&released.cancel) : RN_OK;
        if (status == RN_OK)
            status = write(context, i, texts[i], rows + i * columns, &released.cancel);
    }
    rn_acquire_gil(&released);
    free(texts);
    return rn_keep_if_ok(status, table);
}

static PyObject *copy_of(const void *items, size_t count, int type) {
    npy_intp length = (npy_intp)count;
    PyArrayObject *array = (PyArrayObject *)PyArray_SimpleNew(1, &length, type);
    if (array && count)
        memcpy(PyArray_DATA(array), items, count * (size_t)PyArray_ITEMSIZE(array));
    return (PyObject *)array;
}

static PyObject *words_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *character_object, *key_tuple, *row_object, *bias_object;
    if (!PyArg_ParseTuple(arguments, "OO!OO", &character_object, &PyTuple_Type, &key_tuple, &row_object, &bias_object))
        return NULL;
    PyArrayObject *characters = rn_as_vector(character_object, NPY_INT32, -1);
    PyArrayObject *rows = characters ? rn_as_vector(row_object, NPY_INT16, -1) : NULL;
    PyArrayObject *biases = rows ? rn_as_vector(bias_object, NPY_INT64, -1) : NULL;
    rn_text *keys = biases ? rn_borrow_texts(key_tuple) : NULL;
    words_object *self = keys ? (words_object *)PyType_GenericAlloc(type, 0) : NULL;
    rn_status status = RN_NO_MEMORY;
    if (self) {
        size_t count = (size_t)PyTuple_Size(key_tuple), classes = (size_t)PyArray_DIM(biases, 0);
        size_t table_bytes = (size_t)PyArray_DIM(characters, 0) * sizeof(int32_t);
        bool fits = classes <= RN_MAX_VOTED_CLASSES && (size_t)PyArray_DIM(rows, 0) == count * classes &&
                    table_bytes % sizeof(rn_character_run) == 0;
        rn_released released;
        rn_release_gil(&released);
        status = !fits ? RN_BAD_VOTES
                       : rn_word_votes_init(&self->votes, PyArray_DATA(characters),
                                            table_bytes / sizeof(rn_character_run), keys, count, PyArray_DATA(rows),
                                            PyArray_DATA(biases), classes, &released.cancel);
        rn_acquire_gil(&released);
    }
    free(keys);
    Py_XDECREF((PyObject *)characters);
    Py_XDECREF((PyObject *)rows);
    Py_XDECREF((PyObject *)biases);
    return rn_keep_if_ok(status, (PyObject *)self);
}

static void words_dealloc(PyObject *self) {
    rn_word_votes_free(&((words_object *)self)->votes);
    rn_free_object(self);
}

typedef struct {
    const rn_word_votes *votes;
    rn_ballot ballot;
    int of_typos;
} word_work;

static rn_status write_scores(void *context, size_t Py_UNUSED(index), rn_text text, int64_t *row, rn_cancel *cancel) {
    word_work *work = context;
    RN_TRY(rn_count_votes(work->votes, text, &work->ballot, cancel));
    memcpy(row, work->ballot.scores, work->votes->classes * sizeof *row);
    return RN_OK;
}

static rn_status write_radius(void *context, size_t Py_UNUSED(index), rn_text text, int64_t *row, rn_cancel *cancel) {
    word_work *work = context;
    size_t radius;
    RN_TRY(rn_count_votes(work->votes, text, &work->ballot, cancel));
    RN_TRY((work->of_typos ? rn_typo_radius : rn_word_radius)(work->votes, &work->ballot, &radius, cancel));
    row[0] = (int64_t)work->ballot.winner;
    row[1] = (int64_t)radius;
    return RN_OK;
}

static PyObject *words_scores(PyObject *self, PyObject *arguments) {
    PyObject *texts;
    word_work work = {.votes = &((words_object *)self)->votes};
    if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &texts))
        return NULL;
    PyObject *table = tabulate(texts, work.votes->classes, write_scores, &work);
    rn_ballot_free(&work.ballot);
    return table;
}

static PyObject *words_radii(PyObject *self, PyObject *arguments) {
    PyObject *texts;
    word_work work = {.votes = &((words_object *)self)->votes};
    if (!PyArg_ParseTuple(arguments, "O!p", &PyTuple_Type, &texts, &work.of_typos))
        return NULL;
    PyObject *table = tabulate(texts, 2, write_radius, &work);
    rn_ballot_free(&work.ballot);
    return table;
}

typedef enum { KEYS, ROWS, TYPO_LOSSES } ballot_part;

static PyObject *read_text(PyObject *self, PyObject *object, ballot_part part, size_t winner) {
    const rn_word_votes *votes = &((words_object *)self)->votes;
    rn_text text;
    if (!rn_to_text(object, &text))
        return NULL;
    rn_ballot ballot = {0};
    rn_released released;
    rn_release_gil(&released);
    rn_status status = rn_count_votes(votes, text, &ballot, &released.cancel);
    ballot.winner = winner;
    if (status == RN_OK && part == TYPO_LOSSES)
        status = winner < votes->classes ? rn_typo_losses(votes, &ballot, &released.cancel) : RN_BAD_ARGUMENT;
    rn_acquire_gil(&released);
    PyObject *result = status != RN_OK ? rn_raise(status)
                       : part == KEYS  ? rn_from_texts(&ballot.keys)
                       : part == ROWS  ? copy_of(ballot.rows.items, ballot.rows.length, NPY_UINT32)
                                       : copy_of(ballot.work.items, ballot.work.length, NPY_INT32);
    rn_ballot_free(&ballot);
    return result;
}

static PyObject *words_keys(PyObject *self, PyObject *text) {
    return read_text(self, text, KEYS, 0);
}

static PyObject *words_rows(PyObject *self, PyObject *text) {
    return read_text(self, text, ROWS, 0);
}

static PyObject *words_typo_losses(PyObject *self, PyObject *arguments) {
    PyObject *text;
    size_t winner;
    if (!PyArg_ParseTuple(arguments, "OO&", &text, rn_to_size, &winner))
        return NULL;
    return read_text(self, text, TYPO_LOSSES, winner);
}

static PyObject *pieces_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *piece_tuple, *weight_object;
    size_t drift;
    if (!PyArg_ParseTuple(arguments, "O!OO&", &PyTuple_Type, &piece_tuple, &weight_object, rn_to_size, &drift))
        return NULL;
    PyArrayObject *weights = rn_as_vector(weight_object, NPY_INT16, PyTuple_Size(piece_tuple));
    rn_text *pieces = weights ? rn_borrow_texts(piece_tuple) : NULL;
    pieces_object *self = pieces ? (pieces_object *)PyType_GenericAlloc(type, 0) : NULL;
    rn_status status = RN_NO_MEMORY;
    if (self) {
        rn_released released;
        rn_release_gil(&released);
        status = rn_piece_votes_init(&self->votes, pieces, PyArray_DATA(weights), (size_t)PyArray_DIM(weights, 0),
                                     drift, &released.cancel);
        rn_acquire_gil(&released);
    }
    free(pieces);
    Py_XDECREF((PyObject *)weights);
    return rn_keep_if_ok(status, (PyObject *)self);
}

static void pieces_dealloc(PyObject *self) {
    rn_piece_votes_free(&((pieces_object *)self)->votes);
    rn_free_object(self);
}

typedef struct {
    const rn_piece_votes *votes;
    const uint8_t *spoilt;
    size_t written;
    long long least;
} piece_work;

static rn_status write_stretch(void *context, size_t Py_UNUSED(index), rn_text text, int64_t *row, rn_cancel *cancel) {
    piece_work *work = context;
    rn_stretch best;
    RN_TRY(rn_best_stretch(work->votes, text, work->least, &best, cancel));
    row[0] = best.score;
    row[1] = (int64_t)best.start;
    row[2] = (int64_t)best.end;
    return RN_OK;
}

static rn_status write_piece_radius(void *context, size_t index, rn_text text, int64_t *row, rn_cancel *cancel) {
    piece_work *work = context;
    rn_edit_size edit = {work->spoilt[index], work->written};
    int radius;
    RN_TRY(rn_stretch_radius(work->votes, text, edit, work->least, &radius, cancel));
    *row = radius;
    return RN_OK;
}

static PyObject *pieces_stretches(PyObject *self, PyObject *arguments) {
    PyObject *texts;
    piece_work work = {.votes = &((pieces_object *)self)->votes, .least = INT64_MAX};
    if (!PyArg_ParseTuple(arguments, "O!|L", &PyTuple_Type, &texts, &work.least))
        return NULL;
    return tabulate(texts, 3, write_stretch, &work);
}

static PyObject *pieces_radii(PyObject *self, PyObject *arguments) {
    PyObject *texts, *spoilt_object;
    piece_work work = {.votes = &((pieces_object *)self)->votes};
    if (!PyArg_ParseTuple(arguments, "O!OO&L", &PyTuple_Type, &texts, &spoilt_object, rn_to_size, &work.written,
                          &work.least))
        return NULL;
    PyArrayObject *spoilt = rn_as_vector(spoilt_object, NPY_UINT8, PyTuple_Size(texts));
    if (!spoilt)
        return NULL;
    work.spoilt = PyArray_DATA(spoilt);
    PyObject *table = tabulate(texts, 1, write_piece_radius, &work);
    Py_DECREF(spoilt);
    return table;
}

static PyObject *pieces_find(PyObject *self, PyObject *object) {
    rn_text text;
    if (!rn_to_text(object, &text))
        return NULL;
    rn_u32s found = {0};
    rn_released released;
    rn_release_gil(&released);
    rn_status status = rn_find_pieces(&((pieces_object *)self)->votes, text, &found, &released.cancel);
    rn_acquire_gil(&released);
    PyObject *result = status == RN_OK ? copy_of(found.items, found.length, NPY_UINT32) : rn_raise(status);
    free(found.items);
    return result;
}

/* The rows and the votes come as arrays of 32-bit words, in the layout of their structs. */
enum { SHORTER, LENGTHS, LONGEST, FIT_ROWS, FIT_VOTES, FIT_ARRAYS };

static PyObject *fitted(PyArrayObject **arrays, rn_fit_settings settings) {
    size_t count = (size_t)PyArray_DIM(arrays[SHORTER], 0), row_bytes = (size_t)PyArray_NBYTES(arrays[FIT_ROWS]);
    if ((size_t)PyArray_DIM(arrays[LENGTHS], 0) != count || row_bytes % sizeof(rn_fit_row) ||
        (size_t)PyArray_NBYTES(arrays[FIT_VOTES]) != count * sizeof(rn_fit_vote))
        return rn_raise(RN_BAD_ARGUMENT);
    rn_piece_corpus corpus = {PyArray_DATA(arrays[SHORTER]), PyArray_DATA(arrays[LENGTHS]), count,
                              PyArray_DATA(arrays[LONGEST]), (size_t)PyArray_DIM(arrays[LONGEST], 0)};
    PyObject *votes = PyArray_NewCopy(arrays[FIT_VOTES], NPY_CORDER);
    if (!votes)
        return NULL;
    rn_released released;
    rn_release_gil(&released);
    rn_status status = rn_fit_stretches(&corpus, PyArray_DATA(arrays[FIT_ROWS]), row_bytes / sizeof(rn_fit_row),
                                        settings, PyArray_DATA((PyArrayObject *)votes), &released.cancel);
    rn_acquire_gil(&released);
    return rn_keep_if_ok(status, votes);
}

static PyObject *fit_stretches(PyObject *Py_UNUSED(module), PyObject *arguments) {
    static const int types[FIT_ARRAYS] = {NPY_UINT32, NPY_UINT8, NPY_UINT32, NPY_UINT32, NPY_FLOAT32};
    PyObject *objects[FIT_ARRAYS];
    rn_fit_settings settings;
    if (!PyArg_ParseTuple(arguments, "OOOOO(ffff)", &objects[SHORTER], &objects[LENGTHS], &objects[LONGEST],
                          &objects[FIT_ROWS], &objects[FIT_VOTES], &settings.drift, &settings.lowest, &settings.highest,
                          &settings.toll))
        return NULL;
    PyArrayObject *arrays[FIT_ARRAYS];
    size_t made = 0;
    while (made < FIT_ARRAYS && (arrays[made] = rn_as_vector(objects[made], types[made], -1)))
        made++;
    PyObject *votes = made == FIT_ARRAYS ? fitted(arrays, settings) : NULL;
    while (made > 0)
        Py_DECREF(arrays[--made]);
    return votes;
}

int rn_add_voting(PyObject *module) {
    static PyMethodDef word_methods[] = {
        {"scores", words_scores, METH_VARARGS, "A row of scores for each text."},
        {"radii", words_radii, METH_VARARGS, "Each text's winner, and its radius in words or in edits of characters."},
        {"keys", words_keys, METH_O, "The key of each word of a text."},
        {"rows", words_rows, METH_O, "Each word's place in the table, counted from 1, or 0."},
        {"typo_losses", words_typo_losses, METH_VARARGS,
         "What editing each word, or joining it, costs a class's margins."},
        {0}};
    static PyMethodDef piece_methods[] = {
        {"stretches", pieces_stretches, METH_VARARGS, "The score, start and end of each skeleton's best stretch."},
        {"radii", pieces_radii, METH_VARARGS, "How many edits leave each skeleton at least this score, or -1."},
        {"find", pieces_find, METH_O, "For each letter of a skeleton, the pieces that end there."},
        {0}};
    static PyMethodDef functions[] = {
        {"fit_stretches", fit_stretches, METH_VARARGS, "The votes after a step of gradient descent on each row."}, {0}};
    static PyType_Slot word_slots[] = {
        {Py_tp_new, words_new}, {Py_tp_dealloc, words_dealloc}, {Py_tp_methods, word_methods}, {0}};
    static PyType_Slot piece_slots[] = {
        {Py_tp_new, pieces_new}, {Py_tp_dealloc, pieces_dealloc}, {Py_tp_methods, piece_methods}, {0}};
    static PyType_Spec specs[] = {
        {"robustnlp._core.WordVotes", sizeof(words_object), 0, Py_TPFLAGS_DEFAULT, word_slots},
        {"robustnlp._core.PieceVotes", sizeof(pieces_object), 0, Py_TPFLAGS_DEFAULT, piece_slots},
    };
    for (size_t i = 0; i < 2; i++) {
        PyTypeObject *type = rn_add_type(module, &specs[i]);
        if (!type)
            return -1;
        Py_DECREF(type);
    }
    if (PyModule_AddFunctions(module, functions) < 0 ||
        PyModule_AddIntConstant(module, "MAX_WORD_EDITS", RN_MAX_WORD_EDITS) < 0 ||
        PyModule_AddIntConstant(module, "MAX_VOTED_CLASSES", RN_MAX_VOTED_CLASSES) < 0)
        return -1;
    return PyModule_AddIntConstant(module, "LONGEST_PIECE", RN_LONGEST_PIECE);
}
