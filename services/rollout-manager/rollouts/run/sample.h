/* sample.h: the inside of a run: its groups and samples, and what its files ask of each other. */
#ifndef RY_MANAGER_ROLLOUTS_RUN_SAMPLE_H
#define RY_MANAGER_ROLLOUTS_RUN_SAMPLE_H

#include "common/base/list.h"
#include "rollout-manager/rollouts/run/run.h"

struct ry_call;

struct ry_sample {
    struct ry_link link; /* In its group's `waiting`, or the run's `resting` or `scoring`. */
    struct ry_live_group *group;
    enum {
        RY_SAMPLE_WAITING,
        RY_SAMPLE_RESTING,
        RY_SAMPLE_CALLED,
        RY_SAMPLE_SCORING,
        RY_SAMPLE_DONE
    } state;
    struct ry_generation generation;
    size_t held;         /* Its part of the run's bytes. */
    size_t saved_tokens; /* Those that the journal has. */

    /* The weight versions that made it, and the first token of each. */
    struct ry_number_list versions;
    struct ry_number_list version_starts;

    struct ry_call *call;
    const struct ry_engine *avoid;
    const char *logprobs_kind;
    unsigned failures;
    unsigned rests;
    bool avoids_stream;
    double rests_until;
    uint64_t ticket; /* Its place among the rows sent for scoring. */
};

struct ry_live_group {
    struct ry_link link; /* In the run's `groups`. */
    struct ry_link
        queue; /* In its `ready` or `unencoded` while samples wait; later in `complete`. */
    struct ry_prompt prompt;
    struct ry_blob *shared;     /* For scoring; NULL until a sample needs it. */
    struct ry_buffer messages;  /* Empty for a prompt that is not a chat. */
    struct ry_buffer templated; /* llama.cpp's text for the messages. */
    struct ry_buffer ending;    /* The text of the prompt's last tokens, as a JSON string. */
    bool lacks_ending;          /* The engine cannot give it. */
    struct ry_str tools;        /* As ry_prompt_tools. */
    bool has_media;
    size_t prompt_tokens;
    struct ry_link waiting;
    size_t done;
    bool has_started;
    const struct ry_engine *home;

    /* For getting the prompt's token ids and its ending. */
    struct ry_call *call;
    const struct ry_engine *failed_at;
    unsigned failures;
    double rests_until;

    struct ry_sample_facts *facts; /* One for each sample. */
    struct ry_sample samples[];
};

/* What the name of a job's model has turned out to be. */
enum ry_model_name {
    RY_NAME_IN_DOUBT, /* An engine that has not answered yet may list it. */
    RY_NAME_LISTED,
    RY_NAME_UNLISTED, /* Perhaps an adapter's, which only engines that check names can have. */
    RY_NAME_ALIAS,    /* The engines all have one model, and take any name for it. */
};

/* The pool's engines as this run sees them, under the same indexes. NULL where it may not use one.
 */
struct ry_run_engines {
    uint64_t pool_changes;
    bool is_named[RY_MOST_ENGINES];
    const struct ry_breaker *usable[RY_MOST_ENGINES];
    const struct ry_breaker *exact[RY_MOST_ENGINES];
    enum ry_model_name model_name;
    bool are_some_missing; /* Named by the job, and not in the pool. */
    bool has_exact;
    bool are_busy;
    bool is_settling; /* A new engine is about to answer, and should get its share. */
    size_t free_slots;
    json_t *recorded;     /* As ry_journal_engines. */
    size_t earlier_count; /* Of those, from before this run. */
};

struct ry_run_grading {
    Ry__Scoring scoring;
    struct ry_arena arena; /* Holds its options. */
    void *state;
    bool has_added; /* Since the last exchange. */
    uint64_t sent;
    uint64_t answered; /* The first row is a trial, which shows that scoring works. */
};

struct ry_run {
    struct ry_run_config config;
    const struct ry_rollout_settings *settings;
    struct ry_request_parts parts;
    struct ry_run_engines engines;
    struct ry_run_grading grading;
    struct ry_run_load load;
    struct ry_buffer record; /* Scratch. */

    struct ry_link groups;
    struct ry_link ready;
    struct ry_link unencoded;
    struct ry_link complete;
    struct ry_link resting;
    struct ry_link scoring;
    struct ry_link calls;
    size_t group_count;
    uint64_t kept;
    struct ry_group_cursor cursor;
    struct ry_stored_sample *stored; /* Scratch. */
    bool has_all_prompts;

