/* json_layout.h: the rows of a file have few layouts: the same members in the same order. The last
 * ones are remembered, so that a row is compared with them and no name need be looked up. */
#ifndef RY_ROWS_JSON_LAYOUT_H
#define RY_ROWS_JSON_LAYOUT_H

#include "common/json/json_scan.h"
#include "common/rows/columns.h"

enum { RY_LAYOUTS = 4, RY_LAYOUT_MEMBERS = 24 };

struct ry_json_layout {
    size_t count;
    struct ry_layout_member {
        struct ry_str lead; /* All since the value before, such as `, "response": `. */
        enum ry_json_type type;
    } members[RY_LAYOUT_MEMBERS];
    struct ry_str tail;
    size_t chosen[RY_FIELD_COUNT];
};

/* Zero is none. They borrow the text of the rows that they were learned from, and
 * hold only for rows that are read with the same column names. */
struct ry_json_layouts {
    size_t learned;
    struct ry_json_layout latest[RY_LAYOUTS];
};

/* From a row that is valid. It may spoil `columns`. Nothing is learned if the row's values, and not
 * only their names and types, decide which column is which. */
void ry_json_layouts_learn(struct ry_json_layouts *layouts, struct ry_str json,
                           const struct ry_column_names *names, struct ry_column *columns,
                           const struct ry_json_value *values, size_t count);

/* As ry_fields_from_json, if the row is valid and has one of the layouts. A response that is a
 * string may be decoded on the way, into `arena`; if not, `response` has NULL data. */
bool ry_json_layouts_read(const struct ry_json_layouts *layouts, struct ry_str json,
                          struct ry_arena *arena, struct ry_json_value fields[RY_FIELD_COUNT],
                          struct ry_str *response);

#endif
