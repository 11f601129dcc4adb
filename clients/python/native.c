/* rollyard._native: the C library, for every CPython from 3.10. Its types are in _native.pyi. */
#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "clients/c/rollyard.h"
#include "common/clock.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

/* Signals are handled between slices. Taking the GIL back can cost 5 ms, so slices grow. */
enum { FIRST_SLICE = 64, LARGEST_SLICE = 4096 };
static const double SLICE_SECONDS = 0.05;

enum { REWARD, STATUS, EXTRACTED, REASON, PARTS, FIELD_COUNT };

/* Set at import, and never freed. */
static PyObject *result_type;
static PyObject *json_loads;
static PyObject *field_names[FIELD_COUNT];
static PyObject *status_names[ROLLYARD_ERROR + 1];

struct scorer {
    PyObject base;
    struct rollyard_scorer *handle;
    bool is_busy;
};

static PyObject *text_object(struct rollyard_text text)
{
    return text.data ? PyUnicode_DecodeUTF8(text.data, (Py_ssize_t)text.size, "replace")
                     : Py_NewRef(Py_None);
}

static PyObject *raise_value_error(const struct rollyard_error *error)
{
    PyObject *message = text_object((struct rollyard_text){error->message, strlen(error->message)});

    if (message)
        PyErr_SetObject(PyExc_ValueError, message);
    Py_XDECREF(message);
    return NULL;
}

static PyObject *parts_object(struct rollyard_text parts)
{
    return parts.data ? PyObject_CallFunction(json_loads, "N", text_object(parts))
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
        set_field(object, PARTS, parts_object(result->parts)))
        return object;
    Py_XDECREF(object);
    return NULL;
}

static bool score_slice(struct scorer *scorer, const struct rollyard_row *rows, Py_ssize_t first,
                        Py_ssize_t count, PyObject *list)
{
    PyThreadState *thread = PyEval_SaveThread();
    const struct rollyard_result *results =
        rollyard_score(scorer->handle, rows + first, (size_t)count, NULL);

    PyEval_RestoreThread(thread);
    if (!results) {
        PyErr_NoMemory();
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
    Py_ssize_t slice = FIRST_SLICE;

    scorer->is_busy = true;
    for (Py_ssize_t done = 0; list && done < count;) {
        Py_ssize_t size = Py_MIN(slice, count - done);
        double started = ry_now();

        if (!score_slice(scorer, rows, done, size, list) || PyErr_CheckSignals() != 0)
            Py_CLEAR(list);
        done += size;
        slice = ry_now() - started < SLICE_SECONDS ? Py_MIN(2 * slice, LARGEST_SLICE) : FIRST_SLICE;
    }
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

static struct rollyard_scorer *open_handle(const char *name, PyObject *options)
{
    Py_ssize_t count = PyTuple_Size(options);
    const char **texts = calloc((size_t)count + 1, sizeof *texts);
    struct rollyard_scorer *handle = NULL;
    struct rollyard_error error;
    Py_ssize_t read = 0;

    if (!texts) {
        PyErr_NoMemory();
        return NULL;
    }
    while (read < count && PyArg_Parse(PyTuple_GetItem(options, read), "s", &texts[read]))
        read++;
    if (read == count && !(handle = rollyard_scorer_new(name, texts, (size_t)count, &error)))
        raise_value_error(&error);
    free(texts);
    return handle;
}

static PyObject *new_scorer(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    const char *name;
    PyObject *options;

    (void)keywords;
    if (!PyArg_ParseTuple(arguments, "sO!:scorer", &name, &PyTuple_Type, &options))
        return NULL;
    PyObject *self = PyType_GenericAlloc(type, 0);

    if (self && !(((struct scorer *)self)->handle = open_handle(name, options)))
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
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *plan(PyObject *module, PyObject *arguments)
{
    const char *request;
    struct rollyard_error error;

    (void)module;
    if (!PyArg_ParseTuple(arguments, "s", &request))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    char *reply = rollyard_plan((struct rollyard_text){request, strlen(request)}, &error);

    PyEval_RestoreThread(thread);
    PyObject *text = reply ? text_object((struct rollyard_text){reply, strlen(reply)})
                           : raise_value_error(&error);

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

static PyMethodDef functions[] = {{"plan", plan, METH_VARARGS, NULL}, {0}};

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
    static const char *const fields[] = {"reward", "status", "extracted", "reason", "parts"};

    for (int i = 0; i < FIELD_COUNT; i++)
        if (!(field_names[i] = PyUnicode_InternFromString(fields[i])))
            return false;
    for (enum rollyard_status i = 0; i <= ROLLYARD_ERROR; i++)
        if (!(status_names[i] = PyUnicode_InternFromString(rollyard_status_name(i))))
            return false;
    return (result_type = import_from("rollyard._result", "Result")) &&
           (json_loads = import_from("json", "loads"));
}

PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = set_constants() ? PyModule_Create(&definition) : NULL;
    PyObject *type = module ? PyType_FromSpec(&scorer_spec) : NULL;

    if (!type || PyModule_AddObjectRef(module, "Scorer", type) != 0 ||
        PyModule_AddStringConstant(module, "version", rollyard_version()) != 0)
        Py_CLEAR(module);
    Py_XDECREF(type);
    return module;
}
