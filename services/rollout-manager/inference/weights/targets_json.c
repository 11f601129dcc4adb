#include "rollout-manager/inference/weights/targets_json.h"

#include "common/json/json_read.h"

#define MEMBER(key, type, member)                                                                  \
    {                                                                                              \
        key, type, offsetof(struct ry_target, member), sizeof((struct ry_target *)0)->member       \
    }

/* A member that is zero or empty is left out. */
static const struct member {
    const char *key;
    enum { TEXT, NUMBER, SWITCH } type;
    size_t offset;
    size_t size;
} members[] = {
    MEMBER("url", TEXT, url),
    MEMBER("model", TEXT, facts.model),
    MEMBER("holds", NUMBER, facts.holds),
    MEMBER("base", NUMBER, facts.base),
    MEMBER("inherited_name", NUMBER, facts.inherited_name),
    MEMBER("answered", NUMBER, facts.answered),
    MEMBER("missed", NUMBER, facts.missed),
    MEMBER("lost", SWITCH, facts.is_lost),
    MEMBER("empty", SWITCH, facts.is_empty),
    MEMBER("sleeps", SWITCH, facts.is_asleep),
    MEMBER("may_be_paused", SWITCH, facts.may_be_paused),
    MEMBER("mark", TEXT, facts.mark),
    MEMBER("lora_name", TEXT, facts.adapter),
    MEMBER("changed_at", NUMBER, changed_at),
    MEMBER("paused_at", NUMBER, paused_at),
    MEMBER("stated_at", NUMBER, stated_at),
    MEMBER("covered_at", NUMBER, covered_at),
    MEMBER("asleep", SWITCH, is_asleep),
    MEMBER("was_present", SWITCH, was_present),
    MEMBER("open", SWITCH, is_open),
    MEMBER("weight_version", NUMBER, weights.version),
    MEMBER("weights_stamp", NUMBER, weights.stamp),
    MEMBER("path", TEXT, weights.path),
    MEMBER("path_stamp", NUMBER, weights.path_stamp),
    MEMBER("base_version", NUMBER, weights.base_version),
    MEMBER("directory_hashes", TEXT, directory_hashes),
    MEMBER("lora", TEXT, weights.adapter),
    MEMBER("reused", SWITCH, weights.is_reused),
    MEMBER("weights_model", TEXT, weights.model),
    MEMBER("job", TEXT, weights.job),
};

/* Stamps must be able to grow. */
static const json_int_t LATEST_STAMP = INT64_MAX / 2;

static bool write_member(json_t *object, const struct member *member, const void *place)
{
    json_t *value;

    if (member->type == TEXT && *(const char *)place)
        value = json_string(place);
    else if (member->type == NUMBER && *(const int64_t *)place)
        value = json_integer(*(const int64_t *)place);
    else if (member->type == SWITCH && *(const bool *)place)
        value = json_true();
    else
        return true;
    return json_object_set_new(object, member->key, value) == 0;
}

static json_t *target_json(const struct ry_target *target)
{
    json_t *object = json_object();
    json_t *rollbacks = json_array();
    bool is_whole = true;

    for (size_t i = 0; i < RY_COUNT(members); i++)
        is_whole &= write_member(object, &members[i], (const char *)target + members[i].offset);
    for (size_t i = 0; i < target->rollback_count; i++)
        is_whole &= json_array_append_new(rollbacks,
                                          json_pack("[II]", (json_int_t)target->rollbacks[i].stamp,
                                                    (json_int_t)target->rollbacks[i].version)) == 0;
    is_whole &= !target->rollback_count || json_object_set(object, "rollbacks", rollbacks) == 0;
    json_decref(rollbacks);
    if (is_whole)
        return object;
    json_decref(object);
    return NULL;
}

json_t *ry_targets_json(const struct ry_targets *targets)
{
    json_t *list = json_array();

    for (size_t i = 0; i < targets->count; i++) {
        if (json_array_append_new(list, target_json(targets->items[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static bool read_member(const json_t *value, const struct member *member, void *place)
{
    if (member->type == TEXT && json_is_string(value) && json_string_length(value) < member->size)
        memcpy(place, json_string_value(value), json_string_length(value) + 1);
    else if (member->type == NUMBER && json_is_integer(value) && json_integer_value(value) >= 0)
        *(int64_t *)place = json_integer_value(value);
    else if (member->type == SWITCH && json_is_boolean(value))
        *(bool *)place = json_is_true(value);
    else
        return false;
    return true;
}

static bool read_rollbacks(json_t *list, struct ry_target *target)
{
    for (; target->rollback_count < json_array_size(list); target->rollback_count++) {
        json_int_t stamp, version;

        if (target->rollback_count == RY_MOST_ROLLBACKS ||
            json_unpack(json_array_get(list, target->rollback_count), "[II!]", &stamp, &version) ||
            stamp < 0 || stamp > LATEST_STAMP || version < 0)
            return false;
        target->rollbacks[target->rollback_count] = (struct ry_rollback){(uint64_t)stamp, version};
    }
    return json_is_array(list);
}

static bool read_target(json_t *object, struct ry_target *target, struct ry_error *error)
{
    const char *key;
    json_t *value;

    json_object_foreach (object, key, value) {
        bool is_read = strcmp(key, "rollbacks") == 0 && read_rollbacks(value, target);

        for (size_t i = 0; i < RY_COUNT(members); i++)
            if (strcmp(key, members[i].key) == 0)
                is_read = read_member(value, &members[i], (char *)target + members[i].offset);
        if (!is_read)
            return ry_fail(error, "a target's \"%.40s\" is unknown, or has a wrong value", key);
    }
    return (json_is_object(object) && target->changed_at <= (uint64_t)LATEST_STAMP) ||
           ry_fail(error, "a target must be an object, with stamps in microseconds");
}

bool ry_targets_read(struct ry_targets *targets, json_t *list, struct ry_error *error)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct ry_target read = {0};
        struct ry_target *target = read_target(json_array_get(list, i), &read, error)
                                       ? ry_targets_add(targets, read.url, read.facts.model, error)
                                       : NULL;

        if (!target)
            return false;
        *target = read;
        if (read.changed_at > targets->stamp)
            targets->stamp = read.changed_at;
        if (read.rollback_count && read.rollbacks[read.rollback_count - 1].stamp > targets->stamp)
            targets->stamp = read.rollbacks[read.rollback_count - 1].stamp;
    }
    return json_is_array(list) || ry_fail(error, "\"targets\" must be a list");
}
