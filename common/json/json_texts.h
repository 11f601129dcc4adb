/* json_texts.h: the JSON inside a gold, `extra_info` or a reply, as the scorers read it. */
#ifndef RY_JSON_JSON_TEXTS_H
#define RY_JSON_JSON_TEXTS_H

#include "common/json/json_scan.h"

struct ry_texts {
    struct ry_str *items;
    size_t count;
};

/* False unless all of the text, but for white space around it, is one value. */
bool ry_json_read_whole(struct ry_str text, struct ry_json_value *value);

/* Null unless that value is an object. */
struct ry_json_value ry_json_whole_object(struct ry_str text);

/* Sets the first item of a list, and returns 1 if that is all or 2 if not; else returns 0. */
size_t ry_json_first(struct ry_str json, struct ry_json_value *first);

/* Null unless `text` starts with a valid object. */
struct ry_json_value ry_json_object_in(struct ry_str text);

/* A string's content, and anything else as it was written; null is Python's "None". */
struct ry_str ry_json_as_text(struct ry_json_value value, struct ry_arena *arena);

static inline struct ry_str ry_json_text_or_empty(struct ry_json_value value,
                                                  struct ry_arena *arena)
{
    return value.type == RY_JSON_NULL ? RY_STR("") : ry_json_as_text(value, arena);
}

/* A list's items, an object's values, nothing for null, or else the one value. */
struct ry_texts ry_json_as_texts(struct ry_json_value value, struct ry_arena *arena);

#endif
