/* dispatcher.h: the queue, served to verifiers as ry.Dispatcher. Safe from any thread. */
#ifndef RY_SCORING_DISPATCHER_H
#define RY_SCORING_DISPATCHER_H

#include "common/rpc/server.h"
#include "common/scoring/queue.h"

struct ry_dispatcher;

/* A submission's state at one moment. */
struct ry_submission_progress {
    size_t open_rows;
    size_t open_bytes;
    uint64_t done_rows;
    double progress_at;
    double unattended_seconds;
    enum ry_code code; /* Unless RY_OK, the submission has ended, and its `refusal` may be read. */
};

/* The results that verifiers have given, each row once. */
struct ry_result_totals {
    uint64_t rows[RY_STATUS_COUNT];
    uint64_t unrewarded_rows; /* With a reward of 0 or less. These two leave out errors. */
    double reward_sum;
};

struct ry_dispatcher_load {
    size_t verifiers;
    size_t waiting_rows;
    size_t waiting_by_lane[RY_LANE_COUNT];
    struct ry_result_totals results;
    size_t code_verifiers; /* Those with --allow-code. */
};

/* Takes a call of Try, or of GetOverview if `trial` is NULL, to answer then or later. It must not
 * wait, or call the dispatcher. */
typedef void ry_question_taker(void *context, const Ry__Document *trial, struct ry_rpc_call *call);

/* Takes the calls about sessions of the python tool. It must not wait, or call the dispatcher. */
struct ry_session_handlers {
    void (*pull)(void *context, const Ry__SessionOffer *offer, struct ry_rpc_call *call);
    void (*report)(void *context, const Ry__SessionReport *report, struct ry_rpc_call *call);
    void (*disconnect)(void *context, uint32_t peer);
};

/* `rpc` need not have the service, the size limit or the threads. NULL on failure. */
struct ry_dispatcher *ry_dispatcher_start(struct ry_rpc_server_config rpc, double lease_seconds,
                                          struct ry_error *error);

unsigned ry_dispatcher_port(const struct ry_dispatcher *dispatcher);

/* While `take` is NULL, as it is at first, those calls are refused. */
void ry_dispatcher_pass_questions(struct ry_dispatcher *dispatcher, ry_question_taker *take,
                                  void *context);

/* Likewise. It borrows `handlers`. */
void ry_dispatcher_pass_sessions(struct ry_dispatcher *dispatcher,
                                 const struct ry_session_handlers *handlers, void *context);

/* As ry_queue_add. */
bool ry_dispatcher_add(struct ry_dispatcher *dispatcher, struct ry_submission *submission,
                       struct ry_batch *batch);

/* Unless `out` is NULL, also does ry_submission_collect. */
struct ry_submission_progress ry_dispatcher_poll(struct ry_dispatcher *dispatcher,
                                                 struct ry_submission *submission,
                                                 struct ry_buffer *out);

/* As ry_submission_take_results. */
struct ry_result_list ry_dispatcher_take_results(struct ry_dispatcher *dispatcher,
                                                 struct ry_submission *submission);

/* Afterwards the submission is its owner's alone, and there are no more wakes. */
void ry_dispatcher_remove(struct ry_dispatcher *dispatcher, struct ry_submission *submission);

struct ry_dispatcher_load ry_dispatcher_load(struct ry_dispatcher *dispatcher);
void ry_dispatcher_write_metrics(struct ry_dispatcher *dispatcher, struct ry_buffer *out);

/* Answers the pulls that wait, and refuses later ones. */
void ry_dispatcher_close(struct ry_dispatcher *dispatcher);

/* Every submission must have been removed. Accepts NULL. */
void ry_dispatcher_free(struct ry_dispatcher *dispatcher);

#endif
