/* rollyard._native: the C library, for every CPython from 3.10. Its types are in _native.pyi. */
#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "clients/c/rollyard.h"
#include "clients/python/native_games.h"
#include "reward-verifier/core/graded_text.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

/* It bounds the memory that results take twice. */
enum { SLICE = 8192 };

enum { REWARD, STATUS, EXTRACTED, REASON, PARTS, EXTRAS, FIELD_COUNT };

/* Set at import, and never freed. */
static PyObject *facilities_type;
static PyObject *result_type;
static PyObject *scoring_error;
static PyObject *json_loads;
static PyObject *field_names[FIELD_COUNT];
static PyObject *status_names[ROLLYARD_ERROR + 1];

struct facilities {
    PyObject base;
    struct rollyard_facilities *handle;
};

struct scorer {
    PyObject base;
    struct rollyard_scorer *handle;
    PyObject *facilities;
    PyThreadState *thread; /* While it scores without the GIL. */
    bool is_busy;
};

static PyObject *text_object(struct rollyard_text text)
{
    return text.data ? PyUnicode_DecodeUTF8(text.data, (Py_ssize_t)text.size, "replace")
                     : Py_NewRef(Py_None);
}

static PyObject *raise_error(PyObject *type, const struct rollyard_error *error)
{
    PyObject *message = text_object((struct rollyard_text){error->message, strlen(error->message)});

    if (message)
        PyErr_SetObject(type, message);
    Py_XDECREF(message);
    return NULL;
}

static PyObject *json_object_or_none(struct rollyard_text json)
{
    return json.data ? PyObject_CallFunction(json_loads, "N", text_object(json))
                     : Py_NewRef(Py_None);
}

/* Takes `value`, which may be NULL. The generic setter passes by the class's frozen one. */
static bool set_field(PyObject *object, int field, PyObject *value)
{
    bool is_set = value && PyObject_GenericSetAttr(object, field_names[field], value) == 0;

    Py_XDECREF(value);
    return is_set;
}

static PyObject *result_object(const struct rollyard_result *result)
{
    PyObject *object = PyType_GenericAlloc((PyTypeObject *)result_type, 0);

    if (object &&
        set_field(object, REWARD,
                  isnan(result->reward) ? Py_NewRef(Py_None)
                                        : PyFloat_FromDouble(result->reward)) &&
        set_field(object, STATUS, Py_NewRef(status_names[result->status])) &&
        set_field(object, EXTRACTED, text_object(result->extracted)) &&
        set_field(object, REASON, text_object(result->reason)) &&
        set_field(object, PARTS, json_object_or_none(result->parts)) &&
        set_field(object, EXTRAS, json_object_or_none(result->extras)))
        return object;
    Py_XDECREF(object);
    return NULL;
}

/* A handler that raises, as Ctrl-C's does, ends the call. */
static bool handle_signals(void *opaque)
{
    struct scorer *scorer = opaque;

    PyEval_RestoreThread(scorer->thread);
    bool goes_on = PyErr_CheckSignals() == 0;

    scorer->thread = PyEval_SaveThread();
    return goes_on;
}

static bool score_slice(struct scorer *scorer, const struct rollyard_row *rows, Py_ssize_t first,
                        Py_ssize_t count, PyObject *list)
{
    struct rollyard_error error;

    scorer->thread = PyEval_SaveThread();
    const struct rollyard_result *results =
        rollyard_score(scorer->handle, rows + first, (size_t)count, &error);
    bool lacks_memory = !results && errno == ENOMEM;

    PyEval_RestoreThread(scorer->thread);
    if (!results) {
        if (!PyErr_Occurred())
            raise_error(lacks_memory ? PyExc_MemoryError : scoring_error, &error);
        return false;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *result = result_object(&results[i]);
        bool is_added = result && PyList_Append(list, result) == 0;

        Py_XDECREF(result);
        if (!is_added)
            return false;
    }
    return true;
}

static PyObject *score_rows(struct scorer *scorer, const struct rollyard_row *rows,
                            Py_ssize_t count)
{
    if (scorer->is_busy)
        return PyErr_Format(PyExc_RuntimeError, "the scorer is in use");
    PyObject *list = PyList_New(0);

    scorer->is_busy = true;
    for (Py_ssize_t done = 0; list && done < count; done += SLICE)
        if (!score_slice(scorer, rows, done, Py_MIN(SLICE, count - done), list) ||
            PyErr_CheckSignals() != 0)
            Py_CLEAR(list);
    scorer->is_busy = false;
    return list;
}

