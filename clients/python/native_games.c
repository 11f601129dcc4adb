#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "clients/python/native_games.h"
#include "rollout-manager/selfplay/games/game.h"

/* It never changes, and keeps the positions before it alive. */
struct position {
    PyObject base;
    const struct ry_game *game;
    struct position *parent;
    ry_move last_move;
    struct ry_position state;
};

static PyObject *raise_value_error(const struct ry_error *error)
{
    /* Unlike a plain string, a format may end in the middle of a character. */
    return PyErr_Format(PyExc_ValueError, "%s", error->message);
}

/* Takes `item`, which may be NULL. On failure the list goes too. */
static void append_or_clear(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) != 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *new_position(PyTypeObject *type, PyObject *arguments,
                              PyObject *Py_UNUSED(keywords))
{
    const char *name, *fen;
    Py_ssize_t fen_size;
    struct ry_position state;
    struct ry_error error;

    if (!PyArg_ParseTuple(arguments, "sz#:position", &name, &fen, &fen_size))
        return NULL;
    const struct ry_game *game = ry_game_find(name, &error);

    if (!game)
        return raise_value_error(&error);
    if (!fen)
        game->start(&state);
    else if (!game->read_fen)
        return PyErr_Format(PyExc_ValueError, "%s has no FEN; give its moves", game->name);
    else if (!game->read_fen((struct ry_str){fen, (size_t)fen_size}, &state, &error))
        return raise_value_error(&error);
    struct position *self = (struct position *)PyType_GenericAlloc(type, 0);

    if (self) {
        self->game = game;
        self->state = state;
    }
    return (PyObject *)self;
}

/* In a loop, as a long game would overflow the stack. */
static void free_position(PyObject *self)
{
    PyObject *type = (PyObject *)Py_TYPE(self);
    struct position *parent = ((struct position *)self)->parent;

    PyObject_Free(self);
    Py_DECREF(type);
    while (parent && Py_REFCNT(&parent->base) == 1) {
        struct position *orphan = parent;

        parent = orphan->parent;
        orphan->parent = NULL;
        Py_DECREF(&orphan->base);
    }
    Py_XDECREF((PyObject *)parent);
}

static bool read_index(const struct position *self, PyObject *index, ry_move *move)
{
    ry_move moves[RY_MOST_MOVES];
    struct ry_ending ending;
    Py_ssize_t wanted = PyNumber_AsSsize_t(index, NULL);

    if (PyErr_Occurred())
        return false;
    unsigned count = self->game->moves(&self->state, moves, &ending);

    for (unsigned i = 0; i < count; i++)
        if ((*move = moves[i]) == wanted)
            return true;
    if (count)
        PyErr_Format(PyExc_ValueError, "index %S is not a legal move", index);
    else
        PyErr_Format(PyExc_ValueError, "index %S comes after the end of the game (%s)", index,
                     ry_end_reason_name(ending.reason));
    return false;
}

/* From its text or its index. */
static bool read_move(const struct position *self, PyObject *given, ry_move *move)
{
    struct ry_error error;
    Py_ssize_t size;

    if (!PyUnicode_Check(given))
        return read_index(self, given, move);
    const char *text = PyUnicode_AsUTF8AndSize(given, &size);

    if (!text)
        return false;
    if (ry_game_read_move(self->game, &self->state, (struct ry_str){text, (size_t)size}, move,
                          &error))
        return true;
    raise_value_error(&error);
    return false;
}

static PyObject *play(PyObject *object, PyObject *given)
{
    struct position *self = (struct position *)object;
    ry_move move;

    if (!read_move(self, given, &move))
        return NULL;
    struct position *next = (struct position *)PyType_GenericAlloc(Py_TYPE(object), 0);

    if (next) {
        next->game = self->game;
        next->parent = (struct position *)Py_NewRef(object);
        next->last_move = move;
        self->game->play(&self->state, move, &next->state);
    }
    return (PyObject *)next;
}

static PyObject *name_move(PyObject *object, PyObject *given)
{
    const struct position *self = (struct position *)object;
    char text[RY_MOVE_TEXT_SIZE], san[RY_MOVE_TEXT_SIZE];
    ry_move move;

    if (!read_move(self, given, &move))
        return NULL;
    self->game->write_move(&self->state, move, text);
    if (self->game->write_san)
        self->game->write_san(&self->state, move, san);
    return Py_BuildValue("iss", move, text, self->game->write_san ? san : text);
}

