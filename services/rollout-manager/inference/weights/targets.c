#include "rollout-manager/inference/weights/targets.h"

#include <stdio.h>
#include <stdlib.h>

bool ry_facts_are_equal(const struct ry_engine_facts *a, const struct ry_engine_facts *b)
{
    return strcmp(a->model, b->model) == 0 && a->holds == b->holds && a->base == b->base &&
           a->inherited_name == b->inherited_name && a->answered == b->answered &&
           a->missed == b->missed && a->is_lost == b->is_lost && a->is_empty == b->is_empty &&
           a->is_asleep == b->is_asleep && a->may_be_paused == b->may_be_paused &&
           strcmp(a->mark, b->mark) == 0 && strcmp(a->adapter, b->adapter) == 0;
}

void ry_targets_doubt_facts(struct ry_targets *targets)
{
    for (size_t i = 0; i < targets->count; i++) {
        struct ry_target *own = targets->items[i];
        const struct ry_target *target = ry_targets_resolve(targets, own);

        own->facts.is_asleep |= *own->url && target->is_asleep;
        own->facts.may_be_paused |= *own->url && *target->weights.path;
    }
}

struct directory_hash {
    char text[sizeof "01234567 "];
};

static struct directory_hash hash_of(const char *path)
{
    struct directory_hash hash;

    snprintf(hash.text, sizeof hash.text, "%08x ",
             (unsigned)(ry_hash_text(RY_HASH_SEED, ry_str_of(path)) >> 32));
    return hash;
}

void ry_target_note_directory(struct ry_target *target, const char *path)
{
    struct directory_hash hash = hash_of(path);
    char *hashes = target->directory_hashes;
    size_t size = strlen(hash.text);

    if (strncmp(hashes, hash.text, size) == 0)
        return;
    memmove(hashes + size, hashes, RY_DIRECTORY_HASHES_SIZE - 1 - size);
    memcpy(hashes, hash.text, size);
}

bool ry_target_has_had_directory(const struct ry_target *target, const char *name)
{
    return (*name && strcmp(name, target->weights.path) == 0) ||
           strstr(target->directory_hashes, hash_of(name).text);
}

struct ry_targets *ry_targets_new(void)
{
    struct ry_targets *targets = calloc(1, sizeof *targets);

    if (targets && ry_targets_add(targets, "", "", &(struct ry_error){0}))
        return targets;
    free(targets);
    return NULL;
}

struct ry_targets *ry_targets_copy(const struct ry_targets *targets)
{
    struct ry_targets *copy = calloc(1, sizeof *copy);

    if (!copy)
        return NULL;
    for (copy->stamp = targets->stamp; copy->count < targets->count; copy->count++) {
        if (!(copy->items[copy->count] = malloc(sizeof(struct ry_target)))) {
            ry_targets_free(copy);
            return NULL;
        }
        *copy->items[copy->count] = *targets->items[copy->count];
    }
    return copy;
}

void ry_targets_free(struct ry_targets *targets)
{
    for (size_t i = 0; targets && i < targets->count; i++)
        free(targets->items[i]);
    free(targets);
}

static int compare(const struct ry_target *target, const char *url, const char *model)
{
    return *url || *target->url ? strcmp(target->url, url) : strcmp(target->facts.model, model);
}

