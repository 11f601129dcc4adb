/* request.h: what a caller of /v1/score asks for, from its query and its JSON body. */
#ifndef RY_SCORING_REQUEST_H
#define RY_SCORING_REQUEST_H

#include "common/base/code.h"
#include "common/rows/batch.h"
#include "common/scoring/row_scorers.h"
#include "common/scoring/scorer_list.h"
#include "proto/rollout_manager.pb-c.h"

/* It points into itself, so it must not be copied. */
struct ry_score_request {
    Ry__Scoring scoring;
    double timeout; /* Seconds; 0 for none. */
    char *options[RY_MAX_OPTIONS];
    char *columns[RY_FIELD_COUNT];
    struct ry_buffer texts[RY_MAX_OPTIONS + RY_FIELD_COUNT + 1];
    size_t text_count;
    size_t service_option_count;
    struct ry_row_scorers row_scorers;
};

/* `request` must be zeroed. It borrows `first_option`, the service's own, which may be NULL. */
void ry_score_request_init(struct ry_score_request *request, const char *first_option);
void ry_score_request_free(struct ry_score_request *request);

/* scorer=NAME, option=KEY=VALUE, column=FIELD=NAME or timeout=SECONDS, and no other key. */
bool ry_score_request_read_parameter(struct ry_score_request *request, const char *key,
                                     struct ry_str value, struct ry_error *error);

/* Among the caller's. */
bool ry_score_request_has_option(const struct ry_score_request *request, struct ry_str key);

/* Reads {"items": [...], "scorer", "options", "columns", "timeout"} from the batch's text, and adds
 * a record for each item, of which item N counts as line N. Only their syntax is checked. */
enum ry_code ry_score_request_read_body(struct ry_score_request *request, struct ry_batch *batch,
                                        size_t most_rows, struct ry_error *error);

/* Once the batch has all of the request's rows. It has the verifiers refuse an option of the
 * caller's that neither the request's scorer nor any row's reads. */
void ry_score_request_check_options(struct ry_score_request *request, const struct ry_batch *batch);

/* They borrow from `scoring`. */
struct ry_column_names ry_scoring_column_names(const Ry__Scoring *scoring);

#endif