static PyObject *legal_moves(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    const struct position *self = (struct position *)object;
    ry_move moves[RY_MOST_MOVES];
    struct ry_ending ending;
    char text[RY_MOVE_TEXT_SIZE];
    unsigned count = self->game->moves(&self->state, moves, &ending);
    PyObject *list = PyList_New(0);

    for (unsigned i = 0; list && i < count; i++) {
        self->game->write_move(&self->state, moves[i], text);
        append_or_clear(&list, Py_BuildValue("si", text, moves[i]));
    }
    return list;
}

static PyObject *labels(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    const struct position *self = (struct position *)object;
    char text[RY_MOVE_TEXT_SIZE];
    PyObject *list = PyList_New(0);

    for (ry_move move = 0; list && move < (ry_move)self->game->policy_size; move++) {
        self->game->write_move(&self->state, move, text);
        append_or_clear(&list, PyUnicode_FromString(text));
    }
    return list;
}

static PyObject *history(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    PyObject *list = PyList_New(0);

    for (struct position *each = (struct position *)object; list && each->parent;
         each = each->parent)
        append_or_clear(&list, PyLong_FromLong(each->last_move));
    if (list && PyList_Reverse(list) != 0)
        Py_CLEAR(list);
    return list;
}

static PyObject *ending(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    const struct position *self = (struct position *)object;
    ry_move moves[RY_MOST_MOVES];
    struct ry_ending found;

    if (self->game->moves(&self->state, moves, &found))
        Py_RETURN_NONE;
    return Py_BuildValue("is", found.value, ry_end_reason_name(found.reason));
}

static PyObject *planes(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    const struct position *self = (struct position *)object;
    size_t size = ry_game_input_size(self->game) * sizeof(float);
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)size);

    if (bytes)
        self->game->encode(&self->state, (void *)PyByteArray_AsString(bytes));
    return bytes;
}

static PyObject *phase(PyObject *object, PyObject *arguments)
{
    const struct position *self = (struct position *)object;
    int count, is_by_move_count;

    if (!PyArg_ParseTuple(arguments, "ip:phase", &count, &is_by_move_count))
        return NULL;
    if (count < 1 || count > RY_MOST_PHASES)
        return PyErr_Format(PyExc_ValueError, "there can be 1 to %d phases, not %d", RY_MOST_PHASES,
                            count);
    enum ry_phase_rule rule = is_by_move_count ? RY_PHASES_BY_MOVE_COUNT : RY_PHASES_BY_MATERIAL;

    return PyLong_FromUnsignedLong(self->game->phase(&self->state, rule, (unsigned)count));
}

static PyObject *key(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    const struct position *self = (struct position *)object;

    return PyLong_FromUnsignedLongLong(self->game->key(&self->state));
}

static PyObject *ply(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromUnsignedLong(((struct position *)object)->state.ply);
}

static PyObject *describe_game(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    const struct ry_game *game = ((struct position *)object)->game;

    return Py_BuildValue("s(III)", game->name, game->planes, game->height, game->width);
}

static PyObject *game_names(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    PyObject *list = PyList_New(0);

    for (size_t i = 0; list && ry_game_at(i); i++)
        append_or_clear(&list, PyUnicode_FromString(ry_game_at(i)->name));
    return list;
}

static PyMethodDef methods[] = {
    {"describe_game", describe_game, METH_NOARGS, NULL},
    {"ending", ending, METH_NOARGS, NULL},
    {"history", history, METH_NOARGS, NULL},
    {"key", key, METH_NOARGS, NULL},
    {"labels", labels, METH_NOARGS, NULL},
    {"legal_moves", legal_moves, METH_NOARGS, NULL},
    {"name_move", name_move, METH_O, NULL},
    {"phase", phase, METH_VARARGS, NULL},
    {"planes", planes, METH_NOARGS, NULL},
    {"play", play, METH_O, NULL},
    {"ply", ply, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, new_position},
    {Py_tp_dealloc, free_position},
    {Py_tp_methods, methods},
    {0},
};

static PyType_Spec spec = {"rollyard._native.Position", sizeof(struct position),
                           .flags = Py_TPFLAGS_DEFAULT, .slots = slots};

static PyMethodDef functions[] = {{"game_names", game_names, METH_NOARGS, NULL}, {0}};

bool ry_python_add_games(PyObject *module)
{
    PyObject *type = PyType_FromSpec(&spec);
    bool is_added = type && PyModule_AddObjectRef(module, "Position", type) == 0 &&
                    PyModule_AddFunctions(module, functions) == 0;

    Py_XDECREF(type);
    return is_added;
}