/* Borrows the item's UTF-8. False, with no exception, unless it is a str that has such a form. */
static bool borrow_text(PyObject *tuple, Py_ssize_t index, struct rollyard_text *text)
{
    PyObject *item = PyTuple_GetItem(tuple, index);
    Py_ssize_t size = 0;

    text->data = item && PyUnicode_Check(item) ? PyUnicode_AsUTF8AndSize(item, &size) : NULL;
    text->size = (size_t)size;
    if (!text->data)
        PyErr_Clear();
    return text->data != NULL;
}

/* Tuples, since no other thread can change them while the GIL is released. Without `golds`, the
 * texts are whole rows. */
static PyObject *score_tuples(PyObject *self, PyObject *texts, PyObject *golds)
{
    Py_ssize_t count = PyTuple_Size(texts);
    struct rollyard_row *rows = calloc((size_t)count + 1, sizeof *rows);
    bool is_text = !golds || PyTuple_Size(golds) == count;

    if (!rows)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; is_text && i < count; i++)
        is_text =
            golds ? borrow_text(texts, i, &rows[i].response) && borrow_text(golds, i, &rows[i].gold)
                  : borrow_text(texts, i, &rows[i].json);
    PyObject *results = is_text ? score_rows((struct scorer *)self, rows, count)
                        : golds ? Py_NewRef(Py_None)
                                : PyErr_Format(PyExc_TypeError, "each row must be JSON text");

    free(rows);
    return results;
}

static PyObject *score_pairs(PyObject *self, PyObject *arguments)
{
    PyObject *responses;
    PyObject *golds;

    return PyArg_ParseTuple(arguments, "O!O!", &PyTuple_Type, &responses, &PyTuple_Type, &golds)
               ? score_tuples(self, responses, golds)
               : NULL;
}

static PyObject *score_json(PyObject *self, PyObject *arguments)
{
    PyObject *rows;

    return PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &rows) ? score_tuples(self, rows, NULL)
                                                                   : NULL;
}

/* For free(). They borrow from the tuple. */
static const char **borrow_strings(PyObject *tuple)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    const char **texts = calloc((size_t)count + 1, sizeof *texts);

    if (!texts)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; texts && i < count; i++) {
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "s", &texts[i])) {
            free(texts);
            return NULL;
        }
    }
    return texts;
}

static PyObject *new_facilities(PyTypeObject *type, PyObject *arguments,
                                PyObject *Py_UNUSED(keywords))
{
    struct rollyard_error error;
    PyObject *settings;

    if (!PyArg_ParseTuple(arguments, "O!:facilities", &PyTuple_Type, &settings))
        return NULL;
    const char **texts = borrow_strings(settings);
    PyObject *self = texts ? PyType_GenericAlloc(type, 0) : NULL;

    if (self && !(((struct facilities *)self)->handle =
                      rollyard_facilities_new(texts, (size_t)PyTuple_Size(settings), &error))) {
        Py_CLEAR(self);
        raise_error(PyExc_ValueError, &error);
    }
    free(texts);
    return self;
}

