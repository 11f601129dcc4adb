#include "placement/planning/rules.h"

#include "common/rpc/fields.h"
#include "common/service/gpus.h"
#include "common/service/settings.h"
#include "placement/planning/string_map.h"

#include <math.h>

enum { USUAL_CONTEXT = 32768, LONGEST_PATH = 1024 };

const char *const ry_mode_names[] = {"both", "train", "colocate", "generate", NULL};
const char *const ry_cut_names[] = {"nodes", "gpus", "even", NULL};
const char *const ry_goal_names[] = {"engines", "gpus", "throughput", NULL};

static const struct range {
    const char *key;
    double least;
    double most;
} ranges[] = {
    {"nodes", 1, RY_MOST_NODES},
    {"gpus_per_node", 1, RY_MOST_GPUS_ON_A_NODE},
    {"batch_size", 1, 1e9},
    {"repeat_times", 1, 1e6},
    {"tp", 1, RY_LARGEST_TP},
    {"engines", 1, RY_MOST_GPUS},
    {"ratio", 0, 1e6},
    {"generation_rate", 1e-6, 1e12},
    {"training_rate", 1e-6, 1e12},
    {"gpus_per_worker", 0.01, RY_MOST_GPUS_ON_A_NODE},
    {"judge_gpus", 0, RY_MOST_GPUS},
    {"judge_tp", 1, RY_MOST_GPUS_ON_A_NODE},
    {"context", 1, 1e8},
    {"sequences", 1, 1e6},
    {"memory_utilization", 0.01, 1},
    {"base_port", 1024, 65535},
};

static bool check_ranges(const ProtobufCMessage *request, struct ry_error *error)
{
    for (const struct range *range = ranges; range < ranges + RY_COUNT(ranges); range++) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field_by_name(request->descriptor, range->key);
        const void *place = ry_field_value(request, field);
        double value = field->type == PROTOBUF_C_TYPE_DOUBLE ? *(const double *)place
                                                             : (double)*(const int64_t *)place;

        if (ry_field_is_stated(request, field) && !(value >= range->least && value <= range->most))
            return ry_fail(error, "`%s` must be from %.15g to %.15g, not %.15g", range->key,
                           range->least, range->most, value);
    }
    return true;
}

size_t ry_choice_read(const char *key, const char *text, const char *const *names,
                      struct ry_error *error)
{
    char choices[160] = "";

    for (size_t i = 0; names[i]; i++) {
        if (!text || ry_str_equal_nocase(ry_str_of(text), ry_str_of(names[i])))
            return i;
        snprintf(choices + strlen(choices), sizeof choices - strlen(choices), "%s%s",
                 i == 0         ? ""
                 : names[i + 1] ? ", "
                                : " or ",
                 names[i]);
    }
    ry_fail(error, "`%s` must be %s, not \"%.40s\"", key, choices, text);
    return RY_NOT_FOUND;
}

bool ry_is_host(const char *text)
{
    return ry_is_plain_name(text) && *text != '-';
}

bool ry_is_address(const char *text)
{
    const char *colon = strchr(text, ':');

    return ry_is_host(text) && (!colon || colon != strrchr(text, ':'));
}

bool ry_read_gpu_memory(const char *text, double *bytes)
{
    return ry_read_size(text, bytes) && *bytes >= 0x1p26 && *bytes <= 0x1p46;
}

/* The trainers' own words for a mode. */
static const char *usual_mode_name(const char *text)
{
    static const char *const others[][2] = {{"explore", "generate"}, {"colocated", "colocate"}};

    for (size_t i = 0; text && i < RY_COUNT(others); i++)
        if (ry_str_equal_nocase(ry_str_of(text), ry_str_of(others[i][0])))
            return others[i][1];
    return text;
}

static bool read_choices(const Ry__PlanRequest *request, struct ry_rules *rules,
                         struct ry_error *error)
{
    bool has_rate = request->has_generation_rate || request->has_training_rate;
    const char *goal_name = !request->ratio_by && has_rate ? "throughput" : request->ratio_by;
    size_t mode = ry_choice_read("mode", usual_mode_name(request->mode), ry_mode_names, error);
    size_t cut = ry_choice_read("split", request->split, ry_cut_names, error);
    size_t goal = ry_choice_read("ratio_by", goal_name, ry_goal_names, error);

    if (mode == RY_NOT_FOUND || cut == RY_NOT_FOUND || goal == RY_NOT_FOUND)
        return false;
    rules->mode = (enum ry_mode)mode;
    rules->cut = (enum ry_cut)cut;
    rules->goal = (enum ry_goal)goal;
    if (goal == RY_THROUGHPUT && !(request->has_generation_rate && request->has_training_rate))
        return ry_fail(error,
                       "a split by throughput needs both `generation_rate` and `training_rate`");
    if (goal == RY_THROUGHPUT ? request->has_ratio : has_rate)
        return ry_fail(
            error,
            "split either by `generation_rate` and `training_rate`, or by `ratio` and `ratio_by`");
    return true;
}

static bool check_devices(const Ry__PlanRequest *request, struct ry_arena *arena,
                          struct ry_error *error)
{
    struct ry_string_map seen = {.arena = arena};

