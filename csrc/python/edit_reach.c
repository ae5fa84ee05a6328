#include "python/objects.h"

#include "core/reach/edit_reach.h"

static PyObject *describe(const rn_edit_reach *reach) {
    PyObject *members = PyList_New(0);
    for (size_t i = 0; members && i < reach->costs.length; i++) {
        rn_text encoding = rn_texts_get(&reach->encodings.list, i), spelling = rn_texts_get(&reach->spellings, i);
        PyObject *member = Py_BuildValue("y#y#n", encoding.bytes, (Py_ssize_t)encoding.length, spelling.bytes,
                                         (Py_ssize_t)spelling.length, (Py_ssize_t)reach->costs.items[i]);
        if (rn_list_take(members, member) < 0)
            Py_CLEAR(members);
    }
    return Py_BuildValue("Nn", members, (Py_ssize_t)reach->missing_from);
}

static PyObject *edit_reach(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *encoder, *part_tuple;
    rn_text unknown, letters;
    rn_edit_attack attack;
    if (!PyArg_ParseTuple(arguments, "O!O&O!O&O&O&", rn_encoder_type, &encoder, rn_to_text, &unknown, &PyTuple_Type,
                          &part_tuple, rn_to_text, &letters, rn_to_size, &attack.edits, rn_to_size,
                          &attack.most_members))
        return NULL;
    size_t part_count = (size_t)PyTuple_Size(part_tuple);
    rn_text *parts = rn_borrow_texts(part_tuple);
    if (!parts)
        return NULL;
    rn_u32s alphabet = {0};
    rn_edit_reach reach = {0};
    rn_released released;
    rn_release_gil(&released);
    rn_status status = rn_decode(letters, &alphabet);
    attack.alphabet = rn_word_of(&alphabet);
    if (status == RN_OK)
        status = rn_edit_reach_list(&reach, &((rn_encoder_object *)encoder)->encoder, unknown, attack, parts,
                                    part_count, &released.cancel);
    rn_acquire_gil(&released);
    PyObject *result = status == RN_OK ? describe(&reach) : rn_raise(status);
    rn_edit_reach_free(&reach);
    free(alphabet.items);
    free(parts);
    return result;
}

int rn_add_edit_reach(PyObject *module) {
    static PyMethodDef functions[] = {
        {"edit_reach", edit_reach, METH_VARARGS,
         "Each member's encoding, spelling and cost, and the cost from which some may be missing, or 0."},
        {0}};
    if (PyModule_AddIntConstant(module, "MAX_EDITS", RN_MAX_EDITS) < 0 ||
        PyModule_AddIntConstant(module, "MEMBER_BYTES", RN_MEMBER_BYTES) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
