/* episodes.h: the episodes of one run of a job. To the run, an episode is another way to generate a
 * sample: it is due, then leased to an agent, whose turns go to the engines, and then it has ended.
 *
 * Whatever an agent is told is committed first, and all but the index of the turns is only in the
 * journal, from which the next run takes an episode up again. One thread uses them at a time. */
#ifndef RY_MANAGER_EPISODES_EPISODES_H
#define RY_MANAGER_EPISODES_EPISODES_H

#include "rollout-manager/episodes/call.h"
#include "rollout-manager/inference/client.h"
#include "rollout-manager/rollouts/store/journal.h"

struct ry_episodes;
struct ry_episode;

/* All of it is borrowed until the close. */
struct ry_episodes_config {
    const char *job;
    const struct ry_rollout_settings *settings;
    struct ry_journal *journal;
    struct ry_inference_client *client; /* All of its requests are theirs. */

    bool is_first_run; /* In this process, which cannot tell how long agents were silent. */

    /* Appends what an agent is told of its prompt, to an open object. */
    void (*write_lease)(void *owner, struct ry_buffer *out);
};

/* With those that the journal has. NULL when out of memory. */
struct ry_episodes *ry_episodes_open(const struct ry_episodes_config *config);

/* Makes that sample's episode due, or takes up the one that it has. NULL when out of memory. */
struct ry_episode *ry_episodes_begin(struct ry_episodes *episodes, void *owner, uint64_t group,
                                     size_t sample);

/* Whether an agent has had it, perhaps in an earlier run. */
bool ry_episode_has_begun(const struct ry_episode *episode);

/* Whether or not it has ended. It is forgotten in the journal too, and its agent is told. */
void ry_episodes_drop(struct ry_episodes *episodes, struct ry_episode *episode);

/* For every version that the engines have had. */
void ry_episodes_set_version(struct ry_episodes *episodes, int64_t version);

/* One that the client has finished. */
void ry_episodes_take_request(struct ry_episodes *episodes, struct ry_inference_request *request);

/* Takes over a list of posted calls, and ends the leases that have run out. */
void ry_episodes_take_calls(struct ry_episodes *episodes, struct ry_link *calls);

struct ry_episode_end {
    void *owner;
    enum ry_request_outcome outcome;
    struct ry_error problem; /* If it has failed. */
    bool is_refused;         /* It has, and not because its prompt is too long. */
    double reward;           /* NaN if it is for the scorer. */
};

/* False if no more have ended. Otherwise the caller takes its sample, unless it is stale. */
bool ry_episodes_next_end(struct ry_episodes *episodes, struct ry_episode_end *end);

/* Into an empty one, whose names last as those of the journal's engines. */
void ry_episodes_read_sample(struct ry_episodes *episodes, const struct ry_episode *episode,
                             struct ry_sample *sample);

/* Submits as many turns as the engines have use for, and hands out episodes unless it `is_held`. */
void ry_episodes_advance(struct ry_episodes *episodes, const struct ry_client_view *view,
                         bool is_held);

struct ry_episodes_view {
    size_t due;
    size_t waiting_leases;
    size_t leased;
    size_t open_turns;    /* Requests that have no reply yet. */
    size_t without_owner; /* From an earlier run. */
    bool awaits_commit;
    bool lacks_memory;   /* Then nothing more may be committed. */
    const char *failure; /* Why the job cannot go on, or NULL. Valid until the close. */
};

struct ry_episodes_view ry_episodes_view(const struct ry_episodes *episodes);

/* After every commit. It gives the answers that have waited for it. */
void ry_episodes_committed(struct ry_episodes *episodes, bool is_on_disk);

/* The episodes stay in the journal. Calls without an answer are appended to `calls`, for the next
 * run. Accepts NULL. */
void ry_episodes_close(struct ry_episodes *episodes, struct ry_link *calls);

#endif
