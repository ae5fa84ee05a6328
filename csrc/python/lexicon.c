#include "python/objects.h"

static PyTypeObject *lexicon_type;
PyTypeObject *rn_encoder_type;

static const rn_lexicon *lexicon_of(PyObject *self) {
    return &((rn_lexicon_object *)self)->lexicon;
}

static const rn_encoder *encoder_of(PyObject *self) {
    return &((rn_encoder_object *)self)->encoder;
}

static PyObject *lexicon_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *surface, *words, *weight_object, *orthography = NULL;
    if (!PyArg_ParseTuple(arguments, "O!SO|O!", rn_surface_type, &surface, &words, &weight_object, rn_orthography_type,
                          &orthography))
        return NULL;
    PyArrayObject *weights = rn_as_vector(weight_object, NPY_FLOAT64, -1);
    rn_lexicon_object *self = weights ? (rn_lexicon_object *)PyType_GenericAlloc(type, 0) : NULL;
    rn_status status = RN_NO_MEMORY;
    if (self) {
        self->surface = Py_NewRef(surface);
        self->orthography = Py_XNewRef(orthography);
        rn_text text = {PyBytes_AsString(words), (size_t)PyBytes_Size(words)};
        rn_released released;
        rn_release_gil(&released);
        status = rn_lexicon_init(&self->lexicon, &((rn_surface_object *)surface)->surface, text, PyArray_DATA(weights),
                                 (size_t)PyArray_DIM(weights, 0), &released.cancel);
        rn_acquire_gil(&released);
        self->lexicon.orthography = orthography ? &((rn_orthography_object *)orthography)->orthography : NULL;
    }
    Py_XDECREF((PyObject *)weights);
    return rn_keep_if_ok(status, (PyObject *)self);
}

static void lexicon_dealloc(PyObject *self) {
    rn_lexicon_free(&((rn_lexicon_object *)self)->lexicon);
    Py_XDECREF(((rn_lexicon_object *)self)->surface);
    Py_XDECREF(((rn_lexicon_object *)self)->orthography);
    rn_free_object(self);
}

static PyObject *word(PyObject *self, PyObject *argument) {
    size_t rank;
    if (!rn_to_size(argument, &rank))
        return NULL;
    const rn_lexicon *lexicon = lexicon_of(self);
    return rank < lexicon->count ? rn_from_text(rn_lexicon_text(lexicon, (uint32_t)rank)) : rn_raise(RN_BAD_ARGUMENT);
}

static PyObject *owner(PyObject *self, PyObject *argument) {
    rn_text text;
    if (!rn_to_text(argument, &text))
        return NULL;
    uint32_t found = rn_owner_of(lexicon_of(self), text);
    return found == RN_NO_WORD ? Py_NewRef(Py_None) : PyLong_FromUnsignedLong(found);
}

static PyObject *encoder_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *lexicon, *representative_object, *fold = NULL;
    int keeps_case, keeps_ends;
    if (!PyArg_ParseTuple(arguments, "O!Opp|O!", lexicon_type, &lexicon, &representative_object, &keeps_case,
                          &keeps_ends, rn_fold_type, &fold))
        return NULL;
    PyArrayObject *representatives = rn_as_vector(representative_object, NPY_UINT32, lexicon_of(lexicon)->count);
    rn_encoder_object *self = representatives ? (rn_encoder_object *)PyType_GenericAlloc(type, 0) : NULL;
    rn_status status = RN_NO_MEMORY;
    if (self) {
        self->lexicon = Py_NewRef(lexicon);
        self->fold = Py_XNewRef(fold);
        status = rn_encoder_init(&self->encoder, lexicon_of(lexicon), fold ? &((rn_fold_object *)fold)->fold : NULL,
                                 PyArray_DATA(representatives), keeps_case);
        self->encoder.keeps_ends = keeps_ends;
    }
    Py_XDECREF((PyObject *)representatives);
    return rn_keep_if_ok(status, (PyObject *)self);
}

static void encoder_dealloc(PyObject *self) {
    rn_encoder_free(&((rn_encoder_object *)self)->encoder);
    Py_XDECREF(((rn_encoder_object *)self)->lexicon);
    Py_XDECREF(((rn_encoder_object *)self)->fold);
    rn_free_object(self);
}

typedef struct {
    const rn_encoder *encoder;
    rn_text unknown;
} encoding;

static rn_status encode_one(void *context, size_t Py_UNUSED(index), rn_text text, rn_bytes *out, rn_cancel *cancel) {
    const encoding *job = context;
    return rn_encode(job->encoder, text, job->unknown, out, cancel);
}

static PyObject *encode(PyObject *self, PyObject *arguments) {
    PyObject *texts;
    encoding job = {.encoder = encoder_of(self)};
    if (!PyArg_ParseTuple(arguments, "O!O&", &PyTuple_Type, &texts, rn_to_text, &job.unknown))
        return NULL;
    return rn_convert_texts(texts, encode_one, &job);
}

static PyMethodDef lexicon_methods[] = {
    {"word", word, METH_O, "The word of a rank."},
    {"owner", owner, METH_O, "The rank of a string's owner, or None."},
    {"cluster", rn_lexicon_cluster, METH_VARARGS, "Each word's representative."},
    {0},
};

static PyMethodDef encoder_methods[] = {
    {"encode", encode, METH_VARARGS, "The encoding of each text."},
    {"survey", rn_encoder_survey, METH_VARARGS,
     "Each word's number of neighbours, and of clusters that its spellings fall in."},
    {0},
};

int rn_add_lexicon(PyObject *module) {
    static PyType_Slot lexicon_slots[] = {
        {Py_tp_new, lexicon_new}, {Py_tp_dealloc, lexicon_dealloc}, {Py_tp_methods, lexicon_methods}, {0}};
    static PyType_Slot encoder_slots[] = {
        {Py_tp_new, encoder_new}, {Py_tp_dealloc, encoder_dealloc}, {Py_tp_methods, encoder_methods}, {0}};
    static PyType_Spec lexicon_spec = {"robustnlp._core.Lexicon", sizeof(rn_lexicon_object), 0,
                                       Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, lexicon_slots};
    static PyType_Spec encoder_spec = {"robustnlp._core.Encoder", sizeof(rn_encoder_object), 0,
                                       Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, encoder_slots};
    return (lexicon_type = rn_add_type(module, &lexicon_spec)) && (rn_encoder_type = rn_add_type(module, &encoder_spec))
               ? 0
               : -1;
}
