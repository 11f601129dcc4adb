/* fields.h: reads a request's JSON objects by tables of their members, and names the place of what
 * is wrong, as in "messages[3].content[0].text". It builds no tree. */
#ifndef RY_MANAGER_CHAT_FIELDS_H
#define RY_MANAGER_CHAT_FIELDS_H

#include "common/json/json_scan.h"

/* A value and its place. A member that is absent is null, with empty text. */
struct ry_chat_field {
    struct ry_json_value value;
    const struct ry_chat_field *parent; /* NULL for the whole document. */
    const char *key;                    /* NULL for an element of a list. */
    size_t index;
};

enum {
    RY_TAKES_BOOLEAN = 1 << RY_JSON_BOOLEAN,
    RY_TAKES_NUMBER = 1 << RY_JSON_NUMBER,
    RY_TAKES_TEXT = 1 << RY_JSON_STRING,
    RY_TAKES_LIST = 1 << RY_JSON_ARRAY,
    RY_TAKES_OBJECT = 1 << RY_JSON_OBJECT,
    RY_REQUIRED = RY_TAKES_OBJECT << 1, /* Otherwise null is taken too. */
};

struct ry_field_rule {
    const char *key;
    unsigned takes;
    const char *refusal; /* If set, why any value but null, false, 0 and [] is refused. */
};

struct ry_field_table {
    const struct ry_field_rule *rules;
    size_t count;
    bool skips_unknown; /* Otherwise a key without a rule is refused. */
};

/* The table of an array of rules for all the keys that there may be, or for only some. */
#define RY_ALL_FIELDS(rules) (&(const struct ry_field_table){rules, RY_COUNT(rules), false})
#define RY_SOME_FIELDS(rules) (&(const struct ry_field_table){rules, RY_COUNT(rules), true})

/* Borrows both. Every function below that fails has set the error. */
struct ry_field_reader {
    struct ry_arena *arena;
    struct ry_error *error;
    bool has_failed;
};

/* Returns false. */
bool ry_field_refuse(struct ry_field_reader *reader, const struct ry_chat_field *field,
                     const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Refuses a text as "X is not supported: `advice`". */
bool ry_field_unsupported(struct ry_field_reader *reader, const struct ry_chat_field *field,
                          const char *advice);

/* Fills a field for each rule. They borrow `object`, whose JSON need not have been checked. A null
 * object has no members. A repeated key is refused. */
bool ry_fields_read(struct ry_field_reader *reader, const struct ry_chat_field *object,
                    const struct ry_field_table *table, struct ry_chat_field *fields);

/* A walk through a list of objects. */
struct ry_field_walk {
    struct ry_json_cursor cursor;
    struct ry_json_items items;
    struct ry_chat_field element; /* Only its place. */
};

/* It borrows `list`. Anything but a list has no elements. */
struct ry_field_walk ry_field_walk(const struct ry_chat_field *list);

/* Reads the next object's fields, which borrow the walk. False at the end, and once the reader has
 * failed. */
bool ry_fields_next(struct ry_field_reader *reader, struct ry_field_walk *walk,
                    const struct ry_field_table *table, struct ry_chat_field *fields);

/* Decodes a text, which then borrows from the JSON or the arena. Null gives empty text. */
bool ry_field_text(struct ry_field_reader *reader, const struct ry_chat_field *field,
                   struct ry_str *text);

/* The same, and refuses null. */
bool ry_field_required_text(struct ry_field_reader *reader, const struct ry_chat_field *field,
                            struct ry_str *text);

static inline bool ry_field_is_given(const struct ry_chat_field *field)
{
    return field->value.type != RY_JSON_NULL;
}

static inline bool ry_field_is_true(const struct ry_chat_field *field)
{
    return ry_str_is(field->value.text, "true");
}

static inline bool ry_field_is(const struct ry_chat_field *field, const char *word)
{
    return field->value.type == RY_JSON_STRING &&
           ry_str_is(ry_json_string_body(field->value), word);
}

#endif
