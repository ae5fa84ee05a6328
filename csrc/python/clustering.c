#include "python/objects.h"

#include "core/clustering/cluster.h"
#include "core/clustering/survey.h"

static PyObject *one_number_per_word(const rn_lexicon *lexicon) {
    npy_intp count = lexicon->count;
    return PyArray_SimpleNew(1, &count, NPY_UINT32);
}

PyObject *rn_lexicon_cluster(PyObject *self, PyObject *arguments) {
    const rn_lexicon *lexicon = &((rn_lexicon_object *)self)->lexicon;
    double gamma;
    PyObject *kept_object, *row_object, *value_object, *start_object, *sharer_object;
    unsigned threads;
    if (!PyArg_ParseTuple(arguments, "dOOOOOI", &gamma, &kept_object, &row_object, &value_object, &start_object,
                          &sharer_object, &threads))
        return NULL;
    PyArrayObject *kept = rn_as_vector(kept_object, NPY_BOOL, lexicon->count);
    PyArrayObject *rows = kept ? rn_as_vector(row_object, NPY_UINT32, lexicon->count) : NULL;
    PyArrayObject *values =
        rows ? (PyArrayObject *)PyArray_FROMANY(value_object, NPY_FLOAT32, 2, 2, NPY_ARRAY_IN_ARRAY) : NULL;
    PyArrayObject *starts = values ? rn_as_vector(start_object, NPY_UINTP, -1) : NULL;
    PyArrayObject *sharers = starts ? rn_as_vector(sharer_object, NPY_UINT32, -1) : NULL;
    PyObject *representatives = sharers ? one_number_per_word(lexicon) : NULL;
    rn_status status = RN_NO_MEMORY;
    if (representatives) {
        rn_vectors vectors = {PyArray_DATA(rows), PyArray_DATA(values), (size_t)PyArray_DIM(values, 0),
                              (size_t)PyArray_DIM(values, 1)};
        rn_lists listed = {{PyArray_DATA(starts), (size_t)PyArray_DIM(starts, 0), 0},
                           {PyArray_DATA(sharers), (size_t)PyArray_DIM(sharers, 0), 0}};
        rn_released released;
        rn_release_gil(&released);
        status = rn_cluster(lexicon, gamma, PyArray_DATA(kept), &vectors, listed.starts.length ? &listed : NULL,
                            threads, PyArray_DATA((PyArrayObject *)representatives), &released.cancel);
        rn_acquire_gil(&released);
    }
    Py_XDECREF((PyObject *)kept);
    Py_XDECREF((PyObject *)rows);
    Py_XDECREF((PyObject *)values);
    Py_XDECREF((PyObject *)starts);
    Py_XDECREF((PyObject *)sharers);
    return rn_keep_if_ok(status, representatives);
}

PyObject *rn_encoder_survey(PyObject *self, PyObject *arguments) {
    const rn_encoder *encoder = &((rn_encoder_object *)self)->encoder;
    unsigned threads;
    if (!PyArg_ParseTuple(arguments, "I", &threads))
        return NULL;
    PyObject *neighbours = one_number_per_word(encoder->lexicon);
    PyObject *reaches = neighbours ? one_number_per_word(encoder->lexicon) : NULL, *result = NULL;
    if (reaches) {
        rn_released released;
        rn_release_gil(&released);
        rn_status status =
            rn_survey(encoder->lexicon, encoder->representatives, threads, PyArray_DATA((PyArrayObject *)neighbours),
                      PyArray_DATA((PyArrayObject *)reaches), &released.cancel);
        rn_acquire_gil(&released);
        result = status == RN_OK ? PyTuple_Pack(2, neighbours, reaches) : rn_raise(status);
    }
    Py_XDECREF(neighbours);
    Py_XDECREF(reaches);
    return result;
}
