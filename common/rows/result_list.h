/* result_list.h: results that wait for another thread to take them, each under its row's ticket. */
#ifndef RY_ROWS_RESULT_LIST_H
#define RY_ROWS_RESULT_LIST_H

#include "common/base/arena.h"
#include "common/base/error.h"
#include "common/rows/row.h"

/* The result is borrowed for the call. */
typedef void ry_result_taker(void *owner, uint64_t ticket, const struct ry_result *result);

/* Zero is empty. The arena holds all of it, and tells of a failure. It has no lock. */
struct ry_result_list {
    struct ry_listed_result *items;
    size_t count;
    struct ry_arena arena;
};

struct ry_result ry_result_copy(struct ry_result result, struct ry_arena *arena);

void ry_result_list_add(struct ry_result_list *list, uint64_t ticket, struct ry_result result);

/* Hands over every result, or none if memory ran out for one, and frees the list. */
bool ry_result_list_drain(struct ry_result_list list, ry_result_taker *take, void *owner,
                          struct ry_error *error);

#endif
