/* json_row.h: one JSON object as a row. */
#ifndef RY_ROWS_JSON_ROW_H
#define RY_ROWS_JSON_ROW_H

#include "common/base/arena.h"
#include "common/rows/json_layout.h"
#include "common/rows/row.h"

/* The row borrows from `json` and `arena`. After a failure it still has its id and group, if those
 * could be read. `layouts` are NULL, or are kept from row to row. */
bool ry_row_from_json(struct ry_str json, const struct ry_column_names *names,
                      struct ry_json_layouts *layouts, struct ry_arena *arena, struct ry_row *row,
                      struct ry_error *error);

/* Only finds each field's value, which is null where there is none, after a failure too. */
bool ry_fields_from_json(struct ry_str json, const struct ry_column_names *names,
                         struct ry_arena *arena, struct ry_json_value fields[RY_FIELD_COUNT],
                         struct ry_error *error);

#endif
