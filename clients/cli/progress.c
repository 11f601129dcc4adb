#include "clients/cli/progress.h"

#include "common/clock.h"

#include <inttypes.h>
#include <stdio.h>

#define ERASE_LINE "\r\033[K"

enum { BAR_WIDTH = 30 };

static const double SECONDS_BETWEEN_FRAMES = 0.1;

void ry_progress_start(struct ry_progress *progress, bool is_visible)
{
    *progress = (struct ry_progress){.is_visible = is_visible, .started = ry_now()};
}

void ry_progress_update(struct ry_progress *progress, uint64_t rows, double share)
{
    char bar[BAR_WIDTH + 1] = {0};

    if (!progress->is_visible || ry_now() - progress->last_drawn < SECONDS_BETWEEN_FRAMES)
        return;
    progress->last_drawn = ry_now();
    if (share < 0) {
        fprintf(stderr, ERASE_LINE "%" PRIu64 " rows", rows);
        return;
    }
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < share * BAR_WIDTH ? '#' : '.';
    fprintf(stderr, ERASE_LINE "[%s] %3.0f%%  %" PRIu64 " rows", bar, share < 1 ? 100 * share : 100,
            rows);
}

double ry_progress_finish(const struct ry_progress *progress)
{
    if (progress->last_drawn > 0)
        fputs(ERASE_LINE, stderr);
    return ry_now() - progress->started;
}
