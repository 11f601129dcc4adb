/* service.h: the scheduler, which knows who is alive and gives each service its quota. */
#ifndef RY_SCHEDULER_SERVICE_H
#define RY_SCHEDULER_SERVICE_H

#include "common/service/service.h"

extern const struct ry_service_type ry_scheduler_service;

#endif
