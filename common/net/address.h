/* address.h: HOST:PORT, and what the network says about it. */
#ifndef RY_NET_ADDRESS_H
#define RY_NET_ADDRESS_H

#include "common/base/error.h"

struct ry_address {
    char host[256]; /* A name or a number, without brackets. */
    unsigned port;
};

struct ry_url {
    char text[288];
};

/* Reads [SCHEME://]HOST[:PORT]. What the text leaves out keeps its value in `address`. */
bool ry_address_read(const char *text, const char *scheme, struct ry_address *address);

struct ry_url ry_address_url(const char *scheme, const struct ry_address *address);

bool ry_address_is_wildcard(const struct ry_address *address);

/* False, too, for a name that does not resolve. */
bool ry_address_is_loopback(const struct ry_address *address);

/* Sets `local->host` to this machine's address on the route to `remote`. It sends nothing. */
bool ry_address_facing(const struct ry_address *remote, struct ry_address *local);

/* Whether none of this host's interfaces has the address. */
bool ry_address_is_gone(const struct ry_address *local);

/* A listening socket for the caller to close, or -1. Port 0 is replaced by a free one. */
int ry_address_listen(struct ry_address *address, struct ry_error *error);

#endif
