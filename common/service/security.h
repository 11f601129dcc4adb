/* security.h: what a process settles before it opens a port. */
#ifndef RY_SERVICE_SECURITY_H
#define RY_SERVICE_SECURITY_H

#include "common/service/settings.h"

/* Refuses to let anyone off this machine in without the token. `listens` is for nng. */
bool ry_check_exposure(const struct ry_settings *settings, bool listens, struct ry_error *error);

/* Once. Checks the certificate, and puts nng under TLS. `tls` lasts as long as the process, and is
 * NULL where the settings ask for none. */
bool ry_start_tls(const struct ry_settings *settings, enum ry_kind kind, const struct ry_tls **tls,
                  struct ry_error *error);

#endif