    double call_seconds; /* Of successful calls, and their tokens. */
    double call_tokens;
    size_t rejections;
    double starved_seconds;
    double opened_at;
    double watched_at;
    double watched_seconds; /* Not yet counted against the patience. */
    double commit_at;
    bool has_warned;     /* Of an engine that cannot continue samples. */
    bool has_had_ending; /* An engine has given one, so a refusal is a failure. */
    bool has_warned_of_ending;
    bool has_failed;
    bool has_lost_writes;
    struct ry_error problem;
};

static inline size_t ry_sample_index(const struct ry_sample *sample)
{
    return (size_t)(sample - sample->group->samples);
}

static inline struct ry_sample_facts *ry_sample_facts(const struct ry_sample *sample)
{
    return &sample->group->facts[ry_sample_index(sample)];
}

/* A chat server renders the prompt in its own way, so only a sample of token ids has one. */
static inline struct ry_str ry_sample_prompt_ending(const struct ry_sample *sample)
{
    return sample->generation.token_ids.count ? ry_buffer_text(&sample->group->ending) : RY_STR("");
}

/* The first failure is the one that is told. */
static inline void ry_run_fail(struct ry_run *run, const char *message)
{
    if (!run->has_failed)
        ry_fail(&run->problem, "%s", message);
    run->has_failed = true;
}

/* sample.c */

/* Puts a group that has waiting samples in the queue that fits it. */
void ry_group_enqueue(struct ry_run *run, struct ry_live_group *group);

/* Takes it out of its list, and ends its call. The caller gives it its next state. */
void ry_sample_detach(struct ry_run *run, struct ry_sample *sample);

void ry_sample_wait(struct ry_run *run, struct ry_sample *sample);
void ry_sample_rest(struct ry_run *run, struct ry_sample *sample, double until);
void ry_sample_account(struct ry_run *run, struct ry_sample *sample);
void ry_sample_note_version(struct ry_sample *sample, int64_t version, size_t first_token);
void ry_sample_start_over(struct ry_run *run, struct ry_sample *sample);

/* Its texts are borrowed JSON values. */
struct ry_scored_line {
    enum ry_status status;
    double score; /* NaN for none. */
    struct ry_str extracted;
    struct ry_str reason;
    struct ry_str parts; /* These two are empty for none. */
    struct ry_str extras;
};

void ry_sample_finish(struct ry_run *run, struct ry_sample *sample,
                      const struct ry_scored_line *result);
void ry_sample_fail(struct ry_run *run, struct ry_sample *sample, const char *reason);

/* groups.c. No callback frees a group: only these do, except for the first. */
void ry_group_fail(struct ry_run *run, struct ry_live_group *group, const char *reason);
void ry_groups_admit(struct ry_run *run);
void ry_groups_settle(struct ry_run *run);
void ry_groups_close(struct ry_run *run);

/* record.c: a sample as a line of a shard. `result` is NULL for one that is not finished. */
void ry_record_write(struct ry_buffer *out, const struct ry_run *run,
                     const struct ry_sample *sample, const struct ry_scored_line *result);
bool ry_record_read_partial(struct ry_str record, struct ry_sample *sample);

/* call.c and encoding.c */
void ry_call_cancel(struct ry_call *call);
bool ry_call_is_stale(const struct ry_call *call);
void ry_calls_encode(struct ry_run *run, double now);
void ry_calls_expire(struct ry_run *run, double now);
void ry_calls_change_version(struct ry_run *run);

/* run_engines.c */
void ry_run_engines_refresh(struct ry_run *run, double now);

/* Says why no engine takes the run's samples. Returns how long that is worth waiting for. */
double ry_run_engines_explain(const struct ry_run *run, double patience, struct ry_error *reason);

/* run_model.c */
void ry_run_model_refresh(struct ry_run *run);
bool ry_run_model_excludes(const struct ry_run *run, const struct ry_engine *engine);
void ry_run_model_explain(const struct ry_run *run, const struct ry_engine *engine,
                          struct ry_error *reason);

/* The number under which the journal has this engine and its model; 0 when out of memory. */
int64_t ry_run_model_record(struct ry_run *run, const struct ry_engine *engine);

/* grading.c */
bool ry_grading_open(struct ry_run *run, struct ry_error *error);
void ry_grading_add(struct ry_run *run, struct ry_sample *sample);
void ry_grading_exchange(struct ry_run *run, double now);
void ry_grading_close(struct ry_run *run);

#endif
