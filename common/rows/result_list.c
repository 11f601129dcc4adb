#include "common/rows/result_list.h"

struct ry_listed_result {
    uint64_t ticket;
    struct ry_result result;
};

struct ry_result ry_result_copy(struct ry_result result, struct ry_arena *arena)
{
    if (result.extracted.data)
        result.extracted = ry_arena_copy(arena, result.extracted);
    if (result.parts.size)
        result.parts = ry_arena_copy(arena, result.parts);
    if (result.extras.size)
        result.extras = ry_arena_copy(arena, result.extras);
    result.reason = ry_arena_format(arena, "%s", result.reason);
    return result;
}

void ry_result_list_add(struct ry_result_list *list, uint64_t ticket, struct ry_result result)
{
    struct ry_listed_result *items =
        ry_arena_grow(&list->arena, list->items, list->count, sizeof *items);

    if (!items)
        return;
    items[list->count++] =
        (struct ry_listed_result){.ticket = ticket, .result = ry_result_copy(result, &list->arena)};
    list->items = items;
}

bool ry_result_list_drain(struct ry_result_list list, ry_result_taker *take, void *owner,
                          struct ry_error *error)
{
    bool is_whole = !list.arena.failed;

    for (size_t i = 0; is_whole && i < list.count; i++)
        take(owner, list.items[i].ticket, &list.items[i].result);
    ry_arena_free(&list.arena);
    return is_whole || ry_fail(error, "out of memory");
}
