#include "clients/cli/progress.h"

#include "common/base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum { BAR_WIDTH = 16, USUAL_WIDTH = 80 };

static const double SECONDS_BETWEEN_FRAMES = 0.1;

void ry_progress_start(struct ry_progress *progress, bool is_visible)
{
    *progress = (struct ry_progress){.is_visible = is_visible, .started = ry_now()};
}

static size_t terminal_width(void)
{
    struct winsize size;

    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WIDTH;
}

/* A line that wrapped could not be erased. The cursor goes back, for a warning to start there. */
void ry_progress_show(struct ry_progress *progress, double share, struct ry_str words)
{
    char bar[BAR_WIDTH + 1] = {0};
    char start[2 * BAR_WIDTH] = "";

    if (!progress->is_visible || ry_now() - progress->last_drawn < SECONDS_BETWEEN_FRAMES)
        return;
    progress->last_drawn = ry_now();
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < share * BAR_WIDTH ? '#' : '.';
    size_t room = terminal_width() - 1;

    if (share >= 0 && words.size + BAR_WIDTH + strlen("[] 100%  ") <= room)
        snprintf(start, sizeof start, "[%s] %3.0f%%  ", bar, share < 1 ? 100 * share : 100);
    else if (share >= 0)
        snprintf(start, sizeof start, "%3.0f%%  ", share < 1 ? 100 * share : 100);
    fprintf(stderr, ERASE_LINE "%s%.*s\r", start,
            RY_STR_ARG(ry_str_clip(words, room - ry_min(room, strlen(start)))));
}

void ry_progress_update(struct ry_progress *progress, uint64_t rows, double share)
{
    char words[32];

    snprintf(words, sizeof words, "%" PRIu64 " rows", rows);
    ry_progress_show(progress, share, ry_str_of(words));
}

double ry_progress_finish(const struct ry_progress *progress)
{
    if (progress->last_drawn > 0)
        fputs(ERASE_LINE, stderr);
    return ry_now() - progress->started;
}
