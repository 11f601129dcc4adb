/* A trainer that follows docs/training.md and docs/weights.md, and checks all that it is given.
 *
 * It trains on step K with the version K times its stride. After a crash it runs the same script
 * from one of its checkpoints, and so abandons the weights after that one. */
#include "common/base/list.h"
#include "common/json/json_read.h"
#include "tests/simulation/training/world.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_GROUPS = 3, MANY_EPOCHS = 1000, RETRIES = 100 };

#define JOB "/v1/rollouts/run"

static const double RETRY_PERIOD = 0.2;
static const double LONGEST_TRAINING = 0.3;

static struct plan {
    int steps, groups, n, prompts, epochs, stride;
    int over_sample, keep_steps; /* 0 for none. */
    int max_staleness;           /* Negative for none. */
    int lead;                    /* How many steps it asks for beyond the one that it reads. */
    bool submits_steps;          /* It asks for all of them at once, and never again. */
    bool shuffles, drops_equal, keeps_partial;
    enum { BY_PATH, BY_ADAPTER, BY_TRANSFER } method;
    enum { NAMES_JOB, NAMES_ENGINES, NAMES_NOTHING } scope;
    bool sleeps;
    bool
        reuses_names; /* A directory is named for its version, and so rewritten after a rollback. */
} plan;

/* The weights that led to the present ones, and what each was trained on. */
static struct lineage {
    int length;
    struct checkpoint {
        int identity;
        uint64_t digest;       /* Of its step's groups, if they must still be the same; or 0. */
        int uses[MOST_GROUPS]; /* Each an epoch and a prompt. */
        size_t tokens;
    } of[MOST_STEPS + 1];
} lineage;

static int newest_identity;
static size_t added_engines;

static bool drops_groups(void)
{
    return plan.drops_equal || (plan.over_sample && !plan.keeps_partial);
}

void plan_training(void)
{
    plan.steps = 3 + (int)pick(MOST_STEPS - 2);
    plan.groups = 1 + (int)pick(MOST_GROUPS);
    plan.n = 1 + (int)pick(2);
    plan.stride = one_in(4) ? 2 : 1;
    plan.over_sample = one_in(3) ? plan.groups + 1 + (int)pick(2) : 0;
    plan.keep_steps = one_in(2) ? 1 + (int)pick(2) : 0;
    plan.max_staleness = (int)pick(4) - 1;
    plan.lead = one_in(2) ? 0 : one_in(2) ? MOST_STEPS : 1 + (int)pick(2);
    plan.submits_steps = plan.lead == MOST_STEPS && one_in(2);
    plan.shuffles = one_in(2);
    plan.drops_equal = plan.n > 1 && one_in(4);
    plan.keeps_partial = !one_in(4);
    plan.method = one_in(2) ? BY_PATH : one_in(2) ? BY_ADAPTER : BY_TRANSFER;
    plan.scope = one_in(2) ? NAMES_JOB : one_in(2) ? NAMES_ENGINES : NAMES_NOTHING;
    plan.sleeps = plan.method == BY_PATH && !plan.lead && one_in(2);
    plan.reuses_names = one_in(2);

    /* Unless groups are dropped, the prompts are just enough. */
    for (plan.epochs = 1 + (int)pick(3); plan.steps * plan.groups % plan.epochs;)
        plan.epochs--;
    plan.prompts = plan.steps * plan.groups / plan.epochs;
    if (drops_groups())
        plan.epochs = MANY_EPOCHS;
    lineage = (struct lineage){1, {{.identity = newest_identity = FIRST_WEIGHTS}}};
}

/* Calls. */

static void expect_success(struct reply reply, const char *path)
{
    if (reply.status != 200)
        violate("%s is answered with %.*s", path, RY_STR_ARG(reply.body));
}

/* It takes `body`, and tries until there is an answer. */
static struct reply insist(const char *method, const char *path, int step, json_t *body)
{
    struct reply reply;

    while (!(reply = call_manager(method, path, step, json_incref(body))).status)
        sleep_for(RETRY_PERIOD);
    json_decref(body);
    return reply;
}

static void post(const char *path, json_t *body)
{
    expect_success(insist("POST", path, -1, body), path);
}

static json_t *joined_urls(void)
{
    json_t *urls = json_array();

    for (size_t i = 0; i < added_engines; i++)
        json_array_append_new(urls, json_string(engine_url(i)));
    return urls;
}

static json_t *positive(int number)
{
    return number > 0 ? json_integer(number) : NULL;
}

