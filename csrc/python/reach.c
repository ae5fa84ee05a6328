#include "python/objects.h"

#include "core/reach/reach.h"

typedef struct {
    PyObject ob_base;
    rn_reach reach;
} reach_object;

typedef struct {
    PyObject ob_base;
    PyObject *reach;
    rn_choices choices;
} members_object;

static PyTypeObject *members_type;

static const rn_reach *reach_of(PyObject *self) {
    return &((reach_object *)self)->reach;
}

typedef struct {
    RN_VECTOR(rn_target) targets;
    rn_texts typos;
} listing;

static bool starts_character(rn_text text, size_t position) {
    return position == text.length || (position < text.length && (text.bytes[position] & 0xC0) != 0x80);
}

/* Reads a tuple of (start, end, typos, complete), with offsets in bytes, as a surface written in Python gives it. */
static rn_status read_listing(PyObject *words, rn_text text, listing *out) {
    if (!PyTuple_Check(words))
        return RN_BAD_ARGUMENT;
    size_t previous_end = 0;
    for (Py_ssize_t w = 0; w < PyTuple_Size(words); w++) {
        PyObject *word = PyTuple_GetItem(words, w);
        if (!PyTuple_Check(word))
            return RN_BAD_ARGUMENT;
        rn_target target = {.first_typo = rn_texts_count(&out->typos)};
        PyObject *typos;
        int complete;
        if (!PyArg_ParseTuple(word, "O&O&O!p", rn_to_size, &target.span.start, rn_to_size, &target.span.end,
                              &PyTuple_Type, &typos, &complete))
            return RN_CALLBACK_FAILED;
        if (target.span.start < previous_end || target.span.end <= target.span.start ||
            !starts_character(text, target.span.start) || !starts_character(text, target.span.end))
            return RN_BAD_ARGUMENT;
        for (Py_ssize_t t = 0; t < PyTuple_Size(typos); t++) {
            rn_text typo;
            if (!rn_to_text(PyTuple_GetItem(typos, t), &typo))
                return RN_CALLBACK_FAILED;
            RN_TRY(rn_texts_add(&out->typos, typo));
        }
        target.end_typo = rn_texts_count(&out->typos);
        target.complete = complete;
        previous_end = target.span.end;
        RN_TRY(RN_PUSH(&out->targets, target));
    }
    return RN_OK;
}

static rn_status add_part(rn_reach *reach, const rn_encoder *encoder, rn_text unknown, PyObject *part, size_t budget) {
    rn_text text;
    PyObject *surface;
    if (!PyTuple_Check(part))
        return RN_BAD_ARGUMENT;
    if (!PyArg_ParseTuple(part, "O&O", rn_to_text, &text, &surface))
        return RN_CALLBACK_FAILED;
    listing listed = {0};
    bool built_in = PyObject_TypeCheck(surface, rn_surface_type);
    rn_status status = built_in ? RN_OK : read_listing(surface, text, &listed);
    if (status == RN_OK) {
        rn_attack attack = {built_in ? &((rn_surface_object *)surface)->surface : NULL, listed.targets.items,
                            listed.targets.length, &listed.typos};
        rn_released released;
        rn_release_gil(&released);
        status = rn_reach_add(reach, encoder, unknown, &attack, text, budget, &released.cancel);
        rn_acquire_gil(&released);
    }
    free(listed.targets.items);
    rn_texts_free(&listed.typos);
    return status;
}

static PyObject *reach_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *encoder, *parts;
    rn_text unknown;
    size_t budget;
    if (!PyArg_ParseTuple(arguments, "O!O&O!O&", rn_encoder_type, &encoder, rn_to_text, &unknown, &PyTuple_Type, &parts,
                          rn_to_size, &budget))
        return NULL;
    reach_object *self = (reach_object *)PyType_GenericAlloc(type, 0);
    for (Py_ssize_t i = 0; self && i < PyTuple_Size(parts); i++) {
        rn_status status = add_part(&self->reach, &((rn_encoder_object *)encoder)->encoder, unknown,
                                    PyTuple_GetItem(parts, i), budget);
        if (status != RN_OK) {
            Py_DECREF(self);
            return rn_raise(status);
        }
    }
    return (PyObject *)self;
}

static void reach_dealloc(PyObject *self) {
    rn_reach_free(&((reach_object *)self)->reach);
    rn_free_object(self);
}

static PyObject *describe_slot(const rn_reach *reach, size_t index, size_t *variant) {
    PyObject *variants = PyList_New(0);
    for (; variants && *variant < reach->variants.length && reach->variants.items[*variant].slot == index; ++*variant) {
        rn_text encoding = rn_texts_get(&reach->encodings, *variant);
        Py_ssize_t cost = (Py_ssize_t)reach->variants.items[*variant].cost;
        if (rn_list_take(variants, Py_BuildValue("s#n", encoding.bytes, (Py_ssize_t)encoding.length, cost)) < 0)
            Py_CLEAR(variants);
    }
    const rn_slot *slot = &reach->slots.items[index];
    return Py_BuildValue("nnnON", (Py_ssize_t)slot->part, (Py_ssize_t)slot->clean.start, (Py_ssize_t)slot->clean.end,
                         slot->complete ? Py_True : Py_False, variants);
}

