/* If a peer has gone before it is greeted, nng 1.5 takes the EPIPE for the closing of its own
 * listener or dialer, which then never works again. No option or callback reaches that code, so
 * this stands in for the C library's function, and reports a reset instead.
 *
 * It is linked into the services only: in a library, it would replace its host's function too. */
#include <errno.h>
#include <nng/nng.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#if NNG_MAJOR_VERSION == 1 && NNG_MINOR_VERSION < 6
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) ssize_t sendmsg(int fd, const struct msghdr *message,
                                                       int flags)
{
    ssize_t size = syscall(SYS_sendmsg, fd, message, flags);

    if (size < 0 && errno == EPIPE)
        errno = ECONNRESET;
    return size;
}
#endif