static PyObject *stop_facilities(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    PyThreadState *thread = PyEval_SaveThread();

    rollyard_facilities_stop(((struct facilities *)self)->handle);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

static void free_facilities(PyObject *self)
{
    PyObject *type = (PyObject *)Py_TYPE(self);

    rollyard_facilities_free(((struct facilities *)self)->handle);
    PyObject_Free(self);
    Py_DECREF(type);
}

/* Without the GIL, as it may have to load the reward functions. */
static bool open_scorer(struct scorer *scorer, const char *name, PyObject *options)
{
    struct facilities *facilities = (struct facilities *)scorer->facilities;
    size_t count = (size_t)PyTuple_Size(options);
    const char **texts = borrow_strings(options);
    struct rollyard_error error;

    if (!texts)
        return false;
    PyThreadState *thread = PyEval_SaveThread();

    scorer->handle = rollyard_scorer_new_with(facilities ? facilities->handle : NULL, name, texts,
                                              count, &error);
    PyEval_RestoreThread(thread);
    free(texts);
    if (!scorer->handle || !rollyard_scorer_check_options(scorer->handle, &error))
        return raise_error(PyExc_ValueError, &error);
    rollyard_scorer_watch(scorer->handle, handle_signals, scorer);
    return true;
}

static PyObject *new_scorer(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    const char *name;
    PyObject *options;
    PyObject *facilities = NULL;

    if (!PyArg_ParseTuple(arguments, "sO!|O!:scorer", &name, &PyTuple_Type, &options,
                          facilities_type, &facilities))
        return NULL;
    PyObject *self = PyType_GenericAlloc(type, 0);

    if (!self)
        return NULL;
    ((struct scorer *)self)->facilities = Py_XNewRef(facilities);
    if (!open_scorer((struct scorer *)self, name, options))
        Py_CLEAR(self);
    return self;
}

static void free_scorer(PyObject *self)
{
    struct scorer *scorer = (struct scorer *)self;
    PyObject *type = (PyObject *)Py_TYPE(self);

    /* It is busy only in a forked child, where its thread vanished and left it half changed. */
    if (!scorer->is_busy)
        rollyard_scorer_free(scorer->handle);
    Py_XDECREF(scorer->facilities);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *plan(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *request;
    struct rollyard_error error;

    if (!PyArg_ParseTuple(arguments, "s", &request))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    char *reply = rollyard_plan((struct rollyard_text){request, strlen(request)}, &error);

    PyEval_RestoreThread(thread);
    PyObject *text = reply ? text_object((struct rollyard_text){reply, strlen(reply)})
                           : raise_error(PyExc_ValueError, &error);

    free(reply);
    return text;
}

static PyMethodDef scorer_methods[] = {
    {"score_pairs", score_pairs, METH_VARARGS, NULL},
    {"score_json", score_json, METH_VARARGS, NULL},
    {0},
};

static PyType_Slot scorer_slots[] = {
    {Py_tp_new, new_scorer},
    {Py_tp_dealloc, free_scorer},
    {Py_tp_methods, scorer_methods},
    {0},
};

static PyType_Spec scorer_spec = {"rollyard._native.Scorer", sizeof(struct scorer),
                                  .flags = Py_TPFLAGS_DEFAULT, .slots = scorer_slots};

static PyMethodDef facilities_methods[] = {{"stop", stop_facilities, METH_NOARGS, NULL}, {0}};

static PyType_Slot facilities_slots[] = {
    {Py_tp_new, new_facilities},
    {Py_tp_dealloc, free_facilities},
    {Py_tp_methods, facilities_methods},
    {0},
};

static PyType_Spec facilities_spec = {"rollyard._native.Facilities", sizeof(struct facilities),
                                      .flags = Py_TPFLAGS_DEFAULT, .slots = facilities_slots};

/* The part of a response that scorers grade. */
static PyObject *reply_in(PyObject *Py_UNUSED(module), PyObject *response)
{
    struct ry_arena arena = {0};
    char *bytes;
    Py_ssize_t size;

    if (PyBytes_AsStringAndSize(response, &bytes, &size) < 0)
        return NULL;
    struct ry_row row = {.response = {bytes, (size_t)size}};
    struct ry_str text = ry_find_graded_text(&row, false, &arena).text;
    PyObject *reply = arena.failed ? PyErr_NoMemory()
                                   : PyBytes_FromStringAndSize(text.data, (Py_ssize_t)text.size);

    ry_arena_free(&arena);
    return reply;
}

static PyMethodDef functions[] = {
    {"plan", plan, METH_VARARGS, NULL}, {"reply_in", reply_in, METH_O, NULL}, {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "rollyard._native", .m_size = -1,
                                 .m_methods = functions};

static PyObject *import_from(const char *module_name, const char *name)
{
    PyObject *module = PyImport_ImportModule(module_name);
    PyObject *found = module ? PyObject_GetAttrString(module, name) : NULL;

    Py_XDECREF(module);
    return found;
}

static bool set_constants(void)
{
    static const char *const fields[] = {"reward", "status", "extracted",
                                         "reason", "parts",  "extras"};

    for (int i = 0; i < FIELD_COUNT; i++)
        if (!(field_names[i] = PyUnicode_InternFromString(fields[i])))
            return false;
    for (enum rollyard_status i = 0; i <= ROLLYARD_ERROR; i++)
        if (!(status_names[i] = PyUnicode_InternFromString(rollyard_status_name(i))))
            return false;
    return (result_type = import_from("rollyard._result", "Result")) &&
           (scoring_error = import_from("rollyard._errors", "ScoringError")) &&
           (json_loads = import_from("json", "loads")) &&
           (facilities_type = PyType_FromSpec(&facilities_spec));
}

PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = set_constants() ? PyModule_Create(&definition) : NULL;
    PyObject *type = module ? PyType_FromSpec(&scorer_spec) : NULL;

    if (!type || PyModule_AddObjectRef(module, "Scorer", type) != 0 ||
        PyModule_AddObjectRef(module, "Facilities", facilities_type) != 0 ||
        PyModule_AddStringConstant(module, "version", rollyard_version()) != 0 ||
        !ry_python_add_games(module))
        Py_CLEAR(module);
    Py_XDECREF(type);
    return module;
}
