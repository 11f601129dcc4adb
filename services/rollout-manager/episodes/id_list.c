#include "rollout-manager/episodes/id_list.h"

static bool starts_id(struct ry_str ids, size_t at)
{
    return !at || ids.data[at - 1] == ',';
}

size_t ry_ids_count(struct ry_str ids)
{
    return ry_str_count_byte(ids, ',');
}

size_t ry_ids_shared_start(struct ry_str a, struct ry_str b)
{
    size_t size = ry_str_shared_start(a, b);

    while (!starts_id(a, size))
        size--;
    return size;
}

size_t ry_ids_shared_end(struct ry_str a, struct ry_str b)
{
    size_t size = 0;

    while (size < a.size && size < b.size && a.data[a.size - 1 - size] == b.data[b.size - 1 - size])
        size++;
    while (size && !(starts_id(a, a.size - size) && starts_id(b, b.size - size)))
        size--;
    return size;
}

size_t ry_ids_skip(struct ry_str ids, size_t count)
{
    size_t size = 0;

    while (count && size < ids.size)
        count -= ids.data[size++] == ',';
    return size;
}

struct ry_str ry_ids_last(struct ry_str ids, size_t count)
{
    size_t start = ids.size;

    while (count && start)
        count -= starts_id(ids, --start);
    return ry_str_from(ids, start);
}

size_t ry_ids_find(struct ry_str ids, size_t from, struct ry_str part)
{
    size_t at = ry_str_search(ids, from, part);

    while (at != RY_NOT_FOUND && !starts_id(ids, at))
        at = ry_str_search(ids, at + 1, part);
    return at;
}
