#include "common/service/resource_request.h"

#include "common/base/text.h"

#include <math.h>
#include <stdio.h>

static const struct {
    const char *key;
    double least;
    double most;
    double steps; /* To a unit. */
    const char *range;
} resources[RY_RESOURCE_COUNT] = {
    {"cpus", 0.01, 1e5, 1000, "a number from 0.01 to 100000"},
    {"gpus", 0, 1024, 1000, "0, a number from 0.001 to 1024"},
    {"memory_bytes", 0x1p24, 0x1p50, 1, "a size from 16MiB to 1024TiB"},
};

bool ry_resource_request_is_empty(struct ry_resource_request ask)
{
    for (enum ry_resource resource = 0; resource < RY_RESOURCE_COUNT; resource++)
        if (ask.of[resource] != RY_UNSTATED)
            return false;
    return true;
}

struct ry_resource_request ry_resource_request_overlay(struct ry_resource_request under,
                                                       struct ry_resource_request over)
{
    for (enum ry_resource resource = 0; resource < RY_RESOURCE_COUNT; resource++)
        if (over.of[resource] != RY_UNSTATED)
            under.of[resource] = over.of[resource];
    return under;
}

static bool is_in_range(enum ry_resource resource, double amount)
{
    return amount >= resources[resource].least && amount <= resources[resource].most &&
           (amount == 0 || amount * resources[resource].steps >= 1);
}

bool ry_amount_read(enum ry_resource resource, const char *text, double *amount,
                    struct ry_error *error)
{
    double number;

    if (ry_str_equal_nocase(ry_str_of(text), RY_STR("auto"))) {
        *amount = RY_AUTOMATIC;
        return true;
    }
    if (!(resource == RY_MEMORY ? ry_read_size : ry_read_number)(text, &number) ||
        !is_in_range(resource, number))
        return ry_fail(error, "must be %s, or auto; not \"%.100s\"", resources[resource].range,
                       text);
    *amount = round(number * resources[resource].steps) / resources[resource].steps;
    return true;
}

struct ry_words ry_amount_words(enum ry_resource resource, double amount)
{
    struct ry_words words;

    if (resource == RY_MEMORY)
        snprintf(words.text, sizeof words.text, "%.20s of memory", ry_size_words(amount).text);
    else
        snprintf(words.text, sizeof words.text, "%g %s%s", round(amount * 1000) / 1000,
                 resource == RY_CPUS ? "CPU" : "GPU", amount == 1 ? "" : "s");
    return words;
}

bool ry_resource_request_from_message(const Ry__Ask *message, struct ry_resource_request *ask,
                                      struct ry_error *error)
{
    *ask = message
               ? (struct ry_resource_request){{message->cpus, message->gpus, message->memory_bytes}}
               : ry_resource_request_nothing();
    for (enum ry_resource resource = 0; resource < RY_RESOURCE_COUNT; resource++) {
        double amount = ask->of[resource];

        if (amount != RY_AUTOMATIC && amount != RY_UNSTATED && !is_in_range(resource, amount))
            return ry_fail(error, "%s must be %s, not %g", resources[resource].key,
                           resources[resource].range, amount);
    }
    return true;
}

Ry__Ask ry_resource_request_message(struct ry_resource_request ask)
{
    Ry__Ask message = RY__ASK__INIT;

    message.cpus = ask.of[RY_CPUS];
    message.gpus = ask.of[RY_GPUS];
    message.memory_bytes = ask.of[RY_MEMORY];
    return message;
}

static bool read_member(const char *key, const json_t *value, struct ry_resource_request *ask,
                        struct ry_error *error)
{
    enum ry_resource resource = 0;
    struct ry_error problem;
    char number[32];

    while (resource < RY_RESOURCE_COUNT && strcmp(key, resources[resource].key) != 0)
        resource++;
    if (resource == RY_RESOURCE_COUNT)
        return ry_fail(error, "unknown key \"%.100s\"; the keys are cpus, gpus and memory_bytes",
                       key);
    if (!json_is_number(value) && !json_is_string(value))
        return ry_fail(error, "%s must be %s, or \"auto\"", key, resources[resource].range);
    snprintf(number, sizeof number, "%.16g", json_number_value(value));
    return ry_amount_read(resource, json_is_string(value) ? json_string_value(value) : number,
                          &ask->of[resource], &problem) ||
           ry_fail(error, "%s %s", key, problem.message);
}

bool ry_resource_request_from_json(json_t *object, struct ry_resource_request *ask,
                                   struct ry_error *error)
{
    *ask = ry_resource_request_nothing();
    if (!json_is_object(object))
        return ry_fail(error, "expected an object such as {\"cpus\": 1.5}");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!read_member(json_object_iter_key(at), json_object_iter_value(at), ask, error))
            return false;
    return true;
}

json_t *ry_resource_request_json(struct ry_resource_request ask)
{
    json_t *object = json_object();

    for (enum ry_resource resource = 0; resource < RY_RESOURCE_COUNT; resource++) {
        double amount = ask.of[resource];

        if (amount == RY_UNSTATED)
            continue;
        json_object_set_new(object, resources[resource].key,
                            amount == RY_AUTOMATIC  ? json_string("auto")
                            : resource == RY_MEMORY ? json_integer((json_int_t)amount)
                                                    : json_real(amount));
    }
    return object;
}
