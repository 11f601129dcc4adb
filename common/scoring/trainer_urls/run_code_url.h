/* run_code_url.h: SandboxFusion's POST /run_code, as one ordinary row and its result. */
#ifndef RY_SCORING_TRAINER_URLS_RUN_CODE_URL_H
#define RY_SCORING_TRAINER_URLS_RUN_CODE_URL_H

#include "common/scoring/request.h"

/* After the parameters. Replaces the body in the batch's text with a row, and sets the timeout. */
enum ry_code ry_run_code_read_body(struct ry_score_request *request, struct ry_batch *batch,
                                   struct ry_error *error);

/* Replaces the row's result line in `reply` with SandboxFusion's reply. */
enum ry_code ry_run_code_write_reply(struct ry_buffer *reply, struct ry_error *error);

#endif
