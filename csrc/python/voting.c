#include "python/objects.h"

#include "core/voting/pieces.h"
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

static PyObject *read_text(PyObject *self, PyObject *object, ballot_part part) {
    const rn_word_votes *votes = &((words_object *)self)->votes;
    rn_text text;
    if (!rn_to_text(object, &text))
        return NULL;
    rn_ballot ballot = {0};
    rn_released released;
    rn_release_gil(&released);
    rn_status status = rn_count_votes(votes, text, &ballot, &released.cancel);
    if (status == RN_OK && part == TYPO_LOSSES)
        status = rn_typo_losses(votes, &ballot, &released.cancel);
    rn_acquire_gil(&released);
    PyObject *result = status != RN_OK ? rn_raise(status)
                       : part == KEYS  ? rn_from_texts(&ballot.keys)
                       : part == ROWS  ? copy_of(ballot.rows.items, ballot.rows.length, NPY_UINT32)
                                       : copy_of(ballot.work.items, ballot.work.length, NPY_INT32);
    rn_ballot_free(&ballot);
    return result;
}

static PyObject *words_keys(PyObject *self, PyObject *text) {
    return read_text(self, text, KEYS);
}

static PyObject *words_rows(PyObject *self, PyObject *text) {
    return read_text(self, text, ROWS);
}

static PyObject *words_typo_losses(PyObject *self, PyObject *text) {
    return read_text(self, text, TYPO_LOSSES);
}

static PyObject *pieces_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *piece_tuple, *weight_object;
    if (!PyArg_ParseTuple(arguments, "O!O", &PyTuple_Type, &piece_tuple, &weight_object))
        return NULL;
    PyArrayObject *weights = rn_as_vector(weight_object, NPY_UINT16, PyTuple_Size(piece_tuple));
    rn_text *pieces = weights ? rn_borrow_texts(piece_tuple) : NULL;
    pieces_object *self = pieces ? (pieces_object *)PyType_GenericAlloc(type, 0) : NULL;
    rn_status status = RN_NO_MEMORY;
    if (self) {
        rn_released released;
        rn_release_gil(&released);
        status = rn_piece_votes_init(&self->votes, pieces, PyArray_DATA(weights), (size_t)PyArray_DIM(weights, 0),
                                     &released.cancel);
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
    rn_piece_grid grid;
    const uint8_t *widths;
    long long least;
} piece_work;

static rn_status write_total(void *context, size_t Py_UNUSED(index), rn_text text, int64_t *row, rn_cancel *cancel) {
    piece_work *work = context;
    return rn_count_pieces(work->votes, text, &work->grid, row, cancel);
}

static rn_status write_piece_radius(void *context, size_t index, rn_text text, int64_t *row, rn_cancel *cancel) {
    piece_work *work = context;
    int64_t total;
    size_t radius;
    RN_TRY(rn_count_pieces(work->votes, text, &work->grid, &total, cancel));
    *row = -1;
    if (total < work->least)
        return RN_OK;
    int64_t slack = work->least < 0 ? total : total - work->least;
    RN_TRY(rn_piece_radius(&work->grid, work->widths[index], slack, &radius, cancel));
    *row = (int64_t)radius;
    return RN_OK;
}

static PyObject *pieces_totals(PyObject *self, PyObject *arguments) {
    PyObject *texts;
    piece_work work = {.votes = &((pieces_object *)self)->votes};
    if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &texts))
        return NULL;
    PyObject *table = tabulate(texts, 1, write_total, &work);
    free(work.grid.items);
    return table;
}

static PyObject *pieces_radii(PyObject *self, PyObject *arguments) {
    PyObject *texts, *width_object;
    piece_work work = {.votes = &((pieces_object *)self)->votes};
    if (!PyArg_ParseTuple(arguments, "O!OL", &PyTuple_Type, &texts, &width_object, &work.least))
        return NULL;
    PyArrayObject *widths = rn_as_vector(width_object, NPY_UINT8, PyTuple_Size(texts));
    if (!widths)
        return NULL;
    work.widths = PyArray_DATA(widths);
    PyObject *table = tabulate(texts, 1, write_piece_radius, &work);
    free(work.grid.items);
    Py_DECREF(widths);
    return table;
}

static PyObject *pieces_grid(PyObject *self, PyObject *object) {
    rn_text text;
    if (!rn_to_text(object, &text))
        return NULL;
    rn_piece_grid grid = {0};
    int64_t total;
    rn_released released;
    rn_release_gil(&released);
    rn_status status = rn_count_pieces(&((pieces_object *)self)->votes, text, &grid, &total, &released.cancel);
    rn_acquire_gil(&released);
    PyObject *result = status == RN_OK ? copy_of(grid.items, grid.length, NPY_UINT16) : rn_raise(status);
    free(grid.items);
    return result;
}

int rn_add_voting(PyObject *module) {
    static PyMethodDef word_methods[] = {
        {"scores", words_scores, METH_VARARGS, "A row of scores for each text."},
        {"radii", words_radii, METH_VARARGS, "Each text's winner, and its radius in words or in edits of characters."},
        {"keys", words_keys, METH_O, "The key of each word of a text."},
        {"rows", words_rows, METH_O, "Each word's place in the table, counted from 1, or 0."},
        {"typo_losses", words_typo_losses, METH_O, "What one edit of each word, or joining it, costs each margin."},
        {0}};
    static PyMethodDef piece_methods[] = {
        {"totals", pieces_totals, METH_VARARGS, "The sum of each skeleton's votes."},
        {"radii", pieces_radii, METH_VARARGS, "How many edits leave each skeleton at least this sum, or -1."},
        {"grid", pieces_grid, METH_O, "For each letter of a skeleton, the votes of the pieces that start there."},
        {0}};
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
    if (PyModule_AddIntConstant(module, "MAX_WORD_EDITS", RN_MAX_WORD_EDITS) < 0 ||
        PyModule_AddIntConstant(module, "MAX_VOTED_CLASSES", RN_MAX_VOTED_CLASSES) < 0)
        return -1;
    return PyModule_AddIntConstant(module, "LONGEST_PIECE", RN_LONGEST_PIECE);
}
