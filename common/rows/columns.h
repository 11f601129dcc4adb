/* columns.h: which of a file's columns is the response, which the gold, and so on. */
#ifndef RY_ROWS_COLUMNS_H
#define RY_ROWS_COLUMNS_H

#include "common/base/error.h"
#include "common/base/text.h"

enum ry_field {
    RY_FIELD_RESPONSE,
    RY_FIELD_PROMPT,
    RY_FIELD_GOLD,
    RY_FIELD_ID,
    RY_FIELD_GROUP,
    RY_FIELD_SCORER,
    RY_FIELD_DATA_SOURCE,
    RY_FIELD_EXTRA_INFO,
    RY_FIELD_EARLIER_REWARD,
    RY_FIELD_OPTIONS,
    RY_FIELD_TOOLS,
    RY_FIELD_TOOL_CALLS,
    RY_FIELD_PROMPT_ENDING,
    RY_FIELD_FINISH_REASON,
    RY_FIELD_COUNT,
};

/* What a row must have beside its gold. The last needs no gold, as an agent may give the reward. */
enum ry_needs { RY_NEEDS_RESPONSES, RY_NEEDS_PROMPTS, RY_NEEDS_ONLY_GOLDS, RY_NEEDS_ONLY_PROMPTS };

/* As the name of the options' column, it says that the file's `options` are something else. */
#define RY_NO_COLUMN "none"

/* Columns that the user named; NULL where the usual names apply. A dot reaches into an object. */
struct ry_column_names {
    const char *of[RY_FIELD_COUNT];
    enum ry_needs needs;
};

struct ry_column {
    struct ry_str name;
    struct ry_str value; /* Where known: two columns that agree are no ambiguity. */
    bool is_null;        /* Chosen only when nothing else is. */
};

/* The field's canonical column name. */
const char *ry_field_name(enum ry_field field);

bool ry_field_is_needed(enum ry_field field, enum ry_needs needs);

/* Whether a wanted column may be nested in the object called `name`. */
bool ry_columns_look_inside(const struct ry_column_names *names, struct ry_str name);

/* Sets each field's index in `columns`, or RY_NOT_FOUND. Fails, naming the columns, if one that is
 * needed is missing, or any is ambiguous; the other fields are set even then. */
bool ry_columns_choose(const struct ry_column_names *names, const struct ry_column *columns,
                       size_t count, size_t chosen[RY_FIELD_COUNT], struct ry_error *error);

#endif
