/* symbol.h: functions of a library that was loaded with dlopen. */
#ifndef RY_OS_SYMBOL_H
#define RY_OS_SYMBOL_H

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

/* `function` points to a function pointer, which becomes NULL if there is no such name. */
static inline bool ry_find_symbol(void *library, const char *name, void *function)
{
    void *symbol = dlsym(library, name);

    memcpy(function, &symbol, sizeof symbol);
    return symbol != NULL;
}

#endif
