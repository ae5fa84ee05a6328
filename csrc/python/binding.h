/* What the binding files share. Include it first. */
#ifndef RN_BINDING_H
#define RN_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL rn_numpy_api
#ifndef RN_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "core/base/parallel.h"
#include "core/base/status.h"

/* Sets the exception for a failure, unless a callback or a signal handler has set one. Returns NULL. */
PyObject *rn_raise(rn_status status);

/* Work done without the GIL. Its `cancel` takes the GIL back now and then to run signal handlers. */
typedef struct {
    PyThreadState *thread;
    rn_cancel cancel;
} rn_released;

void rn_release_gil(rn_released *released);
void rn_acquire_gil(rn_released *released);

/* Each binding adds its names to the module, and returns -1 with an exception on failure. */
int rn_add_text(PyObject *module);
int rn_add_surfaces(PyObject *module);
int rn_add_lexicon(PyObject *module);
int rn_add_reach(PyObject *module);
int rn_add_edit_reach(PyObject *module);
int rn_add_decoding(PyObject *module);
int rn_add_skeleton(PyObject *module);
int rn_add_training(PyObject *module);
int rn_add_voting(PyObject *module);

#endif
