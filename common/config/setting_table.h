/* setting_table.h: the settings of a kind of job, read from JSON into its own struct. Messages name
 * a key `like_this`. */
#ifndef RY_CONFIG_SETTING_TABLE_H
#define RY_CONFIG_SETTING_TABLE_H

#include "common/base/error.h"
#include "common/base/text.h"

#include <jansson.h>

enum { RY_MOST_JOB_SETTINGS = 64, RY_LONGEST_SHOWN = 60 };

enum ry_setting_type {
    RY_SETTING_COUNT,  /* size_t */
    RY_SETTING_WHOLE,  /* double */
    RY_SETTING_NUMBER, /* double */
    RY_SETTING_TIME,   /* double */
    RY_SETTING_SIZE,   /* size_t */
    RY_SETTING_SWITCH,
    RY_SETTING_TEXT,
    RY_SETTING_LIST,
    RY_SETTING_OBJECT,
};

struct ry_job_setting {
    const char *key;
    enum ry_setting_type type;
    unsigned offset;
    double least;
    double most;
    const char *fallback; /* JSON; NULL for none. */
    bool may_change;      /* Between one start of a job and the next. */
    const char *help;
};

struct ry_setting_table {
    const struct ry_job_setting *rows;
    size_t count;
};

/* Sets the member of `values`, and puts the value's one spelling in `json`, from which that member
 * may borrow. Text does for a number. */
bool ry_job_setting_read(const struct ry_job_setting *setting, json_t *given, json_t *json,
                         void *values, struct ry_error *error);

/* The same for every row. Other keys are left for the caller to judge. */
bool ry_setting_table_read(const struct ry_setting_table *table, json_t *given, json_t *json,
                           void *values, struct ry_error *error);

bool ry_setting_table_has(const struct ry_setting_table *table, struct ry_str key);

/* Fails, naming the first difference in what may not change. */
bool ry_setting_table_agree(const struct ry_setting_table *table, const json_t *old,
                            const json_t *new, struct ry_error *error);

struct ry_shown {
    char text[RY_LONGEST_SHOWN + 4];
};

/* For a message. `value` may be NULL. */
struct ry_shown ry_show_setting(const json_t *value);

#endif
