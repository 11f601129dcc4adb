/* A network in the process that started this one: clients/python/rollyard/_evaluator.py.
 *
 * Each has a socket of its own, for packets of native 32-bit numbers. The first is a greeting, with
 * a file in memory that has room for the planes, then the logits, then the values of the largest
 * batch. Each later one is a number of positions, which comes back when their results are there. */
#include "common/base/text.h"
#include "rollout-manager/selfplay/networks/kinds.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PROTOCOL_VERSION = 1, MOST_DIGITS = 9 };

struct piped {
    struct ry_network network;
    char name[48];
    int socket;
    const struct ry_game *game;
    size_t largest_batch;
    float *shared;
    size_t shared_size;
};

static bool exchange(const struct piped *piped, uint32_t count)
{
    uint32_t answered = 0;

    return TEMP_FAILURE_RETRY(send(piped->socket, &count, sizeof count, MSG_NOSIGNAL)) >= 0 &&
           TEMP_FAILURE_RETRY(recv(piped->socket, &answered, sizeof answered, 0)) ==
               sizeof answered &&
           answered == count;
}

static bool evaluate(struct ry_network *network, const struct ry_batch_arrays *batch,
                     struct ry_error *error)
{
    const struct piped *piped = (struct piped *)network;
    size_t input_size = ry_game_input_size(piped->game);
    size_t policy_size = piped->game->policy_size;
    const float *logits = piped->shared + piped->largest_batch * input_size;
    const float *values = logits + piped->largest_batch * policy_size;

    memcpy(piped->shared, batch->planes, batch->count * input_size * sizeof(float));
    if (!exchange(piped, (uint32_t)batch->count))
        return ry_fail(error, "%s has stopped answering", piped->name);
    memcpy(batch->logits, logits, batch->count * policy_size * sizeof(float));
    memcpy(batch->values, values, batch->count * sizeof(float));
    return true;
}

static void close_piped(struct ry_network *network)
{
    struct piped *piped = (struct piped *)network;

    if (piped->shared)
        munmap(piped->shared, piped->shared_size);
    free(piped);
}

static bool greet(const struct piped *piped, int file)
{
    const struct ry_game *game = piped->game;
    uint32_t greeting[] = {PROTOCOL_VERSION, (uint32_t)piped->largest_batch,
                           game->planes,     game->height,
                           game->width,      game->policy_size};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof file)] = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){greeting, sizeof greeting},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);

    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof file);
    memcpy(CMSG_DATA(header), &file, sizeof file);
    return sendmsg(piped->socket, &message, MSG_NOSIGNAL) >= 0;
}

/* Not in /dev/shm, which is small in a container. */
static bool share_memory(struct piped *piped, struct ry_error *error)
{
    size_t floats = ry_game_input_size(piped->game) + piped->game->policy_size + 1;
    int file = memfd_create("rollyard-batch", MFD_CLOEXEC);
    void *shared = MAP_FAILED;

    piped->shared_size = piped->largest_batch * floats * sizeof(float);
    if (file >= 0 && ftruncate(file, (off_t)piped->shared_size) == 0)
        shared = mmap(NULL, piped->shared_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    piped->shared = shared == MAP_FAILED ? NULL : shared;
    bool is_shared = (piped->shared && greet(piped, file)) ||
                     ry_fail_errno(error, "cannot share memory with %s", piped->name);

    if (file >= 0)
        close(file);
    return is_shared;
}

static bool is_small_number(struct ry_str text)
{
    return text.size <= MOST_DIGITS && ry_str_is_digits(text);
}

static bool is_packet_socket(int socket)
{
    int type = 0;

    return getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
           type == SOCK_SEQPACKET;
}

struct ry_network *ry_piped_open(const char *address, const struct ry_network_needs *needs,
                                 struct ry_error *error)
{
    struct ry_str text = ry_str_of(address);
    size_t colon = ry_min(ry_str_find(text, 0, ":"), text.size);
    bool is_address = is_small_number(ry_str_slice(text, 0, colon)) &&
                      is_small_number(ry_str_from(text, colon + 1));
    int socket = is_address ? (int)strtol(address, NULL, 10) : -1;

    if (!is_packet_socket(socket)) {
        ry_fail(error,
                "the model piped:%.80s is no socket from Python's rollyard.selfplay or "
                "rollyard.arena",
                address);
        return NULL;
    }
    struct piped *piped = ry_allocate(sizeof *piped, error);

    if (!piped)
        return NULL;
    *piped = (struct piped){
        .network = {.name = piped->name,
                    .concurrency = 1,
                    .evaluate = evaluate,
                    .close = close_piped},
        .socket = socket,
        .game = needs->game,
        .largest_batch = needs->largest_batch,
    };
    snprintf(piped->name, sizeof piped->name, "evaluator %.9s", address + colon + 1);
    if (share_memory(piped, error))
        return &piped->network;
    close_piped(&piped->network);
    return NULL;
}
