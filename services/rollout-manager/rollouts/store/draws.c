/* A job's prompts, and the groups that are drawn from them. A group gets its row when it is drawn,
 * so whatever is made again is made from the same prompt. */

#include "rollout-manager/rollouts/store/tables.h"

#include <stdlib.h>

void ry_sources_load(struct ry_journal *journal)
{
    struct ry_database *database = &journal->database;

    ry_buffer_clear(&journal->sources);
    journal->have_sources_changed = false;
    for (sqlite3_stmt *row = ry_database_run(database,
                                             "SELECT weight, prompts, draws, passed_over, epoch,"
                                             " start, end, next FROM sources ORDER BY number",
                                             "");
         row; row = ry_database_next(database, row)) {
        struct ry_prompt_source source = {.weight = sqlite3_column_double(row, 0)};
        uint64_t *numbers[] = {&source.prompts, &source.draws, &source.passed_over, &source.epoch,
                               &source.start,   &source.end,   &source.next};

        for (int i = 0; i < (int)RY_COUNT(numbers); i++)
            *numbers[i] = (uint64_t)sqlite3_column_int64(row, i + 1);
        ry_buffer_append(&journal->sources, (struct ry_str){(const char *)&source, sizeof source});
    }
    if (journal->sources.failed)
        ry_database_fail(database, RY_INTERNAL, &(struct ry_error){"out of memory"});
}

static struct ry_prompt_order order_of(struct ry_journal *journal,
                                       const struct ry_rollout_settings *settings)
{
    return (struct ry_prompt_order){settings,
                                    (struct ry_prompt_source *)(void *)journal->sources.data,
                                    journal->sources.size / sizeof(struct ry_prompt_source)};
}

static struct ry_prompt_order order_to_change(struct ry_journal *journal,
                                              const struct ry_rollout_settings *settings)
{
    ry_journal_writer(journal);
    journal->have_sources_changed = true;
    return order_of(journal, settings);
}

void ry_sources_save(struct ry_journal *journal)
{
    struct ry_prompt_order order = order_of(journal, NULL);

    for (size_t i = 0; journal->have_sources_changed && i < order.count; i++) {
        const struct ry_prompt_source *source = &order.sources[i];

        ry_database_run(&journal->database,
                        "UPDATE sources SET (prompts, draws, passed_over, epoch, start, end, next)"
                        " = (?, ?, ?, ?, ?, ?, ?) WHERE number = ?",
                        "iiiiiiii", (int64_t)source->prompts, (int64_t)source->draws,
                        (int64_t)source->passed_over, (int64_t)source->epoch,
                        (int64_t)source->start, (int64_t)source->end, (int64_t)source->next,
                        (int64_t)i);
    }
    journal->have_sources_changed = false;
}

void ry_sources_revive(struct ry_journal *journal)
{
    struct ry_prompt_order order = order_to_change(journal, NULL);

    for (size_t i = 0; i < order.count; i++)
        order.sources[i].passed_over = 0;
}

void ry_journal_begin(struct ry_journal *journal, const struct ry_rollout_settings *settings)
{
    struct ry_database *database = ry_journal_writer(journal);
    char *mix = settings->mix ? json_dumps(settings->mix, JSON_SORT_KEYS) : strdup("{\"\": 1}");

    if (!mix)
        ry_database_fail(database, RY_INTERNAL, &(struct ry_error){"out of memory"});
    else
        ry_database_run(database,
                        "INSERT INTO sources (number, name, weight) SELECT"
                        " row_number() OVER (ORDER BY key) - 1, key, value FROM json_each(?)",
                        "s", ry_str_of(mix));
    free(mix);
    ry_sources_load(journal);
    journal->counts.first_sequence = settings->first_step * settings->groups;
    journal->counts.first_held_step = settings->first_step;
}

