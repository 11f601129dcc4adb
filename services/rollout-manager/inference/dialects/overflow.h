/* overflow.h: what an engine's refusal says of the room in its context. That may be less than it
 * lists, and only the engine can count the tokens of a chat. */
#ifndef RY_MANAGER_INFERENCE_DIALECTS_OVERFLOW_H
#define RY_MANAGER_INFERENCE_DIALECTS_OVERFLOW_H

#include "common/base/text.h"

/* vLLM's and SGLang's words for a `max_tokens` above its whole context. */
bool ry_exceeds_model_length(struct ry_str message);

/* The tokens that a response could have; 0 if there are none, or the message does not tell. */
size_t ry_room_after_overflow(struct ry_str message);

#endif