/* Where it is, or would be. */
static size_t place_of(const struct ry_targets *targets, const char *url, const char *model)
{
    size_t low = 0, high = targets->count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (compare(targets->items[middle], url, model) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct ry_target *ry_targets_find(const struct ry_targets *targets, const char *url,
                                  const char *model)
{
    size_t at = place_of(targets, url, model);

    return at < targets->count && compare(targets->items[at], url, model) == 0 ? targets->items[at]
                                                                               : NULL;
}

size_t ry_targets_index(const struct ry_targets *targets, const char *url)
{
    return place_of(targets, url, "");
}

static bool make_room(struct ry_targets *targets)
{
    size_t oldest = 0;

    for (size_t i = 0; i < targets->count; i++) {
        const struct ry_target *target = targets->items[i];

        if (*target->url && !target->facts.is_present &&
            (!oldest || target->changed_at < targets->items[oldest]->changed_at))
            oldest = i;
    }
    if (!oldest)
        return false;
    free(targets->items[oldest]);
    for (targets->count--; oldest < targets->count; oldest++)
        targets->items[oldest] = targets->items[oldest + 1];
    return true;
}

struct ry_target *ry_targets_add(struct ry_targets *targets, const char *url, const char *model,
                                 struct ry_error *error)
{
    struct ry_target *target = ry_targets_find(targets, url, model);

    if (target)
        return target;
    if (targets->count == RY_MOST_TARGETS && !make_room(targets)) {
        ry_fail(error, "the pool remembers %d engines and models already", RY_MOST_TARGETS);
        return NULL;
    }
    if (!(target = ry_allocate(sizeof *target, error)))
        return NULL;
    size_t at = place_of(targets, url, model);

    snprintf(target->url, sizeof target->url, "%s", url);
    snprintf(target->facts.model, sizeof target->facts.model, "%s", model);
    for (size_t i = targets->count++; i > at; i--)
        targets->items[i] = targets->items[i - 1];
    return targets->items[at] = target;
}

const struct ry_target *ry_targets_default(const struct ry_targets *targets, const char *model)
{
    const struct ry_target *of_model = model ? ry_targets_find(targets, "", model) : NULL;

    return of_model && of_model->changed_at ? of_model : targets->items[0];
}

const struct ry_target *ry_targets_resolve(const struct ry_targets *targets,
                                           const struct ry_target *target)
{
    return target->changed_at ? target : ry_targets_default(targets, target->facts.model);
}

static void select_urls(const struct ry_targets *targets, const json_t *urls, bool *is_selected)
{
    for (size_t i = 0; i < targets->count; i++)
        is_selected[i] = !urls && *targets->items[i]->url;
    for (size_t i = 0; i < json_array_size(urls); i++) {
        const char *url = json_string_value(json_array_get(urls, i));

        if (ry_targets_find(targets, url, ""))
            is_selected[place_of(targets, url, "")] = true;
    }
}

/* It follows the rules by which a job chooses its engines, in engine_choice.c. */
bool ry_targets_select(const struct ry_targets *targets, struct ry_engine_scope scope,
                       bool is_selected[RY_MOST_TARGETS])
{
    bool is_listed = false, is_in_doubt = false, are_alike = true;
    const char *first = NULL;

    select_urls(targets, scope.engines, is_selected);
    for (size_t i = 0; scope.model && i < targets->count; i++) {
        const struct ry_engine_facts *facts = &targets->items[i]->facts;

        is_listed |= is_selected[i] && strcmp(facts->model, scope.model) == 0;
        if (!is_selected[i] || !facts->is_present)
            continue;
        is_in_doubt |= !facts->dialect && !*facts->model;
        first = first ? first : facts->model;
        are_alike &= strcmp(facts->model, first) == 0;
    }
    for (size_t i = 0; scope.model && i < targets->count; i++) {
        const struct ry_engine_facts *facts = &targets->items[i]->facts;

        if (!*facts->model)
            is_selected[i] &= scope.engines || facts->dialect;
        else if (is_listed || is_in_doubt || (!facts->is_present && !scope.engines))
            is_selected[i] &= strcmp(facts->model, scope.model) == 0;
        else
            is_selected[i] &= are_alike || !facts->dialect || !facts->dialect->takes_any_name;
    }
    return is_listed || !is_in_doubt || scope.engines;
}

bool ry_targets_agree(const struct ry_targets *targets, struct ry_engine_scope a,
                      struct ry_engine_scope b)
{
    bool in_a[RY_MOST_TARGETS], in_b[RY_MOST_TARGETS];

    ry_targets_select(targets, a, in_a);
    ry_targets_select(targets, b, in_b);
    for (size_t i = 0; i < targets->count; i++)
        if (in_a[i] != in_b[i] && (targets->items[i]->facts.is_present || (a.engines && b.engines)))
            return false;
    return true;
}

struct ry_scope_state ry_targets_state(const struct ry_targets *targets,
                                       struct ry_engine_scope scope)
{
    const struct ry_target *fallback = ry_targets_default(targets, scope.model);
    struct ry_scope_state state = {.is_paused = true};
    bool is_selected[RY_MOST_TARGETS];

    ry_targets_select(targets, scope, is_selected);
    for (size_t i = 0; i < targets->count; i++) {
        const struct ry_target *target = ry_targets_resolve(targets, targets->items[i]);

        if (!is_selected[i] || (!targets->items[i]->facts.is_present && !scope.engines))
            continue;
        state.is_paused &= target->paused_at != 0;
        if (target->weights.version > state.version)
            state.version = target->weights.version;
        fallback = NULL;
    }
    return fallback ? (struct ry_scope_state){fallback->paused_at != 0, fallback->weights.version}
                    : state;
}

static uint64_t hash_directories(const struct ry_weights *weights)
{
    uint64_t base = ry_hash_text(RY_HASH_SEED, ry_str_of(weights->path));

    return *weights->path || *weights->adapter
               ? ry_hash_text(ry_hash_mix(base, 0), ry_str_of(weights->adapter)) | 1
               : RY_NO_DIRECTORIES;
}

static void add_to_history(struct ry_weight_history *history, const struct ry_target *target,
                           uint64_t since, uint64_t *stated_at)
{
    history->is_stated |= target->stated_at || target->weights.version;
    if (target->weights.version > history->version)
        history->version = target->weights.version;
    if (target->stated_at > *stated_at) {
        *stated_at = target->stated_at;
        memcpy(history->job, target->weights.job, sizeof history->job);
        history->directories = hash_directories(&target->weights);
    }
    for (size_t i = 0; i < target->rollback_count; i++)
        if (target->rollbacks[i].stamp > since && target->rollbacks[i].version < history->lowest)
            history->lowest = target->rollbacks[i].version;
}

struct ry_weight_history ry_targets_history(const struct ry_targets *targets,
                                            struct ry_engine_scope scope, uint64_t since)
{
    struct ry_weight_history history = {.lowest = INT64_MAX,
                                        .stamp = since > targets->stamp ? since : targets->stamp};
    const struct ry_target *fallback = ry_targets_default(targets, scope.model);
    bool is_selected[RY_MOST_TARGETS];
    uint64_t stated_at = 0;

    /* Engines that have left count too, or the version would go down as they leave. */
    ry_targets_select(targets, scope, is_selected);
    for (size_t i = 0; i < targets->count; i++) {
        if (!is_selected[i])
            continue;
        add_to_history(&history, ry_targets_resolve(targets, targets->items[i]), since, &stated_at);
        fallback = NULL;
    }
    if (fallback)
        add_to_history(&history, fallback, since, &stated_at);
    return history;
}
