#include "python/objects.h"

#include "core/decoding/pairs.h"

typedef struct {
    PyObject ob_base;
    PyObject *encoder; /* Keeps alive what the model borrows. */
    rn_ngram model;
} decoder_object;

static const rn_ngram *model_of(PyObject *self) {
    return &((decoder_object *)self)->model;
}

static PyObject *count_bigrams(PyObject *Py_UNUSED(module), PyObject *arguments) {
    rn_encoder_object *encoder;
    PyObject *corpus;
    rn_text general;
    if (!PyArg_ParseTuple(arguments, "O!O!O&", rn_encoder_type, &encoder, &PyTuple_Type, &corpus, rn_to_text, &general))
        return NULL;
    rn_text *texts = rn_borrow_texts(corpus);
    if (!texts)
        return NULL;
    size_t count = (size_t)PyTuple_Size(corpus);
    rn_bigrams bigrams = {0};
    rn_released released;
    rn_release_gil(&released);
    rn_status status = rn_count_bigrams(&encoder->encoder, texts, count, general, &bigrams, &released.cancel);
    rn_acquire_gil(&released);
    PyObject *result = status == RN_OK ? PyBytes_FromStringAndSize((const char *)bigrams.items,
                                                                   (Py_ssize_t)(bigrams.length * sizeof(rn_bigram)))
                                       : rn_raise(status);
    free(bigrams.items);
    free(texts);
    return result;
}

static PyObject *decoder_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    rn_encoder_object *encoder;
    rn_smoothing smoothing;
    PyObject *prior_object, *bigrams;
    if (!PyArg_ParseTuple(arguments, "O!(dddddd)OS", rn_encoder_type, &encoder, &smoothing.discount,
                          &smoothing.corpus_strength, &smoothing.general_strength, &smoothing.general_share,
                          &smoothing.corpus_share, &smoothing.break_chance, &prior_object, &bigrams))
        return NULL;
    size_t bytes = (size_t)PyBytes_Size(bigrams);
    if (bytes % sizeof(rn_bigram) != 0)
        return rn_raise(RN_BAD_BIGRAMS);
    PyArrayObject *priors = rn_as_vector(prior_object, NPY_FLOAT32, encoder->encoder.lexicon->count);
    decoder_object *self = priors ? (decoder_object *)PyType_GenericAlloc(type, 0) : NULL;
    rn_status status = RN_NO_MEMORY;
    if (self) {
        self->encoder = Py_NewRef((PyObject *)encoder);
        const void *items = PyBytes_AsString(bigrams);
        rn_released released;
        rn_release_gil(&released);
        status = rn_ngram_init(&self->model, &encoder->encoder, smoothing, PyArray_DATA(priors), items,
                               bytes / sizeof(rn_bigram), &released.cancel);
        rn_acquire_gil(&released);
    }
    Py_XDECREF((PyObject *)priors);
    return rn_keep_if_ok(status, (PyObject *)self);
}

static void decoder_dealloc(PyObject *self) {
    rn_ngram_free(&((decoder_object *)self)->model);
    Py_XDECREF(((decoder_object *)self)->encoder);
    rn_free_object(self);
}

/* The texts of the corpus whose counts are left out, from a tuple that has one, which may be empty, for each of `count`
 * encodings. None leaves nothing out. Returns false with an exception on failure. */
static bool borrow_left_out(PyObject *without, Py_ssize_t count, rn_text **texts) {
    *texts = NULL;
    if (without == Py_None)
        return true;
    if (!PyTuple_Check(without) || PyTuple_Size(without) != count) {
        rn_raise(RN_BAD_ARGUMENT);
        return false;
    }
    return (*texts = rn_borrow_texts(without)) != NULL;
}

typedef struct {
    rn_decoding decoding;
    rn_text *without;
} text_job;

