/* score_routes.h: POST /v1/score and the trainers' reward URLs. It takes requests, bounds their
 * memory and time, and has a dispatcher of its own hand their rows out. Managers and verifiers each
 * have one.
 */
#ifndef RY_SCORING_SCORE_ROUTES_H
#define RY_SCORING_SCORE_ROUTES_H

#include "common/scoring/dispatcher.h"
#include "common/scoring/score_settings.h"
#include "common/service/service.h"

/* Scores a small batch on the calling thread, which is quicker than handing it to another.
 * RY_UNAVAILABLE leaves the batch to the queue, as a row is costly. */
typedef enum ry_code ry_shortcut(void *context, const Ry__Scoring *scoring,
                                 const struct ry_batch *batch, struct ry_buffer *json_lines,
                                 struct ry_error *error);

struct ry_score_routes {
    struct ry_service *service;
    const struct ry_score_settings *settings;
    ry_shortcut *shortcut; /* May be NULL. */
    void *context;

    const char *routes_option; /* --routes as a scorer's option, or NULL. */
    struct ry_dispatcher *dispatcher;
    atomic_size_t room; /* Bytes, for all requests in progress. */
    atomic_size_t held;
    atomic_uint_least64_t answered_rows;
};

/* The caller sets the first four members. The dispatcher listens at `url`. */
bool ry_score_routes_open(struct ry_score_routes *score_routes, const char *url,
                          struct ry_error *error);

/* Fits the queue to the service's memory quota. */
void ry_score_routes_resize(struct ry_score_routes *score_routes, const Ry__Quota *quota);

void ry_score_routes_write_metrics(struct ry_score_routes *score_routes, struct ry_buffer *out);

/* After the last HTTP call. Accepts a score routes that did not open. */
void ry_score_routes_close(struct ry_score_routes *score_routes);

#endif