static PyObject *slots(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    const rn_reach *reach = reach_of(self);
    PyObject *list = PyList_New(0);
    for (size_t slot = 0, variant = 0; list && slot < reach->slots.length; slot++)
        if (rn_list_take(list, describe_slot(reach, slot, &variant)) < 0)
            Py_CLEAR(list);
    return list;
}

/* A choice crosses into Python as the bytes of its variants' indices. */
static PyObject *write_parts(const rn_reach *reach, const rn_sizes *variants, rn_form form) {
    rn_texts parts = {0};
    rn_status status = RN_OK;
    for (size_t part = 0; part < rn_texts_count(&reach->clean) && status == RN_OK; part++) {
        status = rn_reach_write(reach, part, variants->items, variants->length, form, &parts.bytes);
        if (status == RN_OK)
            status = rn_texts_finish(&parts);
    }
    PyObject *list = status == RN_OK ? rn_from_texts(&parts) : rn_raise(status);
    rn_texts_free(&parts);
    return list;
}

static PyObject *write_member(PyObject *self, PyObject *arguments) {
    const char *choice;
    Py_ssize_t byte_count;
    int as_typed;
    if (!PyArg_ParseTuple(arguments, "y#p", &choice, &byte_count, &as_typed))
        return NULL;
    rn_sizes variants = {0};
    size_t count = (size_t)byte_count / sizeof(size_t);
    if (RN_RESERVE(&variants, count + 1) != RN_OK)
        return PyErr_NoMemory();
    memcpy(variants.items, choice, count * sizeof(size_t));
    variants.length = count;
    PyObject *parts = write_parts(reach_of(self), &variants, as_typed ? RN_AS_TYPED : RN_AS_ENCODED);
    free(variants.items);
    return parts;
}

static PyObject *members(PyObject *self, PyObject *arguments) {
    const char *varies;
    Py_ssize_t slot_count;
    size_t budget;
    if (!PyArg_ParseTuple(arguments, "y#O&", &varies, &slot_count, rn_to_size, &budget))
        return NULL;
    if ((size_t)slot_count != reach_of(self)->slots.length)
        return rn_raise(RN_BAD_ARGUMENT);
    members_object *iterator = (members_object *)PyType_GenericAlloc(members_type, 0);
    if (!iterator)
        return NULL;
    iterator->reach = Py_NewRef(self);
    rn_status status = rn_reach_choices(reach_of(self), (const uint8_t *)varies, budget, &iterator->choices);
    return rn_keep_if_ok(status, (PyObject *)iterator);
}

static PyObject *members_next(PyObject *self) {
    members_object *iterator = (members_object *)self;
    rn_choices *choices = &iterator->choices;
    rn_sizes variants = {0};
    if (RN_RESERVE(&variants, choices->taken.capacity + 1) != RN_OK)
        return PyErr_NoMemory();
    PyObject *member = NULL;
    if (rn_choices_next(choices)) {
        for (; variants.length < choices->taken.length; variants.length++)
            variants.items[variants.length] = rn_choices_taken(choices, variants.length)->identifier;
        Py_ssize_t cost = (Py_ssize_t)choices->cost;
        member = Py_BuildValue("Nny#", write_parts(reach_of(iterator->reach), &variants, RN_AS_ENCODED), cost,
                               variants.items, (Py_ssize_t)(variants.length * sizeof(size_t)));
    }
    free(variants.items);
    return member;
}

static void members_dealloc(PyObject *self) {
    rn_choices_free(&((members_object *)self)->choices);
    Py_XDECREF(((members_object *)self)->reach);
    rn_free_object(self);
}

static PyMethodDef methods[] = {
    {"slots", slots, METH_NOARGS, "Each slot's part, byte offsets in the clean encoding, completeness and variants."},
    {"members", members, METH_VARARGS, "An iterator of (parts, cost, choice), by rising cost."},
    {"write", write_member, METH_VARARGS, "The parts of the member that a choice names, as encoded or as typed."},
    {0},
};

int rn_add_reach(PyObject *module) {
    static PyType_Slot reach_slots[] = {
        {Py_tp_new, reach_new}, {Py_tp_dealloc, reach_dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Slot members_slots[] = {
        {Py_tp_iter, PyObject_SelfIter}, {Py_tp_iternext, members_next}, {Py_tp_dealloc, members_dealloc}, {0}};
    static PyType_Spec reach_spec = {"robustnlp._core.Reach", sizeof(reach_object), 0,
                                     Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, reach_slots};
    static PyType_Spec members_spec = {
        "robustnlp._core.Members", sizeof(members_object), 0,
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, members_slots};
    return rn_add_type(module, &reach_spec) && (members_type = rn_add_type(module, &members_spec)) ? 0 : -1;
}
