/* resource_request.h: how much CPU, GPU and memory a service, or an operator for it, asks for. */
#ifndef RY_SERVICE_RESOURCE_REQUEST_H
#define RY_SERVICE_RESOURCE_REQUEST_H

#include "common/base/error.h"
#include "common/base/values.h"
#include "proto/scheduler.pb-c.h"

#include <jansson.h>

enum ry_resource { RY_CPUS, RY_GPUS, RY_MEMORY, RY_RESOURCE_COUNT };

/* In place of an amount. */
enum { RY_AUTOMATIC = -1, RY_UNSTATED = -2 };

struct ry_resource_request {
    double of[RY_RESOURCE_COUNT];
};

static inline struct ry_resource_request ry_resource_request_nothing(void)
{
    return (struct ry_resource_request){{RY_UNSTATED, RY_UNSTATED, RY_UNSTATED}};
}

static inline bool ry_is_explicit(double amount)
{
    return amount >= 0;
}

bool ry_resource_request_is_empty(struct ry_resource_request ask);

/* `under`, with whatever `over` states in its place. */
struct ry_resource_request ry_resource_request_overlay(struct ry_resource_request under,
                                                       struct ry_resource_request over);

/* An amount in range, or "auto". A failure's message reads on from the name of a flag or key. */
bool ry_amount_read(enum ry_resource resource, const char *text, double *amount,
                    struct ry_error *error);

/* Such as "0.5 CPUs" or "2 GiB of memory". */
struct ry_words ry_amount_words(enum ry_resource resource, double amount);

/* A NULL message states nothing. Fails on an amount out of range. */
bool ry_resource_request_from_message(const Ry__Ask *message, struct ry_resource_request *ask,
                                      struct ry_error *error);
Ry__Ask ry_resource_request_message(struct ry_resource_request ask);

/* {"cpus", "gpus", "memory_bytes"}, each a number or text as for ry_amount_read. */
bool ry_resource_request_from_json(json_t *object, struct ry_resource_request *ask,
                                   struct ry_error *error);

/* A new reference. */
json_t *ry_resource_request_json(struct ry_resource_request ask);

#endif