static rn_status decode_one(void *context, size_t index, rn_text text, rn_bytes *out, rn_cancel *cancel) {
    text_job *job = context;
    rn_decoding *decoding = &job->decoding;
    if (job->without)
        RN_TRY(rn_leave_out(decoding->model, &job->without[index], 1, &decoding->tokens, &decoding->left_out, cancel));
    return rn_decode_text(decoding, text, out, cancel);
}

static PyObject *decode(PyObject *self, PyObject *arguments) {
    PyObject *encodings, *without;
    text_job job = {.decoding = {.model = model_of(self)}};
    if (!PyArg_ParseTuple(arguments, "O!dO&O", &PyTuple_Type, &encodings, &job.decoding.confidence, rn_to_text,
                          &job.decoding.unknown, &without) ||
        !borrow_left_out(without, PyTuple_Size(encodings), &job.without))
        return NULL;
    PyObject *result = rn_convert_texts(encodings, decode_one, &job);
    rn_decoding_free(&job.decoding);
    free(job.without);
    return result;
}

typedef struct {
    rn_pair_decoding pair;
    rn_text *encodings, *without;
} pair_job;

static rn_status decode_half(void *context, size_t index, rn_text text, rn_bytes *out, rn_cancel *cancel) {
    pair_job *job = context;
    if (index % 2 == 0)
        RN_TRY(rn_weigh_pair(&job->pair, &job->encodings[index], job->without ? &job->without[index] : NULL, cancel));
    return rn_write_half(&job->pair, index % 2, text, out, cancel);
}

static PyObject *decode_pairs(PyObject *self, PyObject *arguments) {
    PyObject *encodings, *without, *result = NULL;
    rn_decoding settings = {.model = model_of(self)};
    if (!PyArg_ParseTuple(arguments, "O!dO&O", &PyTuple_Type, &encodings, &settings.confidence, rn_to_text,
                          &settings.unknown, &without))
        return NULL;
    if (PyTuple_Size(encodings) % 2)
        return rn_raise(RN_BAD_ARGUMENT);
    pair_job job = {.pair = {.halves = {settings, settings}}};
    if (borrow_left_out(without, PyTuple_Size(encodings), &job.without) && (job.encodings = rn_borrow_texts(encodings)))
        result = rn_convert_texts(encodings, decode_half, &job);
    rn_pair_decoding_free(&job.pair);
    free(job.encodings);
    free(job.without);
    return result;
}

static rn_status leave_out(rn_decoding *decoding, const rn_text without[2]) {
    if (without[0].length + without[1].length == 0)
        return RN_OK;
    rn_released released;
    rn_release_gil(&released);
    rn_status status =
        rn_leave_out(decoding->model, without, 2, &decoding->tokens, &decoding->left_out, &released.cancel);
    rn_acquire_gil(&released);
    return status;
}

static int add_fixed_piece(PyObject *pieces, rn_text text) {
    return text.length == 0 ? 0 : rn_list_take(pieces, Py_BuildValue("((N)(d))", rn_from_text(text), 1.0));
}

static PyObject *open_piece(const rn_encoder *encoder, rn_candidates candidates, const double *chances, rn_text read,
                            rn_bytes *scratch) {
    PyObject *words = PyTuple_New(candidates.count), *numbers = words ? PyTuple_New(candidates.count) : NULL;
    unsigned done = 0;
    for (; numbers && done < candidates.count; done++) {
        scratch->length = 0;
        rn_status status = rn_append_word(encoder, candidates.tokens[done], read, scratch);
        PyObject *item = status == RN_OK ? rn_from_text(rn_view(scratch)) : rn_raise(status);
        if (!item || PyTuple_SetItem(words, done, item) < 0 || !(item = PyFloat_FromDouble(chances[done])) ||
            PyTuple_SetItem(numbers, done, item) < 0)
            break;
    }
    PyObject *piece = done == candidates.count ? PyTuple_Pack(2, words, numbers) : NULL;
    Py_XDECREF(words);
    Py_XDECREF(numbers);
    return piece;
}

