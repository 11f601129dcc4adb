/* chat.h: blocking calls to a judge's server, over kept connections. Safe from any thread. */
#ifndef RY_VERIFIER_JUDGE_CHAT_H
#define RY_VERIFIER_JUDGE_CHAT_H

#include "common/scoring/facility_settings.h"
#include "reward-verifier/scorers/judge/ruling.h"

struct ry_chat;

/* Borrows the settings until the free, and calls nothing yet. NULL on failure. */
struct ry_chat *ry_chat_new(const struct ry_facility_settings *settings, struct ry_error *error);

/* With all its retries it takes no longer than the judge's timeout. */
struct ry_ruling ry_chat_ask(struct ry_chat *chat, const struct ry_question *question);

/* Accepts NULL. */
void ry_chat_free(struct ry_chat *chat);

#endif
