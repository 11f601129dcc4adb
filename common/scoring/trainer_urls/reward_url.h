/* reward_url.h: the remote rewards of slime and OpenRLHF, as ordinary rows and results. It passes
 * SandboxFusion's calls on to run_code_url.h. */
#ifndef RY_SCORING_TRAINER_URLS_REWARD_URL_H
#define RY_SCORING_TRAINER_URLS_REWARD_URL_H

#include "common/scoring/request.h"

enum ry_trainer { RY_NO_TRAINER, RY_SLIME, RY_OPENRLHF, RY_SANDBOX_FUSION };

enum { RY_MOST_LOGGED_EXTRAS = 16 };

/* What a trainer's URL asks for, beside the scoring. It owns its buffers until the free. */
struct ry_reward_url {
    enum ry_trainer trainer;
    struct ry_score_request *request; /* Borrowed. It gets the scorer, options and timeout. */
    enum { RY_ERRORS_RAISE, RY_ERRORS_ARE_NULL, RY_ERRORS_ARE_LOWEST } on_error;
    bool has_on_error;            /* The URL gives it. */
    struct ry_buffer data_source; /* Each is a JSON string, or empty. */
    struct ry_buffer reward_key;
    struct ry_buffer extras[RY_MOST_LOGGED_EXTRAS]; /* The keys that OpenRLHF is to log. */
    size_t extra_count;
};

/* `url` must be zeroed but for its first two members. */
bool ry_reward_url_init(struct ry_reward_url *url, const char *scorer, struct ry_error *error);
void ry_reward_url_free(struct ry_reward_url *url);

bool ry_reward_url_read_parameter(struct ry_reward_url *url, const char *key, struct ry_str value,
                                  struct ry_error *error);

/* After the parameters. Replaces the body in the batch's text with rows, and adds their records. */
enum ry_code ry_reward_url_read_body(struct ry_reward_url *url, struct ry_batch *batch,
                                     size_t most_rows, struct ry_error *error);

/* Replaces the rows' result lines in `reply` with what the trainer expects. */
enum ry_code ry_reward_url_write_reply(const struct ry_reward_url *url, struct ry_buffer *reply,
                                       struct ry_error *error);

#endif
