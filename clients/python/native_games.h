/* native_games.h: the part of rollyard._native that rollyard.games stands on. Python.h comes first.
 */
#ifndef RY_PYTHON_NATIVE_GAMES_H
#define RY_PYTHON_NATIVE_GAMES_H

#include <stdbool.h>

/* False, with an exception, on failure. */
bool ry_python_add_games(PyObject *module);

#endif