static void submit(int step)
{
    json_t *prompts = json_array();

    for (int i = 0; i < plan.prompts; i++)
        json_array_append_new(prompts, json_pack("{so ss ss}", "id", json_sprintf("%d", i),
                                                 "prompt", "?", "ground_truth", "0"));
    post("/v1/rollouts",
         json_pack("{ss si si si si si sb sb sb so* so* so* si si so* so}", "id", "run", "groups",
                   plan.groups, "n", plan.n, "first_step", step, "steps",
                   plan.submits_steps ? plan.steps : step, "epochs", plan.epochs, "shuffle",
                   plan.shuffles, "drop_equal", plan.drops_equal, "partial", plan.keeps_partial,
                   "over_sample", positive(plan.over_sample), "keep_steps",
                   positive(plan.keep_steps), "max_staleness",
                   plan.max_staleness < 0 ? NULL : json_integer(plan.max_staleness), "max_tokens",
                   MOST_TOKENS, "retries", RETRIES, "engines",
                   world.job_lists_engines ? joined_urls() : NULL, "prompts", prompts));
}

static void add_engines(void)
{
    for (; added_engines < world.joined_count; added_engines++)
        if (!world.job_lists_engines)
            post("/v1/engines", json_pack("{ss}", "url", engine_url(added_engines)));
}

static json_t *order(void)
{
    return plan.scope == NAMES_JOB       ? json_pack("{ss}", "job", "run")
           : plan.scope == NAMES_ENGINES ? json_pack("{so}", "engines", joined_urls())
                                         : json_object();
}

/* Engines may be away, or fail to load. */
static void give_order(const char *path, json_t *body)
{
    struct reply reply;

    while ((reply = insist("POST", path, -1, json_incref(body))).status == 422 ||
           reply.status == 503) {
        trace("%.*s", RY_STR_ARG(ry_str_trim(reply.body)));
        sleep_for(RETRY_PERIOD);
    }
    json_decref(body);
    expect_success(reply, path);
}

static void publish_weights(int step)
{
    int identity = lineage.of[step].identity;
    json_t *body = order();
    char path[32];

    trace("version %d is the weights %d", step * plan.stride, identity);
    json_object_set_new(body, "weight_version", json_integer((json_int_t)step * plan.stride));
    if (plan.method == BY_TRANSFER) {
        give_order("/v1/engines/pause", order());
        world.is_transferring = true;
        transfer_weights(identity);
        give_order("/v1/engines/resume", body);
        world.is_transferring = false;
        return;
    }
    snprintf(path, sizeof path, "/weights/%d", plan.reuses_names ? step : identity);
    write_weights(path, identity);
    json_object_set_new(body, plan.method == BY_PATH ? "path" : "lora", json_string(path));
    give_order("/v1/engines/weights", body);
}

/* Checks. */

static int integer_at(const json_t *list, size_t index)
{
    return (int)json_number_value(json_array_get(list, index));
}

/* The oldest version that the step may have a token of. */
static int oldest_allowed(int step)
{
    if (!plan.lead && !plan.over_sample)
        return step * plan.stride;
    return plan.max_staleness < 0 ? 0 : step * plan.stride - plan.max_staleness;
}

static void check_token(int step, int label, int maker, int prefix)
{
    if (label % plan.stride || label / plan.stride > step)
        violate("step %d has a token labelled %d, which is no version that led to it", step, label);
    int identity = lineage.of[label / plan.stride].identity;

    if (maker != identity)
        violate("step %d has a token of the weights %d, but its label %d means the weights %d",
                step, maker, label, identity);
    if (prefix != maker)
        violate("step %d has a token of the weights %d on a prefix of %d", step, maker, prefix);
    if (label < oldest_allowed(step))
        violate("step %d has a token of version %d, which is too stale", step, label);
    world.tallies[CHECKED_TOKENS]++;
    world.tallies[STALE_TOKENS] += label < step * plan.stride;
}

/* Returns its number of tokens. */
static size_t check_sample(int step, const json_t *sample)
{
    const json_t *tokens = json_object_get(sample, "token_ids");
    const json_t *logprobs = json_object_get(sample, "logprobs");
    const json_t *versions = json_object_get(sample, "weight_versions");
    const json_t *starts = json_object_get(sample, "version_starts");
    size_t count = json_array_size(tokens), spans = json_array_size(versions);

    if (!count || count > MOST_TOKENS || !spans || json_array_size(starts) != spans ||
        integer_at(starts, 0) || strlen(ry_text_at(sample, "response")) != count ||
        ry_number_at(sample, "reward") != (double)(count % 2))
        violate("step %d has the sample %s", step, json_dumps(sample, 0));
    for (size_t at = 0, span = 0; at < count; at++) {
        while (span + 1 < spans && (size_t)integer_at(starts, span + 1) <= at)
            span++;
        check_token(step, integer_at(versions, span), integer_at(tokens, at),
                    -integer_at(logprobs, at));
    }
    world.tallies[MIXED_SAMPLES] += spans > 1;
    return count;
}

