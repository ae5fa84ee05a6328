#include "python/objects.h"

#include "core/decoding/skeleton_reach.h"

typedef struct {
    PyObject ob_base;
    PyObject *fold; /* Keeps alive what the skeleton borrows. */
    rn_skeleton skeleton;
} skeleton_object;

typedef struct {
    PyObject ob_base;
    PyObject *skeleton; /* Keeps alive what the finder borrows. */
    rn_finder finder;
} finder_object;

static PyTypeObject *skeleton_type;

/* How many rows of `row_size` bytes the array holds. Sets *is_ragged if some bytes are left over. */
static size_t count_rows(PyArrayObject *array, size_t item_size, size_t row_size, bool *is_ragged) {
    size_t bytes = (size_t)PyArray_DIM(array, 0) * item_size;
    *is_ragged = *is_ragged || bytes % row_size;
    return bytes / row_size;
}

static PyObject *skeleton_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *fold, *member_object, *range_object;
    rn_text names;
    int right_to_left;
    if (!PyArg_ParseTuple(arguments, "O!OO&pO", rn_fold_type, &fold, &member_object, rn_to_text, &names, &right_to_left,
                          &range_object))
        return NULL;
    PyArrayObject *members = rn_as_vector(member_object, NPY_UINT32, -1);
    PyArrayObject *ranges = members ? rn_as_vector(range_object, NPY_UINT32, -1) : NULL;
    skeleton_object *self = ranges ? (skeleton_object *)PyType_GenericAlloc(type, 0) : NULL;
    rn_status status = RN_NO_MEMORY;
    if (self) {
        self->fold = Py_NewRef(fold);
        bool is_ragged = false;
        size_t count = count_rows(members, sizeof(uint32_t), sizeof(rn_class_member), &is_ragged);
        size_t range_count = count_rows(ranges, sizeof(uint32_t), sizeof(rn_direction_range), &is_ragged);
        status = is_ragged ? RN_BAD_CHARACTER_TABLE
                           : rn_skeleton_init(&self->skeleton, &((rn_fold_object *)fold)->fold, PyArray_DATA(members),
                                              count, names, PyArray_DATA(ranges), range_count, right_to_left);
    }
    Py_XDECREF((PyObject *)members);
    Py_XDECREF((PyObject *)ranges);
    return rn_keep_if_ok(status, (PyObject *)self);
}

static void skeleton_dealloc(PyObject *self) {
    rn_skeleton_free(&((skeleton_object *)self)->skeleton);
    Py_XDECREF(((skeleton_object *)self)->fold);
    rn_free_object(self);
}

typedef struct {
    const rn_skeleton *skeleton;
    rn_letters letters;
} skeleton_work;

static rn_status skeleton_of(void *context, size_t Py_UNUSED(index), rn_text text, rn_bytes *out, rn_cancel *cancel) {
    skeleton_work *work = context;
    RN_TRY(rn_skeleton_letters(work->skeleton, text, &work->letters, cancel));
    return rn_skeleton_write(work->skeleton, &work->letters, out);
}

static rn_status shown_order_of(void *context, size_t Py_UNUSED(index), rn_text text, rn_bytes *out,
                                rn_cancel *cancel) {
    const rn_skeleton *skeleton = ((skeleton_work *)context)->skeleton;
    return rn_shown_order(skeleton->fold, &skeleton->directions, text, out, cancel);
}

static PyObject *convert(PyObject *self, PyObject *arguments, rn_converter converter) {
    PyObject *texts;
    if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &texts))
        return NULL;
    skeleton_work work = {.skeleton = &((skeleton_object *)self)->skeleton};
    PyObject *results = rn_convert_texts(texts, converter, &work);
    rn_letters_free(&work.letters);
    return results;
}

static PyObject *apply(PyObject *self, PyObject *arguments) {
    return convert(self, arguments, skeleton_of);
}

static PyObject *shown(PyObject *self, PyObject *arguments) {
    return convert(self, arguments, shown_order_of);
}

enum { SETTINGS, WORDS, PAIRS, AFFINITIES, LETTER_COSTS, LETTER_SPELLINGS, DIGITS, ARRAYS };

