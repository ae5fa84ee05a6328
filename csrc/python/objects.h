/* The Python objects that several bindings use, and conversions of texts, sizes and arrays. */
#ifndef RN_OBJECTS_H
#define RN_OBJECTS_H

#include "python/binding.h"

#include "core/lexicon/encoder.h"

typedef struct {
    PyObject ob_base;
    rn_surface surface;
} rn_surface_object;

typedef struct {
    PyObject ob_base;
    PyObject *surface, *orthography; /* Keep alive what the lexicon borrows. */
    rn_lexicon lexicon;
} rn_lexicon_object;

typedef struct {
    PyObject ob_base;
    PyObject *lexicon, *fold; /* Keep alive what the encoder borrows. */
    rn_encoder encoder;
} rn_encoder_object;

typedef struct {
    PyObject ob_base;
    rn_fold fold;
} rn_fold_object;

typedef struct {
    PyObject ob_base;
    PyObject *surface, *forms; /* Keep alive the characters, and what the orthography borrows. */
    rn_orthography orthography;
} rn_orthography_object;

extern PyTypeObject *rn_surface_type, *rn_fold_type, *rn_orthography_type, *rn_encoder_type;

/* Lexicon.cluster and Encoder.survey, which clustering.c defines. */
PyObject *rn_lexicon_cluster(PyObject *self, PyObject *arguments);
PyObject *rn_encoder_survey(PyObject *self, PyObject *arguments);

/* Creates a type and adds it to the module. Returns NULL with an exception on failure. */
PyTypeObject *rn_add_type(PyObject *module, PyType_Spec *spec);

/* Returns the object, or gives it up and raises. */
static inline PyObject *rn_keep_if_ok(rn_status status, PyObject *object) {
    if (status == RN_OK)
        return object;
    Py_XDECREF(object);
    return rn_raise(status);
}

/* The last step of every type's destructor. */
void rn_free_object(PyObject *self);

/* An "O&" converter from str to rn_text, which borrows from the str. */
int rn_to_text(PyObject *object, void *text);

/* An "O&" converter from an int, which may not be negative, to size_t. */
int rn_to_size(PyObject *object, void *size);

static inline PyObject *rn_from_text(rn_text text) {
    return PyUnicode_FromStringAndSize(text.bytes, (Py_ssize_t)text.length);
}

/* A list of str. */
PyObject *rn_from_texts(const rn_texts *texts);

/* The texts of a tuple, which must outlive them. Release the array with free(). */
rn_text *rn_borrow_texts(PyObject *tuple);

/* A new reference to a contiguous array of one dimension, and of `count` items unless that is negative. */
PyArrayObject *rn_as_vector(PyObject *object, int type, npy_intp count);

/* Applies `convert` to each str of a tuple, without the GIL, and returns a list of the results. */
typedef rn_status (*rn_converter)(void *context, size_t index, rn_text text, rn_bytes *out, rn_cancel *cancel);
PyObject *rn_convert_texts(PyObject *tuple, rn_converter convert, void *context);

/* Appends an item, gives up the reference to it, and looks for Ctrl-C. NULL is an earlier failure. Returns -1 on
 * failure. */
int rn_list_take(PyObject *list, PyObject *item);

#endif