static PyObject *list_pieces(const rn_decoding *decoding, rn_text block) {
    PyObject *pieces = PyList_New(0);
    rn_bytes scratch = {0};
    size_t copied = 0;
    for (size_t position = 0; pieces && position < decoding->tokens.length; position++) {
        const rn_token *token = &decoding->tokens.items[position];
        rn_candidates candidates = rn_candidates_of(decoding->model, token->number);
        if (candidates.count == 1)
            continue;
        if (add_fixed_piece(pieces, rn_slice(block, copied, token->span.start)) < 0 ||
            rn_list_take(pieces,
                         open_piece(decoding->model->encoder, candidates, decoding->chances.items[position].chances,
                                    rn_slice(block, token->span.start, token->span.end), &scratch)) < 0)
            Py_CLEAR(pieces);
        copied = token->span.end;
    }
    if (pieces && add_fixed_piece(pieces, rn_slice(block, copied, block.length)) < 0)
        Py_CLEAR(pieces);
    free(scratch.items);
    return pieces;
}

static PyObject *lattice(PyObject *self, PyObject *arguments) {
    rn_decoding decoding = {.model = model_of(self)};
    rn_text encoding, without[2] = {{"", 0}, {"", 0}};
    if (!PyArg_ParseTuple(arguments, "O&O&|O&O&", rn_to_text, &encoding, rn_to_text, &decoding.unknown, rn_to_text,
                          &without[0], rn_to_text, &without[1]))
        return NULL;
    const rn_characters *characters = &decoding.model->encoder->lexicon->surface->characters;
    rn_status status = leave_out(&decoding, without);
    PyObject *blocks = status == RN_OK ? PyList_New(0) : rn_raise(status);
    for (rn_span block = {0, 0}; blocks && block.end < encoding.length;) {
        rn_released released;
        rn_release_gil(&released);
        block = (rn_span){block.end, rn_block_end(characters, encoding, block.end)};
        status = rn_weigh_block(&decoding, encoding, block, &released.cancel);
        rn_acquire_gil(&released);
        PyObject *pieces =
            status == RN_OK ? list_pieces(&decoding, rn_slice(encoding, block.start, block.end)) : rn_raise(status);
        if (rn_list_take(blocks, pieces) < 0)
            Py_CLEAR(blocks);
    }
    rn_decoding_free(&decoding);
    return blocks;
}

static PyObject *end_of_block(PyObject *self, PyObject *arguments) {
    rn_text encoding;
    size_t position, end = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&", rn_to_text, &encoding, rn_to_size, &position))
        return NULL;
    while (end < position && end < encoding.length)
        end = rn_block_end(&model_of(self)->encoder->lexicon->surface->characters, encoding, end);
    return PyLong_FromSize_t(end);
}

static PyMethodDef decoder_methods[] = {
    {"decode", decode, METH_VARARGS, "Each encoding with the likeliest words."},
    {"decode_pairs", decode_pairs, METH_VARARGS, "The same, with each two encodings decoded together."},
    {"lattice", lattice, METH_VARARGS, "An encoding's blocks, in pieces: what may stand there, and with what chances."},
    {"end_of_block", end_of_block, METH_VARARGS, "The first byte, from the given one on, at which a block ends."},
    {0},
};

static PyMethodDef functions[] = {
    {"count_bigrams", count_bigrams, METH_VARARGS,
     "The bigrams of a corpus and of a general list, as they are stored."},
    {0},
};

int rn_add_decoding(PyObject *module) {
    static PyType_Slot slots[] = {
        {Py_tp_new, decoder_new}, {Py_tp_dealloc, decoder_dealloc}, {Py_tp_methods, decoder_methods}, {0}};
    static PyType_Spec spec = {"robustnlp._core.Decoder", sizeof(decoder_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots};
    return rn_add_type(module, &spec) ? PyModule_AddFunctions(module, functions) : -1;
}
