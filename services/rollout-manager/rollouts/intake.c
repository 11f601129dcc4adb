#include "rollout-manager/rollouts/intake.h"

#include "rollout-manager/rollouts/store/query.h"

#include <inttypes.h>

/* A prompt outside the mix would never be drawn, and nothing would tell of it. */
static enum ry_code check_source(const struct ry_prompt *prompt, json_t *mix,
                                 const struct ry_batch *batch, size_t index, struct ry_error *error)
{
    struct ry_str source = ry_buffer_text(&prompt->source);

    if (!mix || (source.size && json_object_getn(mix, source.data, source.size)))
        return RY_OK;
    if (prompt->problem.size)
        return ry_refuse(error, RY_INVALID_ARGUMENT, "with `mix` every row must be usable: %.*s",
                         RY_STR_ARG(ry_buffer_text(&prompt->problem)));
    struct ry_buffer place = {0};

    ry_batch_write_place(&place, batch, index);
    if (source.size)
        ry_fail(error, "%.*s: `mix` has no weight for the data_source \"%.*s\"; 0 leaves it out",
                RY_STR_ARG(ry_buffer_text(&place)),
                RY_STR_ARG(ry_str_clip(source, RY_LONGEST_SHOWN)));
    else
        ry_fail(error, "%.*s: the row has no data_source, which `mix` needs",
                RY_STR_ARG(ry_buffer_text(&place)));
    ry_buffer_free(&place);
    return RY_INVALID_ARGUMENT;
}

static enum ry_code compare(struct ry_journal *journal, const struct ry_prompt *prompt,
                            struct ry_prompt *stored, struct ry_error *error)
{
    if (!journal || prompt->number >= ry_journal_counts(journal)->prompts)
        return RY_OK;
    enum ry_code code = ry_journal_read_prompt(journal, prompt->number, stored, error);

    if (code || ry_prompt_hash(RY_HASH_SEED, stored) == ry_prompt_hash(RY_HASH_SEED, prompt))
        return code;
    return ry_refuse(error, RY_ALREADY_EXISTS,
                     "the job has another row as its prompt %" PRIu64 ", counted from 0",
                     prompt->number);
}

static void count(struct ry_intake *intake, const struct ry_prompt *prompt)
{
    if (!intake->count++) {
        intake->hash = RY_HASH_SEED;
        ry_fail(&intake->first_problem, "%.*s", RY_STR_ARG(ry_buffer_text(&prompt->problem)));
    }
    intake->largest_gold = ry_max(intake->largest_gold, prompt->grading.size);
    intake->usable += !prompt->problem.size;
    intake->hash = ry_prompt_hash(intake->hash, prompt);
}

enum ry_code ry_intake_read(struct ry_intake *intake, const struct ry_batch *batch,
                            const struct ry_rollout_submission *submission, struct ry_error *error)
{
    struct ry_prompt prompt = {0}, stored = {0};
    struct ry_arena arena = {0};
    struct ry_batch of_prompts = *batch;
    enum ry_code code = RY_OK;

    of_prompts.names.needs =
        ry_may_give_rewards(intake->settings) ? RY_NEEDS_ONLY_PROMPTS : RY_NEEDS_PROMPTS;
    if (intake->scorers)
        ry_row_scorers_add(intake->scorers, &of_prompts);
    for (size_t i = 0; !code && i < batch->count; i++) {
        ry_prompt_read(&prompt, &of_prompts, i, &arena);
        if (submission && submission->check && !prompt.problem.size)
            submission->check(submission->source, batch, i, &prompt.problem);
        count(intake, &prompt);
        if (ry_prompt_lacks_memory(&prompt))
            code = ry_refuse(error, RY_INTERNAL, "out of memory");
        else if (!(code = check_source(&prompt, intake->settings->mix, batch, i, error)))
            code = compare(intake->compared, &prompt, &stored, error);
        if (!code && intake->written &&
            prompt.number >= ry_journal_counts(intake->written)->prompts)
            ry_journal_add_prompt(intake->written, intake->settings, &prompt);
    }
    ry_prompt_free(&prompt);
    ry_prompt_free(&stored);
    ry_arena_free(&arena);
    return code;
}

enum ry_code ry_intake_check_usable(const struct ry_intake *intake, struct ry_error *error)
{
    return intake->usable
               ? RY_OK
               : ry_refuse(error, RY_INVALID_ARGUMENT, "no prompt can be used: %s",
                           intake->count ? intake->first_problem.message : "there are none");
}
