/* list.h: a doubly linked ring whose links live inside the items. It owns nothing. */
#ifndef RY_BASE_LIST_H
#define RY_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* Both a list's head and an item's link. An item that is in no list is a ring of its own. */
struct ry_link {
    struct ry_link *next;
    struct ry_link *previous;
};

static inline void *ry_step_back(const void *pointer, size_t bytes)
{
    return (char *)pointer - bytes;
}

/* The struct of which `pointer` is that member. */
#define RY_OWNER(pointer, type, member) ((type *)ry_step_back(pointer, offsetof(type, member)))

/* Visits each item as `name`. The body may remove that item, but no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type and a declared name cannot be in parentheses. */
#define RY_EACH(type, name, list, member)                                                          \
    for (type * name, *name##_next = RY_OWNER((list)->next, type, member);                         \
         name = name##_next, &name->member != (list) &&                                            \
                                 (name##_next = RY_OWNER(name->member.next, type, member), true);)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void ry_link_init(struct ry_link *link)
{
    link->next = link->previous = link;
}

static inline bool ry_link_is_alone(const struct ry_link *link)
{
    return link->next == link;
}

/* Harmless for an item that is in no list. */
static inline void ry_link_remove(struct ry_link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    ry_link_init(link);
}

static inline void ry_list_append(struct ry_link *list, struct ry_link *link)
{
    link->previous = list->previous;
    link->next = list;
    list->previous->next = link;
    list->previous = link;
}

static inline size_t ry_list_length(const struct ry_link *list)
{
    size_t length = 0;

    for (const struct ry_link *at = list->next; at != list; at = at->next)
        length++;
    return length;
}

/* Removes and returns the first item, or NULL. */
static inline struct ry_link *ry_list_take(struct ry_link *list)
{
    struct ry_link *first = list->next;

    if (first == list)
        return NULL;
    list->next = first->next;
    list->next->previous = list;
    ry_link_init(first);
    return first;
}

#endif