static rn_status start_finder(finder_object *self, PyArrayObject **arrays, rn_finder_tables *tables) {
    bool is_ragged = false;
    tables->words = PyArray_DATA(arrays[WORDS]);
    tables->word_count = count_rows(arrays[WORDS], sizeof(int16_t), sizeof(rn_found_word), &is_ragged);
    tables->pairs = PyArray_DATA(arrays[PAIRS]);
    tables->pair_count = count_rows(arrays[PAIRS], sizeof(uint32_t), sizeof(rn_word_pair), &is_ragged);
    tables->affinities = PyArray_DATA(arrays[AFFINITIES]);
    tables->affinity_count = (size_t)PyArray_DIM(arrays[AFFINITIES], 0);
    tables->letter_costs = PyArray_DATA(arrays[LETTER_COSTS]);
    tables->letter_spellings = PyArray_DATA(arrays[LETTER_SPELLINGS]);
    tables->context_count = (size_t)PyArray_DIM(arrays[LETTER_COSTS], 0);
    tables->digits = PyArray_DATA(arrays[DIGITS]);
    tables->digit_bytes = (size_t)PyArray_DIM(arrays[DIGITS], 0);
    if (count_rows(arrays[SETTINGS], sizeof(int16_t), sizeof tables->settings, &is_ragged) != 1 || is_ragged ||
        (size_t)PyArray_DIM(arrays[LETTER_SPELLINGS], 0) != tables->context_count)
        return RN_BAD_FINDER;
    memcpy(&tables->settings, PyArray_DATA(arrays[SETTINGS]), sizeof tables->settings);
    rn_released released;
    rn_release_gil(&released);
    rn_status status =
        rn_finder_init(&self->finder, &((skeleton_object *)self->skeleton)->skeleton, tables, &released.cancel);
    rn_acquire_gil(&released);
    return status;
}

static PyObject *finder_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    static const int types[ARRAYS] = {NPY_INT16, NPY_INT16, NPY_UINT32, NPY_INT8, NPY_UINT8, NPY_UINT16, NPY_UINT8};
    PyObject *skeleton, *objects[ARRAYS];
    rn_finder_tables tables = {0};
    if (!PyArg_ParseTuple(arguments, "O!O&O&OOOOOOO", skeleton_type, &skeleton, rn_to_text, &tables.spellings,
                          rn_to_text, &tables.fragments, &objects[SETTINGS], &objects[WORDS], &objects[PAIRS],
                          &objects[AFFINITIES], &objects[LETTER_COSTS], &objects[LETTER_SPELLINGS], &objects[DIGITS]))
        return NULL;
    PyArrayObject *arrays[ARRAYS];
    size_t made = 0;
    while (made < ARRAYS && (arrays[made] = rn_as_vector(objects[made], types[made], -1)))
        made++;
    finder_object *self = made == ARRAYS ? (finder_object *)PyType_GenericAlloc(type, 0) : NULL;
    rn_status status = RN_NO_MEMORY;
    if (self) {
        self->skeleton = Py_NewRef(skeleton);
        status = start_finder(self, arrays, &tables);
    }
    while (made > 0)
        Py_DECREF(arrays[--made]);
    return rn_keep_if_ok(status, (PyObject *)self);
}

static void finder_dealloc(PyObject *self) {
    rn_finder_free(&((finder_object *)self)->finder);
    Py_XDECREF(((finder_object *)self)->skeleton);
    rn_free_object(self);
}

static unsigned thread_count(size_t wanted) {
    return wanted < RN_MAX_THREADS ? (unsigned)wanted : RN_MAX_THREADS;
}

static PyObject *encode(PyObject *self, PyObject *arguments) {
    PyObject *tuple;
    size_t threads;
    if (!PyArg_ParseTuple(arguments, "O!O&", &PyTuple_Type, &tuple, rn_to_size, &threads))
        return NULL;
    size_t count = (size_t)PyTuple_Size(tuple);
    rn_text *texts = rn_borrow_texts(tuple);
    if (!texts)
        return NULL;
    rn_texts encodings = {0};
    rn_released released;
    rn_release_gil(&released);
    rn_status status = rn_finder_encode_all(&((finder_object *)self)->finder, texts, count, NULL, thread_count(threads),
                                            &encodings, &released.cancel);
    rn_acquire_gil(&released);
    PyObject *results = status == RN_OK ? rn_from_texts(&encodings) : rn_raise(status);
    rn_texts_free(&encodings);
    free(texts);
    return results;
}

static PyObject *describe(const rn_finder *finder, const rn_word_search *search) {
    PyObject *words = PyList_New(0);
    rn_bytes written = {0};
    for (size_t i = 0; words && i < search->found.length; i++) {
        rn_finding found = search->found.items[i];
        written.length = 0;
        rn_status status = rn_write_word(finder, search, found, &written);
        PyObject *word = status != RN_OK
                             ? rn_raise(status)
                             : Py_BuildValue("Nnnn", rn_from_text(rn_view(&written)), (Py_ssize_t)found.entry->word,
                                             (Py_ssize_t)found.start, (Py_ssize_t)found.end);
        if (rn_list_take(words, word) < 0)
            Py_CLEAR(words);
    }
    free(written.items);
    return words;
}

