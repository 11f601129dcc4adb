/* query.h: reading a journal, through its writer or through a reader. */
#ifndef RY_MANAGER_ROLLOUTS_STORE_QUERY_H
#define RY_MANAGER_ROLLOUTS_STORE_QUERY_H

#include "rollout-manager/rollouts/core.h"
#include "rollout-manager/rollouts/store/journal.h"

/* Which group to read next. Zero, with an order, is before the first. */
struct ry_group_cursor {
    enum {
        RY_OPEN_GROUPS, /* Those without a fate, by number. */
        RY_AS_FINISHED, /* The kept ones, by sequence. */
        RY_BY_STEP,     /* The kept ones, by step and number. */
    } order;
    uint64_t end_sequence; /* Kept groups from this one on are passed over. */
    uint64_t end_step;     /* And by step, those of this one on, unless it is 0. */
    uint64_t next;         /* The first sequence or number that may come. */
    uint64_t step;         /* The rest are the last group's. */
    uint64_t sequence;
    uint64_t number;
    uint64_t epoch;
    uint64_t prompt;
};

/* What the index has of a group: three lists of `n` items. Zero may be freed. */
struct ry_stored_group {
    size_t n;
    enum ry_stored_kind *kinds; /* Only its record tells that a partial sample is GENERATED. */
    struct ry_sample_facts *facts;
    struct ry_place *places;
};

bool ry_stored_group_init(struct ry_stored_group *group, size_t n, struct ry_error *error);
void ry_stored_group_free(struct ry_stored_group *group);

/* RY_ABSENT after the last. `prompt` may be NULL, which spares reading the gold. */
enum ry_code ry_journal_next_group(struct ry_journal *journal, struct ry_group_cursor *cursor,
                                   struct ry_stored_group *group, struct ry_prompt *prompt,
                                   struct ry_error *error);

/* RY_ABSENT if the job has none of that number. */
enum ry_code ry_journal_read_prompt(struct ry_journal *journal, uint64_t number,
                                    struct ry_prompt *prompt, struct ry_error *error);

/* Whether the prompt has that id and that data_source, as text. NULL data is for any. */
bool ry_journal_prompt_matches(struct ry_journal *journal, uint64_t number, struct ry_str id,
                               struct ry_str data_source);

/* RY_ABSENT for a journal to which no job was ever committed. The caller frees `settings`. */
enum ry_code ry_journal_read_header(struct ry_journal *journal, struct ry_job_header *header,
                                    struct ry_rollout_settings *settings, struct ry_error *error);

/* [{"url", "model"}], in the order of their numbers from 1. Borrowed until the close or an undo. */
json_t *ry_journal_engines(const struct ry_journal *journal);

/* Appends a committed record, with its newline. */
bool ry_journal_read_record(struct ry_journal *journal, struct ry_place place,
                            struct ry_buffer *out, struct ry_error *error);

/* Whether a record that it read was damaged or missing. */
bool ry_journal_met_damage(const struct ry_journal *journal);

/* A new reference to the {"id", "reason"} of the sample there; NULL for a size of 0. */
json_t *ry_journal_reason_at(struct ry_journal *journal, struct ry_place place);

/* Where the last error of a group that was dropped for its errors is; or if it `is_outage`, the
 * last failure of a scorer or an engine. Its size is 0 for none. */
struct ry_place ry_journal_last_error(struct ry_journal *journal, bool is_outage);

#endif
