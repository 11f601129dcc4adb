/* tls_engine.h: mutual TLS for all of a process's nng sockets, by GnuTLS.
 *
 * nng's own engine, mbedTLS, cannot check the name of a peer that dials, tells nobody why a
 * handshake failed, and encrypts several times more slowly than a manager sends. */
#ifndef RY_RPC_TLS_ENGINE_H
#define RY_RPC_TLS_ENGINE_H

#include "common/net/tls.h"
#include "common/telemetry/log.h"

/* Once, before any socket is opened. nng's threads last as long as the process, so `tls` must too,
 * and so must the name in `log`. */
bool ry_tls_engine_start(const struct ry_tls *tls, struct ry_log log, struct ry_error *error);

bool ry_tls_engine_is_on(void);

/* Why a handshake with the listener at `url` has lately failed. False if none has. */
bool ry_tls_engine_last_failure(const char *url, struct ry_error *reason);

#endif
