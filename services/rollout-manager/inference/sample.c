#include "rollout-manager/inference/sample.h"

static const struct ry_segment *last_segment(const struct ry_sample *sample)
{
    return sample->segments.size ? ry_segment_at(sample, ry_segment_count(sample) - 1) : NULL;
}

void ry_sample_add_segment(struct ry_sample *sample, struct ry_segment segment)
{
    const struct ry_segment *last = last_segment(sample);

    if (!last || last->version != segment.version)
        ry_buffer_append(&sample->segments,
                         (struct ry_str){(const char *)&segment, sizeof segment});
}

void ry_sample_trim_segments(struct ry_sample *sample)
{
    const struct ry_segment *last;

    while ((last = last_segment(sample)) && last->first_token >= sample->generation.token_ids.count)
        sample->segments.size -= sizeof *last;
}

struct ry_version_range ry_sample_versions(const struct ry_sample *sample)
{
    struct ry_version_range range = {0};

    for (size_t i = 0; i < ry_segment_count(sample); i++) {
        const struct ry_segment *segment = ry_segment_at(sample, i);

        if (!i || segment->version < range.oldest)
            range.oldest = segment->version;
        if (segment->version > range.newest)
            range.newest = segment->version;
    }
    return range;
}

size_t ry_sample_turns(const struct ry_sample *sample)
{
    return sample->turn_tree.size ? sample->turns : ry_segment_count(sample) > 0;
}

uint32_t ry_sample_seed(uint64_t seed, uint64_t ordinal, size_t earlier_tokens)
{
    const uint64_t odd = 0x9E3779B1; /* So the product permutes the numbers under 2^31. */
    uint64_t offset = ry_hash_mix(ry_hash_mix(RY_HASH_SEED, seed), earlier_tokens);

    return (uint32_t)((offset + ordinal * odd) & INT32_MAX);
}

bool ry_sample_lacks_memory(const struct ry_sample *sample)
{
    return ry_generation_lacks_memory(&sample->generation) || sample->segments.failed ||
           sample->prompt_ending.failed || sample->episode.failed || sample->turn_tree.failed;
}

void ry_sample_free(struct ry_sample *sample)
{
    ry_generation_free(&sample->generation);
    ry_buffer_free(&sample->segments);
    ry_buffer_free(&sample->prompt_ending);
    ry_buffer_free(&sample->episode);
    ry_buffer_free(&sample->turn_tree);
    *sample = (struct ry_sample){0};
}
