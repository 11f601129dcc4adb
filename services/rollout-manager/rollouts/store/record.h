/* record.h: a sample as a line of a shard. Only this module knows that form. With its advantage and
 * its prompt added, the line is the row that users get.
 *
 * An episode's record has a "turn_tree" in place of the "sequences" that users get, as those repeat
 * what their branches share. */
#ifndef RY_MANAGER_ROLLOUTS_STORE_RECORD_H
#define RY_MANAGER_ROLLOUTS_STORE_RECORD_H

#include "rollout-manager/rollouts/advantages.h"

/* Everything is borrowed. */
struct ry_record_fields {
    struct ry_str prompt_id; /* As JSON. */
    size_t index;
    int64_t seed; /* Negative for none. */
    const struct ry_sample *sample;
    const struct ry_result *result; /* NULL for a sample that has no score yet. */
    const double *score;            /* Before a penalty; NULL if the job has none. */
};

void ry_record_write(struct ry_buffer *out, const struct ry_record_fields *fields);

/* Into an empty sample, but for its engine and model. The record's checksum must have held. */
bool ry_record_read(struct ry_str record, struct ry_sample *sample);

/* `out` ends with a record. Leaves its object open, for more members. */
void ry_record_reopen(struct ry_buffer *out);

/* The same for one that starts at `start` and may be an episode's, which gets its "sequences". */
void ry_record_reopen_episode(struct ry_buffer *out, size_t start);

/* Appends an episode's {"messages", "tools"}, as a line, unless a reply in them was cut. */
void ry_record_write_chat(struct ry_buffer *out, struct ry_str record);

/* Appends the sample as the assistant's message. */
void ry_record_write_message(struct ry_buffer *out, struct ry_str record);

/* A new reference to its {"id", "reason"}, or NULL. */
json_t *ry_record_reason(struct ry_str record);

/* Appends the object of what a scorer reads of a sample. */
void ry_record_write_for_scorer(struct ry_buffer *out, const struct ry_sample *sample);

#endif
