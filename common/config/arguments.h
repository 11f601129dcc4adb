/* arguments.h: a command line, read against a table of flags.
 *
 * getopt would take the gold answer "-3" or "-x+1" for a flag; here only a listed flag is one. */
#ifndef RY_CONFIG_ARGUMENTS_H
#define RY_CONFIG_ARGUMENTS_H

#include "common/base/error.h"
#include "common/base/text.h"

enum ry_exit { RY_EXIT_OK, RY_EXIT_FAILED, RY_EXIT_USAGE };

enum { RY_MAX_REPEATS = 64 };

struct ry_argument_list {
    const char *items[RY_MAX_REPEATS];
    size_t count;
};

/* As many as the command line has. `items` is for free(), after a failure too. */
struct ry_operand_list {
    const char **items;
    size_t count;
};

/* A flag takes a value, as "--name VALUE" or "--name=VALUE". Set `is_on`, or else
 * `value`, which gets the last, or `list`, which gets all, or both. */
struct ry_flag {
    const char *name;
    const char *short_name; /* NULL for none. */
    const char **value;
    struct ry_argument_list *list;
    bool is_switch; /* Then "--name" alone has the value "true". */
    bool *is_on;    /* A switch whose text is not needed. */

    /* An entry with this is no flag. It gets the operands, of which there may then be any number.
     */
    struct ry_operand_list *operands;
};

struct ry_arguments {
    struct ry_argument_list operands;
    bool wants_help;
};

/* `flags` ends with a NULL name. The results borrow from `arguments`. */
bool ry_read_arguments(int count, char **arguments, const struct ry_flag *flags,
                       struct ry_arguments *result, struct ry_error *error);

/* For a command that takes only flags. */
bool ry_has_no_operands(const struct ry_arguments *given, struct ry_error *error);

/* A flag's value as a whole number. Leaves `count` alone where `text` is NULL. */
bool ry_read_count(const char *flag, const char *text, unsigned least, unsigned most,
                   unsigned *count, struct ry_error *error);

#endif