    if (request->n_visible_devices > RY_MOST_GPUS_ON_A_NODE)
        return ry_fail(error, "`visible_devices` may list %d GPUs", RY_MOST_GPUS_ON_A_NODE);
    for (size_t i = 0; i < request->n_visible_devices; i++) {
        const char *id = request->visible_devices[i];

        if (!ry_is_gpu_id(id))
            return ry_fail(error,
                           "entry %zu of `visible_devices` is \"%.80s\", which names no GPU: give "
                           "an index, GPU-UUID or MIG-UUID",
                           i + 1, id);
        if (ry_string_map_get(&seen, id))
            return ry_fail(error,
                           "`visible_devices` lists %s twice, which would put two ranks on one GPU",
                           id);
        ry_string_map_put(&seen, id, 1);
    }
    return true;
}

static bool check_hosts(const Ry__PlanRequest *request, struct ry_error *error)
{
    if (request->n_hosts > RY_MOST_NODES)
        return ry_fail(error, "`hosts` may list %d nodes", RY_MOST_NODES);
    for (size_t i = 0; i < request->n_hosts; i++)
        if (!ry_is_address(request->hosts[i]))
            return ry_fail(error,
                           "entry %zu of `hosts` is \"%.80s\", which is no host name or address",
                           i + 1, request->hosts[i]);
    return !request->n_hosts || !request->has_nodes || request->n_hosts == (size_t)request->nodes ||
           ry_fail(error, "`nodes` is %zu, but `hosts` lists %zu", (size_t)request->nodes,
                   request->n_hosts);
}

/* Hydra and OmegaConf would read a backslash or "${" as their own, however it was quoted. */
static bool is_model_path(const char *text)
{
    for (const char *c = text; *c; c++)
        if ((unsigned char)*c < ' ' || ry_is_one_of(*c, "\\\x7F"))
            return false;
    return *text && *text != '-' && strlen(text) <= LONGEST_PATH && !strstr(text, "${");
}

static bool check_pairs(const Ry__PlanRequest *request, enum ry_mode mode, struct ry_error *error)
{
    if (mode != RY_GENERATE && !(request->has_batch_size && request->has_repeat_times))
        return ry_fail(error, "a plan that trains needs `batch_size` and `repeat_times`");
    if (request->gpus_per_worker > 1 && request->gpus_per_worker != floor(request->gpus_per_worker))
        return ry_fail(error, "`gpus_per_worker` must be a whole number, or below 1, not %g",
                       request->gpus_per_worker);
    if (request->judge_gpus % request->judge_tp)
        return ry_fail(error, "`judge_gpus` %zu is not divisible by `judge_tp` %zu",
                       (size_t)request->judge_gpus, (size_t)request->judge_tp);
    if (request->engine_type && !ry_is_host(request->engine_type))
        return ry_fail(error, "`engine_type` must be a name such as vllm or sglang");
    return !request->model_path || is_model_path(request->model_path) ||
           ry_fail(error,
                   "`model_path` must have 1 to %d bytes, not start with -, and hold no control "
                   "character, backslash or ${",
                   LONGEST_PATH);
}

static bool read_model(struct ry_rules *rules, struct ry_arena *arena, struct ry_error *error)
{
    struct ry_model *model = ry_arena_alloc(arena, sizeof *model);

    if (!model)
        return ry_fail(error, "out of memory");
    if (!ry_model_read(ry_str_of(rules->request->model), model, arena, error))
        return false;
    rules->model = model;
    if (!rules->context)
        rules->context =
            model->longest_context ? ry_min(model->longest_context, USUAL_CONTEXT) : USUAL_CONTEXT;
    return true;
}

double ry_utilization(const Ry__PlanRequest *request, enum ry_mode mode)
{
    if (request->has_memory_utilization)
        return request->memory_utilization;
    /* A colocated engine must leave room for what the trainer cannot offload. */
    return mode == RY_COLOCATE ? 0.6 : 0.9;
}

bool ry_rules_read(const Ry__PlanRequest *request, struct ry_rules *rules, struct ry_arena *arena,
                   struct ry_error *error)
{
    *rules = (struct ry_rules){.request = request};
    if (!check_ranges(&request->base, error) || !read_choices(request, rules, error) ||
        !check_devices(request, arena, error) || !check_hosts(request, error) ||
        !check_pairs(request, rules->mode, error))
        return false;
    if (request->gpu_memory && !ry_read_gpu_memory(request->gpu_memory, &rules->gpu_memory))
        return ry_fail(
            error, "`gpu_memory` must be a size from 64MiB to 64TiB, such as 80GiB, not \"%.40s\"",
            request->gpu_memory);
    rules->nodes = request->n_hosts ? request->n_hosts : (size_t)request->nodes;
    rules->gpus_per_node = (size_t)request->gpus_per_node;
    rules->tp = (size_t)request->tp;
    rules->engines = (size_t)request->engines;
    rules->worker_gpus = (size_t)fmax(1, request->gpus_per_worker);
    rules->gpu_workers = (size_t)fmax(1, 1 / request->gpus_per_worker + 1e-9);
    rules->context = (size_t)request->context;
    rules->utilization = ry_utilization(request, rules->mode);
    return !request->model || read_model(rules, arena, error);
}
