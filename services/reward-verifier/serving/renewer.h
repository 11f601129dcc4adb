/* renewer.h: tells a dispatcher that the costly lanes are still at work. So a row may take longer
 * than a lease, and rows that wait behind it do not time out. Safe from any thread. */
#ifndef RY_VERIFIER_SERVING_RENEWER_H
#define RY_VERIFIER_SERVING_RENEWER_H

#include "common/base/list.h"
#include "common/base/thread.h"
#include "common/rpc/client.h"
#include "common/scoring/lane.h"
#include "proto/rollout_manager.pb-c.h"

/* What one thread is doing. It lives on that thread's stack. */
struct ry_activity {
    enum ry_lane lane;
    const Ry__Work *work; /* NULL while it waits for the CPU limit. */
    struct ry_link link;
};

struct ry_renewer {
    struct ry_rpc_client *client;
    struct ry_ticker ticker;
    pthread_mutex_t lock;
    struct ry_link entries;
};

/* Borrows the client. The ticker is then the caller's to start and stop. */
void ry_renewer_init(struct ry_renewer *renewer, struct ry_rpc_client *client);

/* Borrows the activity entry and its work until the end. */
void ry_renewer_begin(struct ry_renewer *renewer, struct ry_activity *activity_entry);
void ry_renewer_end(struct ry_renewer *renewer, struct ry_activity *activity_entry);

#endif
