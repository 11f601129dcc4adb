/* A plan for people: a summary, a picture of nodes by GPUs, and the runners-up. */
#include "common/base/values.h"
#include "placement/launch/emitter.h"

/* Longer runs of nodes with the same roles show only their ends. */
enum { LONGEST_RUN = 8, LONGEST_ID = 12 };

struct cell {
    const Ry__Worker *first_trainer;
    const Ry__Worker *last_trainer;
    const Ry__Worker *server;
};

struct picture {
    struct ry_emitter *emitter;
    struct cell **rows; /* One for each node. */
    bool *is_shown;
    int name_width;
    int cell_width;
};

static void write_summary(struct ry_buffer *out, const Ry__Plan *plan)
{
    if (plan->trainer_gpus)
        ry_buffer_format(out, "trainers  %u GPU%s, for a batch of %u×%u\n", plan->trainer_gpus,
                         ry_plural(plan->trainer_gpus), plan->batch_size, plan->repeat_times);
    if (plan->engines) {
        ry_buffer_format(out, "engines   %u of %u GPU%s", plan->engines, plan->tp,
                         ry_plural(plan->tp));
        if (plan->nodes_per_engine > 1)
            ry_buffer_format(out, ", each across %u nodes", plan->nodes_per_engine);
        ry_buffer_format(out, "%s\n",
                         strcmp(plan->mode, ry_mode_names[RY_COLOCATE]) == 0
                             ? ", sharing the trainers' GPUs"
                             : "");
    }
    if (plan->judge_gpus)
        ry_buffer_format(out, "judges    %u GPU%s\n", plan->judge_gpus,
                         ry_plural(plan->judge_gpus));
}

static void write_model(struct ry_buffer *out, const Ry__Plan *plan)
{
    const Ry__ModelFit *model = plan->model;

    ry_buffer_format(out, "model     ");
    ry_buffer_append_printable(out, ry_str_of(model->type));
    ry_buffer_format(out, ", %.4g billion parameters\n", (double)model->parameters / 1e9);
    if (!plan->engines)
        return;
    ry_buffer_format(out, "memory    %s of weights on each engine GPU, and %s of KV cache a token",
                     ry_size_words((double)model->weight_bytes_per_gpu).text,
                     ry_size_words((double)model->kv_bytes_per_token_per_gpu).text);
    if (model->kv_tokens)
        ry_buffer_format(out, "; room for %.0f tokens", (double)model->kv_tokens);
    ry_buffer_append_char(out, '\n');
}

static void write_split(struct ry_buffer *out, const char *label, const Ry__RunnerUp *split)
{
    ry_buffer_format(out, "%-11s%12u%9u%6u  %.4g\n", label, split->trainer_gpus, split->engines,
                     split->idle_gpus, split->score);
}

static void write_choice(struct ry_buffer *out, const Ry__Plan *plan)
{
    const Ry__Choice *choice = plan->choice;

    ry_buffer_format(out, "\n           trainer GPUs  engines  idle  ");
    if (strcmp(choice->goal, ry_goal_names[RY_THROUGHPUT]) == 0)
        ry_buffer_format(out, "the slower side's rate\n");
    else
        ry_buffer_format(out, "%s per trainer GPU (%g asked)\n",
                         strcmp(choice->goal, ry_goal_names[RY_GPU_RATIO]) == 0 ? "engine GPUs"
                                                                                : "engines",
                         choice->ratio);

    write_split(out, "chosen",
                &(Ry__RunnerUp){.engines = plan->engines,
                                .trainer_gpus = plan->trainer_gpus,
                                .idle_gpus = plan->idle_gpus,
                                .score = choice->score});
    for (size_t i = 0; i < choice->n_runners_up; i++)
        write_split(out, "runner-up", choice->runners_up[i]);
}

static bool fill_cells(struct picture *picture)
{
    const Ry__Plan *plan = picture->emitter->plan;

    for (size_t node = 0; node < plan->n_nodes; node++)
        if (!(picture->rows[node] = ry_arena_array(picture->emitter->arena,
                                                   plan->nodes[node]->n_gpus, sizeof(struct cell))))
            return false;
    for (size_t i = 0; i < plan->n_workers; i++) {
        const Ry__Worker *worker = plan->workers[i];

        for (size_t k = 0; k < worker->n_gpus; k++) {
            size_t at = ry_position_on(plan->nodes[worker->node], worker->gpus[k]);

            if (at == RY_NOT_FOUND)
                continue;
            struct cell *cell = &picture->rows[worker->node][at];

            *(worker->server ? &cell->server : &cell->last_trainer) = worker;
            cell->first_trainer = cell->first_trainer ? cell->first_trainer : cell->last_trainer;
        }
    }
    return true;
}

static char server_letter(const struct cell *cell)
{
    return (char)(!cell->server ? '\0' : ry_worker_is(cell->server, RY_ENGINE) ? 'E' : 'J');
}

