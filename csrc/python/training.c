/* Perturbation, flooding and word swaps, on NumPy views of the tensors' own memory. */
#include "python/binding.h"

#include "core/training/flood.h"
#include "core/training/perturb.h"
#include "core/training/swaps.h"

/* The array's memory, or NULL with an exception. The array must have `rank` axes, sized as `shape` if that is given. */
static void *memory_of(PyObject *object, const char *name, int type, int rank, const npy_intp *shape, bool written) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_Check(object) || !PyArray_EquivTypenums(PyArray_TYPE(array), type) || !PyArray_ISCARRAY_RO(array)) {
        const char *type_name = type == NPY_FLOAT32 ? "float32" : type == NPY_INT64 ? "int64" : "bool";
        return PyErr_Format(PyExc_ValueError, "%s must be a contiguous %s array", name, type_name);
    }
    if (PyArray_NDIM(array) != rank || (shape && !PyArray_CompareLists(PyArray_DIMS(array), shape, rank)))
        return PyErr_Format(PyExc_ValueError, "%s has the wrong shape", name);
    if (written && !PyArray_ISWRITEABLE(array))
        return PyErr_Format(PyExc_ValueError, "%s is read-only", name);
    return PyArray_DATA(array);
}

/* A converter for "O&": (delta, tokens, mask, max_norm, step_size, init, radius, threads, portable). The call's
 * arguments keep the tuple, and so the arrays, alive. */
static int read_ascent(PyObject *fields, void *address) {
    rn_ascent *ascent = address;
    PyObject *delta, *tokens, *mask;
    int max_norm, threads, portable;
    if (!PyTuple_Check(fields)) {
        PyErr_SetString(PyExc_TypeError, "an ascent is a tuple");
        return 0;
    }
    if (!PyArg_ParseTuple(fields, "OOOpdddip", &delta, &tokens, &mask, &max_norm, &ascent->step_size, &ascent->init,
                          &ascent->radius, &threads, &portable))
        return 0;
    if (!(ascent->delta = memory_of(delta, "delta", NPY_FLOAT32, 3, NULL, true)))
        return 0;
    const npy_intp *shape = PyArray_DIMS((PyArrayObject *)delta);
    if (!(ascent->mask = memory_of(mask, "the mask", NPY_BOOL, 2, shape, false)))
        return 0;
    ascent->tokens = NULL;
    if (tokens != Py_None && !(ascent->tokens = memory_of(tokens, "tokens", NPY_FLOAT32, 3, shape, true)))
        return 0;
    ascent->examples = (size_t)shape[0];
    ascent->length = (size_t)shape[1];
    ascent->width = (size_t)shape[2];
    ascent->max_norm = max_norm;
    ascent->threads = threads > 1 ? (unsigned)threads : 1;
    ascent->rows = portable ? rn_portable_rows() : rn_fastest_rows();
    return 1;
}

static const float *read_gradient(PyObject *gradient, const rn_ascent *ascent) {
    npy_intp shape[] = {(npy_intp)ascent->examples, (npy_intp)ascent->length, (npy_intp)ascent->width};
    return memory_of(gradient, "the gradient", NPY_FLOAT32, 3, shape, false);
}

static void begin(rn_ascent *ascent, rn_released *released) {
    rn_release_gil(released);
    ascent->cancel = &released->cancel;
}

static PyObject *finish(rn_status status, rn_released *released) {
    rn_acquire_gil(released);
    return status == RN_OK ? Py_NewRef(Py_None) : rn_raise(status);
}

typedef struct {
    const rn_ascent *ascent;
    PyObject *function;
    PyObject *latest; /* Owns the gradient that the core is reading. */
    rn_released released;
} python_source;

static rn_status call_python(void *context, const float **gradient) {
    python_source *source = context;
    rn_acquire_gil(&source->released);
    Py_CLEAR(source->latest);
    source->latest = PyObject_CallNoArgs(source->function);
    *gradient = source->latest ? read_gradient(source->latest, source->ascent) : NULL;
    rn_release_gil(&source->released);
    return *gradient ? RN_OK : RN_CALLBACK_FAILED;
}

PyDoc_STRVAR(ascend_doc, "ascend(ascent, seed, ascents, gradient)\n\n"
                         "Start delta, then `ascents` times call gradient() and step along what it returns.");

static PyObject *ascend(PyObject *Py_UNUSED(module), PyObject *arguments) {
    rn_ascent ascent;
    python_source source = {.ascent = &ascent};
    unsigned long long seed;
    Py_ssize_t ascents;
    if (!PyArg_ParseTuple(arguments, "O&KnO", read_ascent, &ascent, &seed, &ascents, &source.function))
        return NULL;
    if (ascents < 0)
        return rn_raise(RN_BAD_ARGUMENT);
    begin(&ascent, &source.released);
    PyObject *result = finish(rn_ascent_run(&ascent, seed, (size_t)ascents, call_python, &source), &source.released);
    Py_XDECREF(source.latest);
    return result;
}

PyDoc_STRVAR(ascent_step_doc, "ascent_step(ascent, gradient)\n\nOne step of ascend()'s loop.");

static PyObject *ascent_step(PyObject *Py_UNUSED(module), PyObject *arguments) {
    rn_ascent ascent;
    PyObject *array;
    if (!PyArg_ParseTuple(arguments, "O&O", read_ascent, &ascent, &array))
        return NULL;
    const float *gradient = read_gradient(array, &ascent);
    if (!gradient)
        return NULL;
    rn_released released;
    begin(&ascent, &released);
    return finish(rn_ascent_step(&ascent, gradient), &released);
}

