/* marks.h: the version strings that one engine has had lately, and the weight versions that they
 * stand for. With them the engine's own replies say which weights made which tokens. */
#ifndef RY_MANAGER_INFERENCE_WEIGHTS_MARKS_H
#define RY_MANAGER_INFERENCE_WEIGHTS_MARKS_H

#include "common/json/json_scan.h"
#include "rollout-manager/inference/sample.h"
#include "rollout-manager/inference/weights/targets.h"

enum { RY_REMEMBERED_MARKS = 8 };

/* The newest is first. Zero is an engine without a mark. */
struct ry_marks {
    struct ry_weight_mark {
        char text[RY_LONGEST_WEIGHT_MARK +
                  1]; /* Empty while it had none, which any string matches. */
        int64_t version;
        double replaced_at;
    } items[RY_REMEMBERED_MARKS];
};

void ry_marks_set(struct ry_marks *marks, const char *text, int64_t version, double now);

/* The version that a JSON string stands for in a request that `started` then, or -1. */
int64_t ry_marks_version(const struct ry_marks *marks, struct ry_json_value text, double started);

/* Adds a segment for each of [{"version", "start"}], whose tokens count from `first_token`. False,
 * with nothing added, if a version is unknown or the spans do not cover `tokens` in order. */
bool ry_marks_label(const struct ry_marks *marks, struct ry_json_value spans, double started,
                    size_t first_token, size_t tokens, struct ry_sample *sample);

#endif
