/* tls.h: a process's certificate, its key and the cluster's CA, and what they say of a peer.
 *
 * Services are reached at addresses that no certificate made in advance can name. So a service is
 * whoever has a certificate that comes from the CA and names the cluster. */
#ifndef RY_NET_TLS_H
#define RY_NET_TLS_H

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <gnutls/gnutls.h>
#include <time.h>

#define RY_TLS_DEFAULT_NAME "rollyard"

/* Paths of PEM files; NULL where none was given. All is borrowed. */
struct ry_tls_settings {
    const char *certificate;
    const char *key;
    const char *ca;
    const char *name; /* The cluster's. */
};

/* It does not change once it is open, so any thread may use it. */
struct ry_tls {
    struct ry_tls_settings settings;
    struct ry_buffer certificate, key, ca; /* The files' text, with a NUL after it. */
    gnutls_certificate_credentials_t credentials;
};

enum ry_tls_role {
    RY_TLS_LISTENER, /* A service that was dialled. */
    RY_TLS_DIALER,   /* A service that dials. */
    RY_TLS_CALLER,   /* A client of REST, whose certificate need not name the cluster. */
};

/* Reads the files that are given. The caller ends with ry_tls_free. NULL on failure. */
struct ry_tls *ry_tls_open(const struct ry_tls_settings *settings, struct ry_error *error);

/* Whether a peer with the same CA would accept our certificate in this role. */
bool ry_tls_check_own(const struct ry_tls *tls, enum ry_tls_role role, struct ry_error *error);

/* The same for the certificate that a session's peer has shown, if any. */
bool ry_tls_check_peer(const struct ry_tls *tls, gnutls_session_t session, enum ry_tls_role role,
                       struct ry_error *error);

/* When our certificate expires, or one that it depends on. */
time_t ry_tls_expiry(const struct ry_tls *tls);

/* Accepts NULL. */
void ry_tls_free(struct ry_tls *tls);

#endif
