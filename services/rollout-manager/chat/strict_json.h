/* strict_json.h: json_scan.h tolerates more than the parsers of engines and SDKs do. These keep the
 * difference from them. */
#ifndef RY_MANAGER_CHAT_STRICT_JSON_H
#define RY_MANAGER_CHAT_STRICT_JSON_H

#include "common/json/json_scan.h"

/* Well below what json_scan.h reads, as an echo nests the value in a request. */
enum { RY_PORTABLE_JSON_DEPTH = 64 };

/* As ry_json_write_value for a value in UTF-8, but a plain copy where nothing needs mending. */
void ry_json_append_strict(struct ry_buffer *out, struct ry_str json);

/* Whether every parser takes an accepted value, and reads the same from it: it is strict JSON, no
 * deeper than the limit, without a repeated key, a lone surrogate or a number beyond doubles. */
bool ry_json_is_portable(struct ry_str json, struct ry_arena *scratch);

#endif
