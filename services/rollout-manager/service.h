/* service.h: the rollout manager, which is a trainer's one URL. */
#ifndef RY_MANAGER_SERVICE_H
#define RY_MANAGER_SERVICE_H

#include "common/service/service.h"

extern const struct ry_service_type ry_manager_service;

#endif
