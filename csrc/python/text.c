#include "python/objects.h"

PyTypeObject *rn_fold_type, *rn_orthography_type;

static PyObject *fold_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *entry_object, *pair_object;
    rn_text alphabet;
    if (!PyArg_ParseTuple(arguments, "OOO&", &entry_object, &pair_object, rn_to_text, &alphabet))
        return NULL;
    PyArrayObject *entries = rn_as_vector(entry_object, NPY_UINT32, -1);
    PyArrayObject *pairs = entries ? rn_as_vector(pair_object, NPY_UINT32, -1) : NULL;
    rn_fold_object *self = pairs ? (rn_fold_object *)PyType_GenericAlloc(type, 0) : NULL;
    rn_status status = RN_NO_MEMORY;
    if (self) {
        size_t entry_bytes = (size_t)PyArray_DIM(entries, 0) * sizeof(uint32_t);
        size_t pair_bytes = (size_t)PyArray_DIM(pairs, 0) * sizeof(uint32_t);
        status = entry_bytes % sizeof(rn_fold_entry) || pair_bytes % sizeof(rn_fold_pair)
                     ? RN_BAD_CHARACTER_TABLE
                     : rn_fold_init(&self->fold, PyArray_DATA(entries), entry_bytes / sizeof(rn_fold_entry),
                                    PyArray_DATA(pairs), pair_bytes / sizeof(rn_fold_pair), alphabet);
    }
    Py_XDECREF((PyObject *)entries);
    Py_XDECREF((PyObject *)pairs);
    return rn_keep_if_ok(status, (PyObject *)self);
}

static void fold_dealloc(PyObject *self) {
    rn_fold_free(&((rn_fold_object *)self)->fold);
    rn_free_object(self);
}

static rn_status fold_one(void *fold, size_t Py_UNUSED(index), rn_text text, rn_bytes *out, rn_cancel *cancel) {
    return rn_fold_text(fold, text, out, cancel);
}

static PyObject *apply(PyObject *self, PyObject *arguments) {
    PyObject *texts;
    if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &texts))
        return NULL;
    return rn_convert_texts(texts, fold_one, &((rn_fold_object *)self)->fold);
}

static PyObject *orthography_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *surface, *forms;
    rn_text elided, vowels;
    int dotless_i, joins_elided, typos_first;
    if (!PyArg_ParseTuple(arguments, "O!O!O&O&ppp", rn_surface_type, &surface, rn_fold_type, &forms, rn_to_text,
                          &elided, rn_to_text, &vowels, &dotless_i, &joins_elided, &typos_first))
        return NULL;
    rn_orthography_object *self = (rn_orthography_object *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->surface = Py_NewRef(surface);
    self->forms = Py_NewRef(forms);
    return rn_keep_if_ok(rn_orthography_init(&self->orthography, &((rn_fold_object *)forms)->fold, elided, vowels,
                                             dotless_i, joins_elided, typos_first),
                         (PyObject *)self);
}

static void orthography_dealloc(PyObject *self) {
    rn_orthography_free(&((rn_orthography_object *)self)->orthography);
    Py_XDECREF(((rn_orthography_object *)self)->surface);
    Py_XDECREF(((rn_orthography_object *)self)->forms);
    rn_free_object(self);
}

static rn_status normalise_one(void *context, size_t Py_UNUSED(index), rn_text word, rn_bytes *out,
                               rn_cancel *Py_UNUSED(cancel)) {
    const rn_orthography_object *self = context;
    const rn_characters *characters = &((rn_surface_object *)self->surface)->surface.characters;
    uint32_t points[RN_MAX_WORD_LENGTH];
    size_t length = rn_normal_word(&self->orthography, characters, word, points, RN_MAX_WORD_LENGTH);
    return length > RN_MAX_WORD_LENGTH ? rn_append(out, word) : rn_append_points(out, points, length);
}

static PyObject *normalise(PyObject *self, PyObject *arguments) {
    PyObject *words;
    if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &words))
        return NULL;
    return rn_convert_texts(words, normalise_one, self);
}

static PyTypeObject *add_orthography(PyObject *module) {
    static PyMethodDef methods[] = {
        {"normalise", normalise, METH_VARARGS, "Each word's normal form, or the word if that is too long to list."},
        {0}};
    static PyType_Slot slots[] = {
        {Py_tp_new, orthography_new}, {Py_tp_dealloc, orthography_dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"robustnlp._core.Orthography", sizeof(rn_orthography_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots};
    return rn_add_type(module, &spec);
}

int rn_add_text(PyObject *module) {
    static PyMethodDef methods[] = {{"apply", apply, METH_VARARGS, "The fold of each text."}, {0}};
    static PyType_Slot slots[] = {{Py_tp_new, fold_new}, {Py_tp_dealloc, fold_dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"robustnlp._core.Fold", sizeof(rn_fold_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots};
    return (rn_fold_type = rn_add_type(module, &spec)) && (rn_orthography_type = add_orthography(module)) ? 0 : -1;
}
