/* waiter.h: someone who waits without holding a thread: an entry in the list of whoever has the
 * news. That list's lock is held during a wake, so `wake` must not wait. */
#ifndef RY_BASE_WAITER_H
#define RY_BASE_WAITER_H

#include "common/base/list.h"

struct ry_waiter {
    void (*wake)(void *owner);
    void *owner;
    struct ry_link link;
};

static inline void ry_waiter_init(struct ry_waiter *waiter, void (*wake)(void *), void *owner)
{
    *waiter = (struct ry_waiter){.wake = wake, .owner = owner};
    ry_link_init(&waiter->link);
}

/* They stay in the list. */
static inline void ry_wake_all(struct ry_link *waiters)
{
    RY_EACH (struct ry_waiter, waiter, waiters, link)
        waiter->wake(waiter->owner);
}

#endif
