/* service.h: placement, which knows each node's GPUs and decides who gets which. */
#ifndef RY_PLACEMENT_SERVICE_H
#define RY_PLACEMENT_SERVICE_H

#include "common/service/service.h"

extern const struct ry_service_type ry_placement_service;

#endif
