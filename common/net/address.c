#include "common/net/address.h"

#include "common/base/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool is_name_character(char c)
{
    return ry_is_alnum(c) || ry_is_one_of(c, "._-");
}

static bool is_ipv6_character(char c)
{
    return ry_is_alnum(c) || ry_is_one_of(c, ":.%");
}

bool ry_address_read(const char *text, const char *scheme, struct ry_address *address)
{
    struct ry_str rest = ry_str_of(text);
    unsigned long port = address->port;

    if (ry_str_has_at(rest, 0, scheme) && ry_str_has_at(rest, strlen(scheme), "://"))
        rest = ry_str_from(rest, strlen(scheme) + 3);
    if (ry_str_ends_with(rest, "/"))
        rest.size--;
    bool is_bracketed = ry_str_at(rest, 0) == '[';
    size_t end =
        ry_str_skip(rest, is_bracketed, is_bracketed ? is_ipv6_character : is_name_character);
    struct ry_str host = ry_str_slice(rest, is_bracketed, end);

    if (!rest.size || (is_bracketed && ry_str_at(rest, end++) != ']'))
        return false;
    if (ry_str_at(rest, end) == ':' && ry_is_digit(ry_str_at(rest, end + 1))) {
        port = strtoul(rest.data + end + 1, NULL, 10);
        end = ry_str_skip(rest, end + 1, ry_is_digit);
    }
    /* A number alone is surely meant as a port, but the resolver would take it for a host. */
    bool is_number = ry_str_is_digits(host);

    if (end != rest.size || port > UINT16_MAX || host.size >= sizeof address->host || is_number)
        return false;
    if (host.size)
        snprintf(address->host, sizeof address->host, "%.*s", RY_STR_ARG(host));
    address->port = (unsigned)port;
    return true;
}

struct ry_url ry_address_url(const char *scheme, const struct ry_address *address)
{
    struct ry_url url;

    snprintf(url.text, sizeof url.text, strchr(address->host, ':') ? "%s://[%s]:%u" : "%s://%s:%u",
             scheme, address->host, address->port);
    return url;
}

bool ry_address_is_wildcard(const struct ry_address *address)
{
    return strcmp(address->host, "0.0.0.0") == 0 || strcmp(address->host, "::") == 0;
}

/* IPv4 is preferred, since clients of "localhost" all try it. */
static int resolve(const struct ry_address *address, struct sockaddr_storage *found,
                   socklen_t *size)
{
    struct addrinfo *list;
    char port[8];

    snprintf(port, sizeof port, "%u", address->port);
    int failure =
        getaddrinfo(address->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);

    if (failure)
        return failure;
    const struct addrinfo *best = list;

    for (const struct addrinfo *other = list->ai_next; other; other = other->ai_next)
        if (best->ai_family != AF_INET && other->ai_family == AF_INET)
            best = other;
    memcpy(found, best->ai_addr, *size = best->ai_addrlen);
    freeaddrinfo(list);
    return 0;
}

static bool read_local_end(int fd, struct ry_address *local)
{
    struct sockaddr_storage end;
    socklen_t size = sizeof end;
    char port[8];

    if (getsockname(fd, (struct sockaddr *)&end, &size) != 0 ||
        getnameinfo((struct sockaddr *)&end, size, local->host, sizeof local->host, port,
                    sizeof port, NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    local->port = (unsigned)strtoul(port, NULL, 10);
    return true;
}

bool ry_address_is_loopback(const struct ry_address *address)
{
    struct sockaddr_storage found;
    socklen_t size;
    char host[NI_MAXHOST];

    return resolve(address, &found, &size) == 0 &&
           getnameinfo((struct sockaddr *)&found, size, host, sizeof host, NULL, 0,
                       NI_NUMERICHOST) == 0 &&
           (ry_str_has_at(ry_str_of(host), 0, "127.") || strcmp(host, "::1") == 0);
}

bool ry_address_facing(const struct ry_address *remote, struct ry_address *local)
{
    struct sockaddr_storage found;
    struct ry_address end;
    socklen_t size;
    int fd =
        resolve(remote, &found, &size) ? -1 : socket(found.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return false;
    bool is_known = connect(fd, (struct sockaddr *)&found, size) == 0 && read_local_end(fd, &end);

    close(fd);
    if (is_known)
        memcpy(local->host, end.host, sizeof end.host);
    return is_known;
}

bool ry_address_is_gone(const struct ry_address *local)
{
    struct sockaddr_storage found;
    socklen_t size;
    int fd =
        resolve(local, &found, &size) ? -1 : socket(found.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return false;
    bool is_gone = bind(fd, (struct sockaddr *)&found, size) != 0 && errno == EADDRNOTAVAIL;

    close(fd);
    return is_gone;
}

int ry_address_listen(struct ry_address *address, struct ry_error *error)
{
    struct sockaddr_storage found;
    socklen_t size;
    int failure = resolve(address, &found, &size);

    if (failure) {
        ry_fail(error, "cannot listen on %s: %s", address->host, gai_strerror(failure));
        return -1;
    }
    int fd = socket(found.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&found, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
        read_local_end(fd, address))
        return fd;
    ry_fail_errno(error, "cannot listen on %s port %u", address->host, address->port);
    if (fd >= 0)
        close(fd);
    return -1;
}
