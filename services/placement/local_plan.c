#include "placement/local_plan.h"

#include "common/rpc/message_json.h"
#include "common/service/node.h"
#include "placement/launch/launch.h"
#include "placement/planning/warnings.h"

#include <stdlib.h>

enum ry_code ry_plan_locally(json_t *json, Ry__Plan *plan, struct ry_arena *arena,
                             struct ry_error *error)
{
    const Ry__PlanRequest *request =
        ry_message_from_json(&ry__plan_request__descriptor, json, arena, error);

    if (!request)
        return RY_INVALID_ARGUMENT;
    bool is_for_here = !ry_request_brings_cluster(request);
    Ry__Node *node = is_for_here ? ry_node_of_this_machine(arena) : NULL;

    if (is_for_here && (!node || !node->n_gpus || request->nodes > 1))
        return ry_refuse(error, RY_INVALID_ARGUMENT, "%s: state `gpus_per_node`, or `inventory`",
                         node && node->n_gpus ? "only this machine's GPUs are known"
                                              : "this machine has no GPU that NVML shows");
    enum ry_code code =
        ry_plan(request, is_for_here ? &(struct ry_inventory){&node, .count = 1} : NULL, plan,
                arena, error);

    if (!code && !plan->names_devices && plan->n_nodes == 1 && getenv("CUDA_VISIBLE_DEVICES"))
        ry_plan_warn(plan, arena,
                     "CUDA_VISIBLE_DEVICES is set, but this plan counts GPUs from 0: give it as "
                     "`visible_devices`");
    return code ? code : ry_launch_emit(plan, request->emit, request->only_node, arena, error);
}
