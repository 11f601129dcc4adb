/* sample.h: the tokens that a model has sampled for a prompt, or in all turns of an episode.
 *
 * Their ids and logprobs lie end to end in `generation`. A segment is a run of them with one weight
 * version, from its first token up to the next segment's. */
#ifndef RY_MANAGER_INFERENCE_SAMPLE_H
#define RY_MANAGER_INFERENCE_SAMPLE_H

#include "rollout-manager/inference/generation.h"

struct ry_segment {
    size_t first_token;
    int64_t version;
};

/* Zero is empty. It owns its buffers. */
struct ry_sample {
    struct ry_generation generation;
    struct ry_buffer segments;      /* Of struct ry_segment. */
    struct ry_buffer prompt_ending; /* The text of the prompt's last tokens, as a JSON string. */

    /* An episode's; empty for a single turn. */
    struct ry_buffer episode;   /* The inside of a JSON object: its messages, and how it ended. */
    struct ry_buffer turn_tree; /* JSON, as store/sequences.h has it. */
    size_t turns;

    /* Borrowed, and NULL until an engine has given it something. */
    const char *logprobs_kind;
    const char *engine;
    const char *model;
};

struct ry_version_range {
    int64_t oldest;
    int64_t newest;
};

static inline size_t ry_segment_count(const struct ry_sample *sample)
{
    return sample->segments.size / sizeof(struct ry_segment);
}

static inline const struct ry_segment *ry_segment_at(const struct ry_sample *sample, size_t index)
{
    return (const struct ry_segment *)(const void *)sample->segments.data + index;
}

/* One with the version of the last continues that. */
void ry_sample_add_segment(struct ry_sample *sample, struct ry_segment segment);

/* Forgets the last segments, as far as they have no token. */
void ry_sample_trim_segments(struct ry_sample *sample);

/* Zero for a sample without segments. */
struct ry_version_range ry_sample_versions(const struct ry_sample *sample);

/* A negative `max_staleness` is no bound. What is newer than `version` has been rolled back, and is
 * stale under any bound. */
static inline bool ry_is_stale(struct ry_version_range made, int64_t version, double max_staleness)
{
    return made.newest > version ||
           (max_staleness >= 0 && (double)(version - made.oldest) > max_staleness);
}

/* Under 2^31, and distinct for as many ordinals. A sample that is continued after `earlier_tokens`
 * gets another, or it would draw the same random numbers again. */
uint32_t ry_sample_seed(uint64_t seed, uint64_t ordinal, size_t earlier_tokens);

/* The replies of the model. */
size_t ry_sample_turns(const struct ry_sample *sample);

bool ry_sample_lacks_memory(const struct ry_sample *sample);

/* Leaves it empty. */
void ry_sample_free(struct ry_sample *sample);

#endif