void ry_journal_add_prompt(struct ry_journal *journal, const struct ry_rollout_settings *settings,
                           const struct ry_prompt *prompt)
{
    struct ry_database *database = &journal->database;
    struct ry_prompt_order order = order_to_change(journal, settings);
    int64_t source = settings->mix ? ry_database_number(ry_database_run(
                                         database, "SELECT number FROM sources WHERE name = ?", "s",
                                         ry_buffer_text(&prompt->source)))
                                   : 0;

    if (database->code)
        return;
    uint64_t rank = ry_source_add_prompt(&order.sources[source]);

    ry_database_run(database, "INSERT INTO prompts VALUES (?, ?, ?, ?, ?)", "issss",
                    (int64_t)prompt->number, ry_buffer_text(&prompt->id),
                    ry_buffer_text(&prompt->content), ry_buffer_text(&prompt->grading),
                    ry_buffer_text(&prompt->problem));
    if (settings->mix)
        ry_database_run(database, "INSERT INTO ranks VALUES (?, ?, ?)", "iii", source,
                        (int64_t)rank, (int64_t)prompt->number);
    if (prompt->token_ids.size)
        ry_journal_set_prompt_ids(journal, prompt);
    journal->counts.prompts++;
}

void ry_journal_set_prompt_ids(struct ry_journal *journal, const struct ry_prompt *prompt)
{
    ry_database_run(ry_journal_writer(journal), "REPLACE INTO prompt_tokens VALUES (?, ?)", "is",
                    (int64_t)prompt->number, ry_buffer_text(&prompt->token_ids));
}

uint64_t ry_journal_capacity(struct ry_journal *journal, const struct ry_rollout_settings *settings)
{
    return ry_order_capacity(order_of(journal, settings));
}

bool ry_journal_check_sources(struct ry_journal *journal, struct ry_error *error)
{
    struct ry_prompt_order order = order_of(journal, NULL);

    for (size_t i = 0; i < order.count; i++) {
        if (order.sources[i].prompts || order.sources[i].weight == 0)
            continue;
        sqlite3_stmt *row = ry_database_run(
            &journal->database, "SELECT name FROM sources WHERE number = ?", "i", (int64_t)i);

        ry_fail(
            error, "`mix` names \"%.*s\", but no prompt has that data_source",
            RY_STR_ARG(ry_str_clip(row ? ry_column_text(row, 0) : RY_STR(""), RY_LONGEST_SHOWN)));
        sqlite3_reset(row);
        return false;
    }
    return true;
}

static int64_t prompt_of(struct ry_database *database, const struct ry_rollout_settings *settings,
                         const struct ry_prompt_draw *draw)
{
    return settings->mix ? ry_database_number(ry_database_run(
                               database, "SELECT prompt FROM ranks WHERE source = ? AND rank = ?",
                               "ii", (int64_t)draw->source, (int64_t)draw->rank))
                         : (int64_t)draw->rank;
}

static bool is_retired(struct ry_database *database, const struct ry_rollout_settings *settings,
                       int64_t prompt)
{
    return settings->retire_after && ry_database_number(ry_database_run(
                                         database, "SELECT count(*) FROM solved WHERE prompt = ?",
                                         "i", prompt)) >= (int64_t)settings->retire_after;
}

bool ry_journal_draw(struct ry_journal *journal, const struct ry_rollout_settings *settings)
{
    struct ry_database *database = &journal->database;
    struct ry_prompt_order order = order_to_change(journal, settings);
    struct ry_job_counts *counts = &journal->counts;

    /* Not before now, so that it covers the prompts that were appended. */
    if (counts->drawn < counts->first_sequence) {
        ry_order_skip(order, counts->first_sequence);
        counts->drawn = counts->first_sequence;
    }
    for (struct ry_prompt_draw draw; ry_order_draw(order, &draw);) {
        int64_t prompt = prompt_of(database, settings, &draw);

        if (!is_retired(database, settings, prompt)) {
            ry_database_run(database, "INSERT INTO groups (number, prompt, epoch) VALUES (?, ?, ?)",
                            "iii", (int64_t)counts->drawn++, prompt, (int64_t)draw.epoch);
            return true;
        }
        ry_order_pass_over(order, &draw);
    }
    return false;
}

void ry_journal_note_solution(struct ry_journal *journal, uint64_t prompt, uint64_t group,
                              bool is_solved)
{
    struct ry_database *database = ry_journal_writer(journal);

    if (is_solved)
        ry_database_run(database, "REPLACE INTO solved VALUES (?, ?)", "ii", (int64_t)prompt,
                        (int64_t)group);
    else
        ry_database_run(database, "DELETE FROM solved WHERE prompt = ?", "i", (int64_t)prompt);
}
