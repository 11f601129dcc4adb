/* A plan as a compose file: a service for each node's trainers, and for each engine and judge. */
#include "placement/launch/emitter.h"

#include "common/base/take.h"
#include "common/json/json_write.h"

/* Compose reads a lone $ as the start of a variable. */
static const char *literal(const char *text, struct ry_arena *arena)
{
    char *doubled = ry_arena_array(arena, 2 * strlen(text) + 1, 1);

    for (char *end = doubled; end && *text; *end++ = *text++)
        if (*text == '$')
            *end++ = '$';
    return doubled ? doubled : "";
}

static void write_devices(struct ry_emitter *emitter, const Ry__Worker *worker)
{
    struct ry_str list = ry_str_of(ry_worker_variable(worker, "CUDA_VISIBLE_DEVICES"));

    ry_buffer_format(&emitter->out,
                     "    deploy:\n      resources:\n        reservations:\n          devices:\n"
                     "            - {driver: nvidia, capabilities: [gpu], device_ids: [");
    while (list.size) {
        struct ry_str id = ry_take_item(&list);

        ry_json_write_string(&emitter->out, id);
        ry_buffer_append(&emitter->out, list.size ? RY_STR(", ") : RY_STR(""));
    }
    ry_buffer_format(&emitter->out, "]}\n");
}

static void write_command(struct ry_emitter *emitter, const Ry__Worker *worker, bool is_sglang,
                          size_t trainer_nodes)
{
    const Ry__Plan *plan = emitter->plan;
    struct ry_arena *arena = emitter->arena;
    struct ry_buffer command = {0};
    const char *model = ry_worker_is(worker, RY_JUDGE) ? "\"${JUDGE_MODEL:?}\""
                        : *plan->model_path ? literal(ry_shell_word(plan->model_path, arena), arena)
                                            : "\"${MODEL:?}\"";

    if (worker->server) {
        (is_sglang ? ry_write_sglang : ry_write_vllm)(&command, plan, worker, model, arena);
    } else {
        ry_write_torchrun(&command, worker, trainer_nodes, arena);
        ry_buffer_format(&command, " ${TRAINER_ARGUMENTS:?}");
    }
    ry_buffer_format(&emitter->out, "    entrypoint: %s\n",
                     ry_quoted(ry_keep_text(&command, arena), arena));
}

static void write_service(struct ry_emitter *emitter, const Ry__Worker *worker, bool is_sglang,
                          size_t trainer_nodes)
{
    const Ry__Plan *plan = emitter->plan;
    struct ry_buffer *out = &emitter->out;

    ry_buffer_format(out, "  %s-%u:\n    image: %s\n", worker->role,
                     worker->server ? worker->rank : worker->node_rank,
                     !worker->server ? "${TRAINER_IMAGE:?}"
                     : is_sglang     ? "${ENGINE_IMAGE:-lmsysorg/sglang}"
                                     : "${ENGINE_IMAGE:-vllm/vllm-openai}");
    if (plan->n_nodes > 1 && emitter->only_node == RY_NOT_FOUND)
        ry_buffer_format(out, "    profiles: [node%u]  # %s\n", worker->node,
                         plan->nodes[worker->node]->name);
    write_command(emitter, worker, is_sglang, trainer_nodes);
    ry_buffer_format(out, "    network_mode: host\n    ipc: host\n    environment: "
                          "{CUDA_DEVICE_ORDER: PCI_BUS_ID}\n");
    if (*plan->model_path == '/') {
        const char *path = ry_quoted(literal(plan->model_path, emitter->arena), emitter->arena);

        ry_buffer_format(
            out, "    volumes:\n      - {type: bind, source: %s, target: %s, read_only: true}\n",
            path, path);
    }
    write_devices(emitter, worker);
}

bool ry_emit_compose(struct ry_emitter *emitter)
{
    const Ry__Plan *plan = emitter->plan;
    bool is_sglang = strcmp(plan->engine_type, "sglang") == 0;
    size_t trainer_nodes = ry_spread_of(emitter, RY_TRAINER).nodes;

    if (*plan->engine_type && !is_sglang && !ry_str_has_at(ry_str_of(plan->engine_type), 0, "vllm"))
        return ry_fail(emitter->error,
                       "a compose file can start vllm or sglang, but `engine_type` is %s",
                       plan->engine_type);
    ry_buffer_format(&emitter->out, "services:\n");
    size_t heading = emitter->out.size;

    for (size_t i = 0; i < plan->n_workers; i++) {
        const Ry__Worker *worker = plan->workers[i];

        if ((worker->server || worker->local_rank == 0) && ry_emitter_shows(emitter, worker->node))
            write_service(emitter, worker, is_sglang, trainer_nodes);
    }
    return emitter->out.size > heading ||
           ry_fail(emitter->error, "this plan starts nothing on `only_node`");
}