PyDoc_STRVAR(project_jointly_doc, "project_jointly(ascent)\n\nShrink delta and tokens until their sum is in the ball.");

static PyObject *project_jointly(PyObject *Py_UNUSED(module), PyObject *fields) {
    rn_ascent ascent;
    if (!read_ascent(fields, &ascent))
        return NULL;
    rn_released released;
    begin(&ascent, &released);
    return finish(rn_ascent_project_jointly(&ascent), &released);
}

PyDoc_STRVAR(flooded_cross_entropy_doc, "flooded_cross_entropy(logits, labels, level, gradient)\n\n"
                                        "Write the flooded loss's gradient. Return (raw loss, whether it flooded).");

static PyObject *flooded_cross_entropy(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *logit_array, *label_array, *gradient_array;
    double level;
    if (!PyArg_ParseTuple(arguments, "OOdO", &logit_array, &label_array, &level, &gradient_array))
        return NULL;
    const float *logits = memory_of(logit_array, "logits", NPY_FLOAT32, 2, NULL, false);
    if (!logits)
        return NULL;
    const npy_intp *shape = PyArray_DIMS((PyArrayObject *)logit_array);
    const int64_t *labels = memory_of(label_array, "labels", NPY_INT64, 1, shape, false);
    float *gradient = labels ? memory_of(gradient_array, "the gradient", NPY_FLOAT32, 2, shape, true) : NULL;
    if (!gradient)
        return NULL;

    size_t examples = (size_t)shape[0], classes = (size_t)shape[1];
    rn_flooded_loss loss;
    rn_released released;
    rn_release_gil(&released);
    rn_status status =
        rn_flooded_cross_entropy(logits, labels, examples, classes, level, gradient, &loss, &released.cancel);
    rn_acquire_gil(&released);
    return status == RN_OK ? Py_BuildValue("dO", loss.raw, loss.flooded ? Py_True : Py_False) : rn_raise(status);
}

PyDoc_STRVAR(choose_swaps_doc,
             "choose_swaps(gradient, embeddings, budgets, places, first_options, first_tokens, tokens, chosen)\n\n"
             "Write each word's option, or -1.");

static size_t size_along(PyObject *array, int axis) {
    return (size_t)PyArray_DIM((PyArrayObject *)array, axis);
}

static PyObject *choose_swaps(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *gradient, *embeddings, *budgets, *places, *first_options, *first_tokens, *tokens, *chosen_array;
    if (!PyArg_ParseTuple(arguments, "OOOOOOOO", &gradient, &embeddings, &budgets, &places, &first_options,
                          &first_tokens, &tokens, &chosen_array))
        return NULL;
    rn_swap_choice choice;
    int64_t *chosen;
    if (!(choice.gradient = memory_of(gradient, "the gradient", NPY_FLOAT32, 3, NULL, false)) ||
        !(choice.embeddings = memory_of(embeddings, "the embeddings", NPY_FLOAT32, 2, NULL, false)) ||
        !(choice.budgets = memory_of(budgets, "budgets", NPY_INT64, 1, NULL, false)) ||
        !(choice.places = memory_of(places, "places", NPY_INT64, 2, NULL, false)) ||
        !(choice.first_options = memory_of(first_options, "first_options", NPY_INT64, 1, NULL, false)) ||
        !(choice.first_tokens = memory_of(first_tokens, "first_tokens", NPY_INT64, 1, NULL, false)) ||
        !(choice.tokens = memory_of(tokens, "tokens", NPY_INT64, 1, NULL, false)) ||
        !(chosen = memory_of(chosen_array, "chosen", NPY_INT64, 1, NULL, true)))
        return NULL;
    choice.examples = size_along(gradient, 0);
    choice.length = size_along(gradient, 1);
    choice.width = size_along(gradient, 2);
    choice.vocabulary = size_along(embeddings, 0);
    choice.word_count = size_along(places, 0);
    choice.token_count = size_along(tokens, 0);
    if (size_along(embeddings, 1) != choice.width || size_along(budgets, 0) != choice.examples ||
        size_along(places, 1) != 3 || size_along(first_options, 0) != choice.word_count + 1 ||
        size_along(first_tokens, 0) == 0 || size_along(chosen_array, 0) != choice.word_count)
        return PyErr_Format(PyExc_ValueError, "the arrays' shapes do not agree");
    choice.option_count = size_along(first_tokens, 0) - 1;

    rn_released released;
    rn_release_gil(&released);
    return finish(rn_choose_swaps(&choice, chosen, &released.cancel), &released);
}

static PyMethodDef functions[] = {
    {"ascend", ascend, METH_VARARGS, ascend_doc},
    {"ascent_step", ascent_step, METH_VARARGS, ascent_step_doc},
    {"project_jointly", project_jointly, METH_O, project_jointly_doc},
    {"flooded_cross_entropy", flooded_cross_entropy, METH_VARARGS, flooded_cross_entropy_doc},
    {"choose_swaps", choose_swaps, METH_VARARGS, choose_swaps_doc},
    {NULL, NULL, 0, NULL},
};

int rn_add_training(PyObject *module) {
    if (PyModule_AddFunctions(module, functions) < 0)
        return -1;
    return PyModule_AddStringConstant(module, "ROW_KERNELS", rn_fastest_rows()->name);
}
