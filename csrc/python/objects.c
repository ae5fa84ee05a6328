#include "python/objects.h"

PyTypeObject *rn_add_type(PyObject *module, PyType_Spec *spec) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    if (type && PyModule_AddType(module, type) < 0)
        Py_CLEAR(type);
    return type;
}

void rn_free_object(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

int rn_to_text(PyObject *object, void *text) {
    Py_ssize_t length;
    const char *bytes = PyUnicode_AsUTF8AndSize(object, &length);
    if (bytes)
        *(rn_text *)text = (rn_text){bytes, (size_t)length};
    return bytes != NULL;
}

int rn_to_size(PyObject *object, void *size) {
    size_t value = *(size_t *)size = PyLong_AsSize_t(object);
    return value != (size_t)-1 || !PyErr_Occurred();
}

/* Puts the texts into the list's empty places from `first` on. Slicing one str is quicker than decoding many, and in
 * ASCII the offsets of bytes are those of characters. */
static int fill_list(PyObject *list, size_t first, const rn_texts *texts) {
    PyObject *whole = rn_from_text(rn_view(&texts->bytes));
    if (!whole)
        return -1;
    bool is_ascii = (size_t)PyUnicode_GetLength(whole) == texts->bytes.length;
    size_t done = 0, count = rn_texts_count(texts);
    for (Py_ssize_t start = 0; done < count; done++) {
        Py_ssize_t end = (Py_ssize_t)texts->ends.items[done];
        PyObject *item = is_ascii ? PyUnicode_Substring(whole, start, end) : rn_from_text(rn_texts_get(texts, done));
        if (!item || PyList_SetItem(list, (Py_ssize_t)(first + done), item) < 0 ||
            (done % 4096 == 4095 && PyErr_CheckSignals() < 0))
            break;
        start = end;
    }
    Py_DECREF(whole);
    return done == count ? 0 : -1;
}

PyObject *rn_from_texts(const rn_texts *texts) {
    PyObject *list = PyList_New((Py_ssize_t)rn_texts_count(texts));
    if (list && fill_list(list, 0, texts) < 0)
        Py_CLEAR(list);
    return list;
}

rn_text *rn_borrow_texts(PyObject *tuple) {
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0)
        return NULL;
    rn_text *texts = rn_allocate((size_t)count, sizeof *texts);
    if (!texts)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; texts && i < count; i++) {
        if (!rn_to_text(PyTuple_GetItem(tuple, i), &texts[i])) {
            free(texts);
            return NULL;
        }
    }
    return texts;
}

PyArrayObject *rn_as_vector(PyObject *object, int type, npy_intp count) {
    PyArrayObject *array = (PyArrayObject *)PyArray_FROMANY(object, type, 1, 1, NPY_ARRAY_IN_ARRAY);
    if (array && count >= 0 && PyArray_DIM(array, 0) != count) {
        PyErr_SetString(PyExc_ValueError, "there must be one number for each word");
        Py_CLEAR(array);
    }
    return array;
}

PyObject *rn_convert_texts(PyObject *tuple, rn_converter convert, void *context) {
    /* Enough to make the GIL's release free, and little enough for the buffer to stay in the cache. */
    enum { BATCH_BYTES = 1 << 17, BATCH_TEXTS = 1 << 14 };
    rn_text *texts = rn_borrow_texts(tuple);
    if (!texts)
        return NULL;
    size_t count = (size_t)PyTuple_Size(tuple);
    PyObject *results = PyList_New((Py_ssize_t)count);
    rn_texts batch = {0};
    for (size_t next = 0; results && next < count;) {
        size_t first = next;
        rn_status status = RN_OK;
        rn_released released;
        rn_texts_clear(&batch);
        rn_release_gil(&released);
        for (; status == RN_OK && next < count && next - first < BATCH_TEXTS && batch.bytes.length < BATCH_BYTES;
             next++) {
            status = convert(context, next, texts[next], &batch.bytes, &released.cancel);
            if (status == RN_OK)
                status = rn_texts_finish(&batch);
        }
        rn_acquire_gil(&released);
        if (status != RN_OK || fill_list(results, first, &batch) < 0 || PyErr_CheckSignals() < 0) {
            Py_DECREF(results);
            results = rn_raise(status);
        }
    }
    rn_texts_free(&batch);
    free(texts);
    return results;
}

int rn_list_take(PyObject *list, PyObject *item) {
    if (!item)
        return -1;
    int result = PyList_Append(list, item);
    Py_DECREF(item);
    return result < 0 ? result : PyErr_CheckSignals();
}
