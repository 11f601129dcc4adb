/* service.h: the reward verifier as a service. verifier.h is the same as a library. */
#ifndef RY_VERIFIER_SERVICE_H
#define RY_VERIFIER_SERVICE_H

#include "common/service/service.h"

extern const struct ry_service_type ry_verifier_service;

#endif
