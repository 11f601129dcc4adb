/* number_runs.h: the lists that make up most of a reply, read several times faster than by the JSON
 * reader, where they are written the usual way: without spaces, nulls or surprises. */
#ifndef RY_MANAGER_INFERENCE_DIALECTS_NUMBER_RUNS_H
#define RY_MANAGER_INFERENCE_DIALECTS_NUMBER_RUNS_H

#include "rollout-manager/inference/generation.h"

enum { RY_LONGEST_TOKEN_ID = 10 };

/* `list` starts with the bracket, and may go on after the list. Each adds all of it and returns its
 * size; or adds nothing and returns 0, which leaves it to the JSON reader. */

size_t ry_take_token_ids(struct ry_str list, struct ry_number_list *ids);
size_t ry_take_logprobs(struct ry_str list, struct ry_number_list *logprobs);

/* SGLang's [[logprob, id, null], ...]. */
size_t ry_take_triples(struct ry_str list, struct ry_number_list *logprobs,
                       struct ry_number_list *ids);

#endif
