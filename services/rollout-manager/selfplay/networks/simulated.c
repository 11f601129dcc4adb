/* A model of a GPU: a call takes a fixed time, plus a time for each position, and next to no CPU.
 * Its outputs are a hash of the planes. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/values.h"
#include "rollout-manager/selfplay/networks/kinds.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

enum { WINDOWS = 4096, LANES = 4, LONGEST_SECONDS = 10 };

/* Far from any threshold for resigning. */
static const float LARGEST_VALUE = 0.25F;

struct simulated {
    struct ry_network network;
    double call_seconds;
    double position_seconds;
    size_t input_size;
    size_t policy_size;
    float noise[]; /* A position's logits are a window on these: a copy is quicker than a draw. */
};

/* From -1 to 1. */
static float signed_unit(uint64_t hash)
{
    return (float)(hash >> 40) / (1 << 23) - 1;
}

static uint64_t stir(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash ^ hash >> 32;
}

static uint64_t hash_planes(const float *planes, size_t size)
{
    uint64_t lanes[LANES] = {0};
    uint64_t words[LANES];
    size_t step = sizeof words / (sizeof *planes);
    size_t done = 0;

    for (; done + step <= size; done += step) {
        memcpy(words, planes + done, sizeof words);
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] = stir(lanes[lane], words[lane]);
    }
    struct ry_str rest = {(const char *)(planes + done), (size - done) * sizeof *planes};
    uint64_t hash = ry_hash_text(RY_HASH_SEED, rest);

    for (size_t lane = 0; lane < LANES; lane++)
        hash = stir(hash, lanes[lane]);
    return stir(hash, size);
}

/* By default the kernel may add 50 us to a sleep, which is five positions' worth. */
static void sleep_until(double time)
{
    struct timespec deadline = ry_timespec(time);
    int slack = prctl(PR_GET_TIMERSLACK);

    prctl(PR_SET_TIMERSLACK, 1UL);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR)
        continue;
    prctl(PR_SET_TIMERSLACK, (unsigned long)slack);
}

static bool evaluate(struct ry_network *network, const struct ry_batch_arrays *batch,
                     struct ry_error *error)
{
    const struct simulated *gpu = (struct simulated *)network;
    double end = ry_now() + gpu->call_seconds + (double)batch->count * gpu->position_seconds;

    (void)error;
    for (size_t i = 0; i < batch->count; i++) {
        uint64_t hash = hash_planes(batch->planes + i * gpu->input_size, gpu->input_size);

        batch->values[i] = LARGEST_VALUE * signed_unit(hash);
        memcpy(batch->logits + i * gpu->policy_size, gpu->noise + hash % WINDOWS,
               gpu->policy_size * sizeof(float));
    }
    if (ry_now() < end)
        sleep_until(end);
    return true;
}

static void close_simulated(struct ry_network *network)
{
    free(network);
}

static bool read_time(struct ry_str text, double *seconds)
{
    bool is_micro = ry_str_ends_with(text, "us");
    char copy[32];

    if (text.size >= sizeof copy)
        return false;
    snprintf(copy, sizeof copy, "%.*s", (int)text.size - (is_micro ? 2 : 0), text.data);
    if (!(is_micro ? ry_read_number : ry_read_duration)(copy, seconds))
        return false;
    *seconds *= is_micro ? 1e-6 : 1;
    return *seconds >= 0 && *seconds <= LONGEST_SECONDS;
}

bool ry_simulated_read_times(const char *times, double *call, double *position,
                             struct ry_error *error)
{
    struct ry_str text = ry_str_of(times);
    size_t plus = ry_str_find(text, 0, "+");

    return (plus != RY_NOT_FOUND && read_time(ry_str_slice(text, 0, plus), call) &&
            read_time(ry_str_from(text, plus + 1), position)) ||
           ry_fail(
               error,
               "the model simulated:%.80s needs the time of a call and of a position, each up to "
               "%d s, as in simulated:2ms+10us",
               times, LONGEST_SECONDS);
}

struct ry_network *ry_simulated_open(const char *times, const struct ry_network_needs *needs,
                                     struct ry_error *error)
{
    double call = 0;
    double position = 0;

    if (!ry_simulated_read_times(times, &call, &position, error))
        return NULL;
    size_t draws = WINDOWS + needs->game->policy_size;
    struct simulated *gpu = ry_allocate(sizeof *gpu + draws * sizeof(float), error);

    if (!gpu)
        return NULL;
    gpu->network = (struct ry_network){
        .name = "simulated", .concurrency = 1, .evaluate = evaluate, .close = close_simulated};
    gpu->call_seconds = call;
    gpu->position_seconds = position;
    gpu->input_size = ry_game_input_size(needs->game);
    gpu->policy_size = needs->game->policy_size;
    for (size_t i = 0; i < draws; i++)
        gpu->noise[i] = signed_unit(stir(stir(RY_HASH_SEED, i), i));
    return &gpu->network;
}