static const char *label_of(const struct cell *cell, struct ry_arena *arena)
{
    const char *label = cell->server ? "" : ".";

    if (cell->first_trainer)
        label = ry_arena_format(arena, "T%u", cell->first_trainer->rank);
    if (cell->first_trainer && cell->last_trainer != cell->first_trainer)
        label = ry_arena_format(arena, "%s-%u", label, cell->last_trainer->rank);
    if (cell->server)
        label = ry_arena_format(arena, "%s%s%c%u", label, *label ? "+" : "", server_letter(cell),
                                cell->server->server->index);
    return label;
}

static bool have_same_roles(const struct picture *picture, size_t a, size_t b)
{
    Ry__PlanNode *const *nodes = picture->emitter->plan->nodes;
    bool is_same = nodes[a]->n_gpus == nodes[b]->n_gpus &&
                   strcmp(nodes[a]->gpu_types, nodes[b]->gpu_types) == 0;

    for (size_t i = 0; is_same && i < nodes[a]->n_gpus; i++)
        is_same = !picture->rows[a][i].first_trainer == !picture->rows[b][i].first_trainer &&
                  server_letter(&picture->rows[a][i]) == server_letter(&picture->rows[b][i]);
    return is_same;
}

static void choose_rows(struct picture *picture)
{
    size_t count = picture->emitter->plan->n_nodes;
    size_t only = picture->emitter->only_node;

    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && have_same_roles(picture, first, end))
            end++;
        for (size_t node = first; node < end; node++)
            picture->is_shown[node] = only != RY_NOT_FOUND ? node == only
                                                           : end - first <= LONGEST_RUN ||
                                                                 node == first || node + 1 == end;
    }
}

static void measure(struct picture *picture)
{
    const Ry__Plan *plan = picture->emitter->plan;
    size_t name = strlen("GPU");
    size_t cell = 0;

    for (size_t node = 0; node < plan->n_nodes; node++) {
        for (size_t i = 0; picture->is_shown[node] && i < plan->nodes[node]->n_gpus; i++) {
            name = ry_max(name, strlen(plan->nodes[node]->name));
            cell = ry_max(cell, ry_min(strlen(plan->nodes[node]->gpus[i]), LONGEST_ID));
            cell = ry_max(cell, strlen(label_of(&picture->rows[node][i], picture->emitter->arena)));
        }
    }
    picture->name_width = (int)name;
    picture->cell_width = (int)cell + 2;
}

static bool is_under_heading(const Ry__PlanNode *node, const Ry__PlanNode *heading)
{
    bool fits = heading && node->n_gpus <= heading->n_gpus;

    for (size_t i = 0; fits && i < node->n_gpus; i++)
        fits = strcmp(node->gpus[i], heading->gpus[i]) == 0;
    return fits;
}

static void draw(const struct picture *picture)
{
    const Ry__Plan *plan = picture->emitter->plan;
    struct ry_buffer *out = &picture->emitter->out;
    const Ry__PlanNode *heading = NULL;
    size_t hidden = 0;

    for (size_t index = 0; index < plan->n_nodes; index++) {
        const Ry__PlanNode *node = plan->nodes[index];

        if (!picture->is_shown[index]) {
            hidden++;
            continue;
        }
        if (hidden && heading)
            ry_buffer_format(out, "... %zu more like these\n", hidden);
        hidden = 0;
        if (!is_under_heading(node, heading)) {
            heading = node;
            ry_buffer_format(out, "\n%-*s", picture->name_width, "GPU");
            for (size_t i = 0; i < node->n_gpus; i++)
                ry_buffer_format(out, "%*.*s", picture->cell_width, LONGEST_ID, node->gpus[i]);
            ry_buffer_append_char(out, '\n');
        }
        ry_buffer_format(out, "%-*s", picture->name_width, node->name);
        for (size_t i = 0; i < node->n_gpus; i++)
            ry_buffer_format(out, "%*s", picture->cell_width,
                             label_of(&picture->rows[index][i], picture->emitter->arena));
        if (*node->gpu_types)
            ry_buffer_format(out, "%*s",
                             2 + (int)(heading->n_gpus - node->n_gpus) * picture->cell_width, "");
        ry_buffer_append_printable(out, ry_str_of(node->gpu_types));
        ry_buffer_append_char(out, '\n');
    }
    ry_buffer_format(out, "(T: trainer rank, E: engine%s%s)\n",
                     plan->judge_gpus ? ", J: judge" : "", plan->idle_gpus ? ", dot: idle" : "");
}

bool ry_emit_table(struct ry_emitter *emitter)
{
    const Ry__Plan *plan = emitter->plan;
    struct picture picture = {
        emitter, ry_arena_array(emitter->arena, plan->n_nodes, sizeof(void *)),
        .is_shown = ry_arena_array(emitter->arena, plan->n_nodes, sizeof(bool))};

    if (!picture.rows || !picture.is_shown || !fill_cells(&picture))
        return false;
    write_summary(&emitter->out, plan);
    if (plan->model)
        write_model(&emitter->out, plan);
    choose_rows(&picture);
    measure(&picture);
    draw(&picture);
    if (plan->choice)
        write_choice(&emitter->out, plan);
    return true;
}
