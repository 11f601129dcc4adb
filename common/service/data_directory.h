/* data_directory.h: where services keep what must survive a restart. */
#ifndef RY_SERVICE_DATA_DIRECTORY_H
#define RY_SERVICE_DATA_DIRECTORY_H

#include "common/service/service.h"

/* For the services of one process, of which the first serves REST. Each that keeps state, and is
 * not temporary, gets `settings.data` and holds `data_lock` there. After a failure none holds one.
 */
bool ry_data_directories_claim(struct ry_service *services, size_t count, struct ry_error *error);

/* Starts `disk` for each directory that was claimed, in the first service that uses it. */
bool ry_data_directories_monitor(struct ry_service *services, size_t count, struct ry_error *error);

/* Ends the lock and the monitor. Accepts a service that has neither. */
void ry_data_directory_release(struct ry_service *service);

#endif
