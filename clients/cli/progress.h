/* progress.h: a progress bar on standard error, and the clock behind it. */
#ifndef RY_CLI_PROGRESS_H
#define RY_CLI_PROGRESS_H

#include "common/base/text.h"

struct ry_progress {
    bool is_visible;
    double started;
    double last_drawn; /* 0 before the first time. */
};

void ry_progress_start(struct ry_progress *progress, bool is_visible);

/* `share` is from 0 to 1, or negative where the total is unknown. */
void ry_progress_show(struct ry_progress *progress, double share, struct ry_str words);
void ry_progress_update(struct ry_progress *progress, uint64_t rows, double share);

/* Erases the bar, and returns the seconds since the start. */
double ry_progress_finish(const struct ry_progress *progress);

#endif
