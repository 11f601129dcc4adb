/* bare_http PORT: the least that libmicrohttpd can do with a POST, as a baseline. It runs until
 * SIGTERM, on as many threads as a service would. */
#include "common/os/host.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <signal.h>
#include <stdlib.h>

static enum MHD_Result answer(void *reply, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *body,
                              size_t *size, void **state)
{
    (void)path, (void)method, (void)version, (void)body;
    if (*state && !*size)
        return MHD_queue_response(connection, MHD_HTTP_OK, reply);
    *state = reply;
    *size = 0;
    return MHD_YES;
}

int main(int argc, char **argv)
{
    static char text[] = "{}";
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct MHD_Response *reply = MHD_create_response_from_buffer(2, text, MHD_RESPMEM_PERSISTENT);
    sigset_t ending;

    if (argc != 2)
        return 2;
    address.sin_port = htons((uint16_t)strtoul(argv[1], NULL, 10));
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &ending, NULL);
    return !MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD, 0, NULL, NULL, answer, reply,
                             MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_THREAD_POOL_SIZE,
                             ry_host_usable_cpus(), MHD_OPTION_END) ||
           sigwait(&ending, &(int){0}) != 0;
}
