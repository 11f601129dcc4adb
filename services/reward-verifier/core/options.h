/* options.h: scorers' options: the texts that a user gives, and the tables that type them. */
#ifndef RY_VERIFIER_CORE_OPTIONS_H
#define RY_VERIFIER_CORE_OPTIONS_H

#include "common/base/values.h"
#include "common/scoring/scorer_list.h"

/* Borrowed strings of the form KEY=VALUE. A KEY alone means KEY=true, and the last one wins. */
struct ry_options {
    const char *const *items;
    size_t count;
};

/* The comments give the type of the destination. */
enum ry_option_type {
    RY_OPTION_SWITCH,   /* bool */
    RY_OPTION_NUMBER,   /* double, from `least` to below `bound` */
    RY_OPTION_WHOLE,    /* double, a whole number from `least` to below `bound` */
    RY_OPTION_TIME,     /* double, in seconds above 0 */
    RY_OPTION_SIZE,     /* double, in bytes from `least` */
    RY_OPTION_TEXT,     /* const char *, which borrows */
    RY_OPTION_CHOICE,   /* unsigned, the index of a word in `placeholder`, as in "a|b|c" */
    RY_OPTION_REPEATED, /* None: the scorer takes every occurrence with ry_option_value. */
};

/* A table of these ends with a NULL key. */
struct ry_option {
    const char *key;
    const char *placeholder; /* For help; NULL for a switch. */
    enum ry_option_type type;
    size_t offset; /* Of the destination, in the table's own struct. */
    const char *help;
    const char *fallback; /* The default. Without one, an absent option is false, NULL or NaN. */
    double least;
    double bound;
};

/* NULL unless the option has that key. */
const char *ry_option_value(const char *option, const char *key);

/* NULL where the key is absent. */
const char *ry_option_text(const struct ry_options *options, const char *key);

/* NULL where the table, which may be NULL, has no such key. */
const struct ry_option *ry_option_find(const struct ry_option *table, struct ry_str key);

/* Reads every row of the table, which may be NULL, into the zeroed `values`. */
bool ry_options_read(const struct ry_options *options, const struct ry_option *table, void *values,
                     struct ry_error *error);

/* KEY, or KEY=PLACEHOLDER. */
struct ry_words ry_option_form(const struct ry_option *option);

#endif
