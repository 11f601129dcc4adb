#include "common/config/arguments.h"

#include "common/base/values.h"

#include <stdlib.h>

static bool add(struct ry_argument_list *list, const char *item, struct ry_error *error)
{
    if (list->count == RY_MAX_REPEATS)
        return ry_fail(error, "too many arguments");
    list->items[list->count++] = item;
    return true;
}

static bool add_operand(const struct ry_flag *flags, int most, const char *item,
                        struct ry_arguments *result, struct ry_error *error)
{
    while (flags->name && !flags->operands)
        flags++;
    struct ry_operand_list *list = flags->operands;

    if (!list)
        return add(&result->operands, item, error);
    if (!list->items && !(list->items = ry_allocate((size_t)most * sizeof *list->items, error)))
        return false;
    list->items[list->count++] = item;
    return true;
}

static const struct ry_flag *find_flag(const struct ry_flag *flags, struct ry_str name)
{
    for (; flags->name; flags++)
        if (!flags->operands && (ry_str_is(name, flags->name) ||
                                 (flags->short_name && ry_str_is(name, flags->short_name))))
            return flags;
    return NULL;
}

bool ry_read_arguments(int count, char **arguments, const struct ry_flag *flags,
                       struct ry_arguments *result, struct ry_error *error)
{
    bool takes_flags = true;

    *result = (struct ry_arguments){0};
    for (int i = 0; i < count; i++) {
        const char *argument = arguments[i];
        struct ry_str name = {argument, strcspn(argument, "=")};
        const struct ry_flag *flag = takes_flags ? find_flag(flags, name) : NULL;

        if (flag && flag->is_on) {
            if (!ry_read_switch(argument[name.size] ? argument + name.size + 1 : "true",
                                flag->is_on))
                return ry_fail(error, "%s takes no value", flag->name);
        } else if (flag && flag->value && flag->is_switch && !argument[name.size]) {
            *flag->value = "true";
        } else if (flag) {
            if (!argument[name.size] && ++i == count)
                return ry_fail(error, "%s needs a value", argument);
            const char *value = argument[name.size] ? argument + name.size + 1 : arguments[i];

            if (flag->value)
                *flag->value = value;
            if (flag->list && !add(flag->list, value, error))
                return false;
        } else if (takes_flags &&
                   (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0)) {
            result->wants_help = true;
        } else if (takes_flags && strcmp(argument, "--") == 0) {
            takes_flags = false;
        } else if (takes_flags && ry_str_has_at(name, 0, "--") &&
                   ry_is_letter(ry_str_at(name, 2))) {
            return ry_fail(error, "unknown flag %.*s", RY_STR_ARG(name));
        } else if (!add_operand(flags, count, argument, result, error)) {
            return false;
        }
    }
    return true;
}

bool ry_has_no_operands(const struct ry_arguments *given, struct ry_error *error)
{
    return !given->operands.count ||
           ry_fail(error, "unexpected argument \"%s\"", given->operands.items[0]);
}

bool ry_read_count(const char *flag, const char *text, unsigned least, unsigned most,
                   unsigned *count, struct ry_error *error)
{
    return !text || ry_read_whole(text, least, most, count) ||
           ry_fail(error, "%s must be a whole number from %u to %u, not \"%s\"", flag, least, most,
                   text);
}
