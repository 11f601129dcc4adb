#include "placement/launch/emitter.h"

#include "common/json/json_write.h"

size_t ry_position_on(const Ry__PlanNode *node, const char *id)
{
    for (size_t i = 0; i < node->n_gpus; i++)
        if (strcmp(node->gpus[i], id) == 0)
            return i;
    return RY_NOT_FOUND;
}

const char *ry_worker_variable(const Ry__Worker *worker, const char *name)
{
    for (size_t i = 0; i < worker->n_env; i++)
        if (strcmp(worker->env[i]->key, name) == 0)
            return worker->env[i]->value;
    return "";
}

struct ry_spread ry_spread_of(const struct ry_emitter *emitter, const char *role)
{
    const Ry__Plan *plan = emitter->plan;
    size_t *gpus = ry_arena_array(emitter->arena, plan->n_nodes, sizeof *gpus);
    struct ry_spread spread = {0};

    for (size_t i = 0; gpus && i < plan->n_workers; i++)
        if (ry_worker_is(plan->workers[i], role))
            gpus[plan->workers[i]->node] += spread.worker_gpus = plan->workers[i]->n_gpus;
    for (size_t node = 0; gpus && node < plan->n_nodes; node++) {
        if (!gpus[node])
            continue;
        spread.least = spread.nodes++ ? ry_min(spread.least, gpus[node]) : gpus[node];
        spread.most = ry_max(spread.most, gpus[node]);
        spread.gpus += gpus[node];
        spread.common_divisor = ry_common_divisor(spread.common_divisor, gpus[node]);
    }
    return spread;
}

const char *ry_keep_text(struct ry_buffer *buffer, struct ry_arena *arena)
{
    ry_buffer_append_char(buffer, '\0');
    struct ry_str text = ry_arena_take(arena, buffer);

    return arena->failed ? "" : text.data;
}

static bool is_safe_in_shell(char c)
{
    return ry_is_alnum(c) || ry_is_one_of(c, "_-+=/.,:@%");
}

const char *ry_shell_word(const char *text, struct ry_arena *arena)
{
    struct ry_buffer word = {0};

    if (*text && !text[ry_str_skip(ry_str_of(text), 0, is_safe_in_shell)])
        return text;
    ry_buffer_append_char(&word, '\'');
    for (; *text; text++)
        ry_buffer_append(&word, *text == '\'' ? RY_STR("'\\''") : (struct ry_str){text, 1});
    ry_buffer_append_char(&word, '\'');
    return ry_keep_text(&word, arena);
}

const char *ry_quoted(const char *text, struct ry_arena *arena)
{
    struct ry_buffer string = {0};

    ry_json_write_string(&string, ry_str_of(text));
    return ry_keep_text(&string, arena);
}