static void check_group(int step, int index, const json_t *group)
{
    const json_t *samples = json_object_get(group, "samples");
    int epoch = (int)json_integer_value(json_object_get(group, "epoch"));
    int prompt = (int)strtol(ry_text_at(group, "prompt_id"), NULL, 10);
    int use = lineage.of[step].uses[index] = epoch * plan.prompts + prompt;

    if (ry_number_at(group, "step") != step || (int)json_array_size(samples) != plan.n ||
        ry_number_at(group, "sequence") != step * plan.groups + index || epoch >= plan.epochs)
        violate("group %d of step %d is %s", index, step, json_dumps(group, 0));
    for (int at = 0; at < step * plan.groups + index; at++)
        if (lineage.of[at / plan.groups].uses[at % plan.groups] == use)
            violate("steps %d and %d both have prompt %d of epoch %d", at / plan.groups, step,
                    prompt, epoch);
    for (size_t i = 0; i < json_array_size(samples); i++)
        lineage.of[step].tokens += check_sample(step, json_array_get(samples, i));
}

static void check_step(int step, struct ry_str lines)
{
    struct checkpoint *checkpoint = &lineage.of[step];
    uint64_t digest = ry_hash_text(RY_HASH_SEED, lines);
    int count = 0;

    checkpoint->tokens = 0;
    for (size_t start = 0; start < lines.size; count++) {
        struct ry_str line = ry_str_slice(lines, start, ry_str_find(lines, start, "\n"));
        json_t *group = json_loadb(line.data, line.size, 0, NULL);

        if (!group || count == plan.groups)
            violate("step %d has the line %.*s", step, RY_STR_ARG(line));
        check_group(step, count, group);
        json_decref(group);
        start += line.size + 1;
    }
    if (count < plan.groups)
        violate("step %d has only %d groups", step, count);
    if (checkpoint->digest && checkpoint->digest != digest)
        violate("step %d has changed without a rollback", step);
    world.tallies[REPEATED_STEPS] += checkpoint->digest != 0;
    checkpoint->digest = digest;
    trace("step %d is read: %016llx", step, (unsigned long long)digest);
}

static void check_status(void)
{
    json_t *status = NULL;
    size_t tokens = 0;

    while (strcmp(ry_text_at(status, "state"), "done") != 0) {
        sleep_for(RETRY_PERIOD);
        struct reply reply = insist("GET", JOB, -1, NULL);

        expect_success(reply, JOB);
        json_decref(status);
        status = json_loadb(reply.body.data, reply.body.size, 0, NULL);
    }
    for (int step = 0; step < plan.steps; step++)
        tokens += lineage.of[step].tokens;
    int groups = plan.steps * plan.groups;
    bool has_only_those =
        ry_number_at(status, "tokens") == (double)tokens &&
        ry_number_at(json_object_get(status, "samples"), "done") == groups * plan.n;

    if (ry_number_at(json_object_get(status, "groups"), "kept") != groups ||
        (!drops_groups() && !has_only_those))
        violate("%d groups with %zu tokens were trained on, but the status is %s", groups, tokens,
                json_dumps(status, 0));
    world.tallies[FULL_EPOCHS] += drops_groups() ? 0 : (uint64_t)plan.epochs;
    world.tallies[PRUNED_STEPS] += insist("GET", JOB "/samples", 0, NULL).status == 410;
}

/* The script. */

static struct ry_str read_step(int step)
{
    struct reply reply;
    int wanted = step + 1 + plan.lead;

    if (!plan.submits_steps)
        post(JOB "/steps", json_pack("{si}", "steps", wanted < plan.steps ? wanted : plan.steps));
    while (!(reply = call_manager("GET", JOB "/groups", step, NULL)).status) {
        sleep_for(RETRY_PERIOD);
        /* Only the trainer can give these weights to an engine that has restarted. */
        if (plan.method == BY_TRANSFER)
            publish_weights(step);
    }
    expect_success(reply, JOB "/groups");
    return reply.body;
}

static void *train(void *unused)
{
    int first = lineage.length - 1;

    add_engines();
    submit(first);
    publish_weights(first);
    for (int step = first; step < plan.steps; step++) {
        if (added_engines < world.joined_count) {
            world.tallies[LATE_ENGINES]++;
            add_engines();
            if (world.job_lists_engines)
                submit(step);
        }
        check_step(step, read_step(step));
        if (plan.sleeps)
            give_order("/v1/engines/sleep", order());
        sleep_for(between(0, LONGEST_TRAINING));
        lineage.of[lineage.length++] = (struct checkpoint){.identity = ++newest_identity};
        publish_weights(step + 1);
    }
    check_status();
    world.is_over = true;
    return unused;
}

void start_trainer(void)
{
    int lost = one_in(3) ? 0 : (int)pick((size_t)lineage.length);

    lineage.length -= lost;
    if (lost) {
        world.tallies[ROLLBACKS]++;
        lineage.of[lineage.length - 1].digest = 0;
    }
    trace("the trainer starts at step %d", lineage.length - 1);
    spawn(TRAINER, train, NULL);
}