static PyObject *find(PyObject *self, PyObject *arguments) {
    const rn_finder *finder = &((finder_object *)self)->finder;
    rn_text text;
    if (!PyArg_ParseTuple(arguments, "O&", rn_to_text, &text))
        return NULL;
    rn_word_search search = {0};
    rn_released released;
    rn_release_gil(&released);
    rn_status status = rn_find_words(finder, text, &search, &released.cancel);
    rn_acquire_gil(&released);
    PyObject *words = status == RN_OK ? describe(finder, &search) : rn_raise(status);
    rn_word_search_free(&search);
    return words;
}

static PyObject *describe_members(const rn_skeleton_members *members) {
    PyObject *listed = PyList_New(0);
    for (size_t i = 0; listed && i < members->costs.length; i++) {
        rn_text encoding = rn_texts_get(&members->encodings.list, i), spelling = rn_texts_get(&members->spellings, i);
        if (rn_list_take(listed, Py_BuildValue("y#y#n", encoding.bytes, (Py_ssize_t)encoding.length, spelling.bytes,
                                               (Py_ssize_t)spelling.length, (Py_ssize_t)members->costs.items[i])) < 0)
            Py_CLEAR(listed);
    }
    return listed
               ? Py_BuildValue("NnO", listed, (Py_ssize_t)members->missing_from, members->is_full ? Py_True : Py_False)
               : NULL;
}

static PyObject *edit_reach(PyObject *self, PyObject *arguments) {
    PyObject *parts;
    rn_skeleton_query query = {0};
    size_t threads;
    if (!PyArg_ParseTuple(arguments, "O!O&O&O&O&O&", &PyTuple_Type, &parts, rn_to_text, &query.alphabet, rn_to_size,
                          &query.edits, rn_to_size, &query.most_members, rn_to_size, &query.most_texts, rn_to_size,
                          &threads) ||
        !PyArg_ParseTuple(parts, "O&|O&", rn_to_text, &query.parts[0], rn_to_text, &query.parts[1]))
        return NULL;
    if (query.edits > RN_MOST_SKELETON_EDITS)
        return PyErr_Format(PyExc_ValueError, "the most edits is %d", RN_MOST_SKELETON_EDITS);
    query.part_count = (size_t)PyTuple_Size(parts);
    query.threads = thread_count(threads);
    rn_skeleton_members members = {0};
    rn_released released;
    rn_release_gil(&released);
    rn_status status = rn_skeleton_edit_reach(&((finder_object *)self)->finder, &query, &members, &released.cancel);
    rn_acquire_gil(&released);
    PyObject *result = status == RN_OK ? describe_members(&members) : rn_raise(status);
    rn_skeleton_members_free(&members);
    return result;
}

int rn_add_skeleton(PyObject *module) {
    static PyMethodDef skeleton_methods[] = {
        {"apply", apply, METH_VARARGS, "The skeleton of each text."},
        {"shown", shown, METH_VARARGS, "Each text in the order in which it is shown, without direction controls."},
        {0}};
    static PyType_Slot skeleton_slots[] = {
        {Py_tp_new, skeleton_new}, {Py_tp_dealloc, skeleton_dealloc}, {Py_tp_methods, skeleton_methods}, {0}};
    static PyType_Spec skeleton_spec = {"robustnlp._core.Skeleton", sizeof(skeleton_object), 0,
                                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, skeleton_slots};
    static PyMethodDef finder_methods[] = {
        {"encode", encode, METH_VARARGS, "The encoding of each text, on at most so many threads."},
        {"edit_reach", edit_reach, METH_VARARGS,
         "The encoding, spelling and cost of each member; the cost from which some are missing; and whether there was "
         "no room."},
        {"find", find, METH_VARARGS, "Each word as it is written, its number, and its start and end in the skeleton."},
        {0}};
    static PyType_Slot finder_slots[] = {
        {Py_tp_new, finder_new}, {Py_tp_dealloc, finder_dealloc}, {Py_tp_methods, finder_methods}, {0}};
    static PyType_Spec finder_spec = {"robustnlp._core.Finder", sizeof(finder_object), 0,
                                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, finder_slots};
    if (PyModule_AddIntConstant(module, "MAX_CLASSES", RN_MAX_CLASSES) < 0 ||
        PyModule_AddIntConstant(module, "MAX_KEY", RN_MAX_KEY) < 0 ||
        PyModule_AddIntConstant(module, "MAX_NAMESAKES", RN_MAX_NAMESAKES) < 0)
        return -1;
    return (skeleton_type = rn_add_type(module, &skeleton_spec)) && rn_add_type(module, &finder_spec) ? 0 : -1;
}
