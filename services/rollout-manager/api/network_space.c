#include "rollout-manager/api/network_space.h"

#include "common/base/text.h"
#include "common/base/values.h"

#include <fts.h>
#include <sys/stat.h>

/* So the limit also bounds the number of files, and with it the time to measure them. */
enum { LEAST_FILE_SIZE = 1024 * 1024 };

/* The folder is the only record, so what an operator adds or removes there counts too. */
static uint64_t measure(const char *folder)
{
    char *roots[] = {(char *)folder, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    uint64_t bytes = 0;

    if (!walk)
        return 0;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F)
            bytes += ry_max(LEAST_FILE_SIZE, (size_t)entry->fts_statp->st_size);
    fts_close(walk);
    return bytes;
}

bool ry_space_claim_grow(struct ry_space_claim *claim, uint64_t size, struct ry_error *error)
{
    struct ry_network_space *space = claim->space;

    size = ry_max(LEAST_FILE_SIZE, size);
    if (size <= claim->bytes)
        return true;
    pthread_mutex_lock(&space->lock);
    if (!claim->bytes)
        space->stored = measure(claim->folder);
    uint64_t others = space->stored + space->claimed - claim->bytes;
    bool fits = (double)(others + size) <= space->limit;

    if (fits) {
        space->claimed += size - claim->bytes;
        claim->bytes = size;
    }
    pthread_mutex_unlock(&space->lock);
    return fits || ry_fail(error,
                           "networks take %s of the manager's --network-space of %s, which leaves "
                           "no room for this file; remove some with DELETE /v1/networks/NAME",
                           ry_size_words((double)others).text, ry_size_words(space->limit).text);
}

void ry_space_claim_end(struct ry_space_claim *claim)
{
    struct ry_network_space *space = claim->space;

    if (!claim->bytes)
        return;
    pthread_mutex_lock(&space->lock);
    space->stored = measure(claim->folder);
    space->claimed -= claim->bytes;
    pthread_mutex_unlock(&space->lock);
    claim->bytes = 0;
}
