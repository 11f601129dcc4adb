/* id_list.h: token ids as text, each with a comma after it: "12,7,". They stay text from the engine
 * that gave them to the one that is sent them, and two lists are joined by appending. */
#ifndef RY_MANAGER_EPISODES_ID_LIST_H
#define RY_MANAGER_EPISODES_ID_LIST_H

#include "common/base/buffer.h"

/* From the inside of a JSON list without spaces, in place. */
static inline void ry_ids_from_json(struct ry_buffer *list)
{
    if (list->size)
        ry_buffer_append_char(list, ',');
}

/* Back to that. */
static inline struct ry_str ry_ids_as_json(struct ry_str ids)
{
    return ry_str_slice(ids, 0, ids.size - (ids.size > 0));
}

size_t ry_ids_count(struct ry_str ids);

/* The size of the ids with which both begin, or end. */
size_t ry_ids_shared_start(struct ry_str a, struct ry_str b);
size_t ry_ids_shared_end(struct ry_str a, struct ry_str b);

/* The size of the first `count`. */
size_t ry_ids_skip(struct ry_str ids, size_t count);

/* The last `count`, or all if there are fewer. */
struct ry_str ry_ids_last(struct ry_str ids, size_t count);

/* Where `part`, which must not be empty, first is from `from` on; or RY_NOT_FOUND. */
size_t ry_ids_find(struct ry_str ids, size_t from, struct ry_str part);

#endif
