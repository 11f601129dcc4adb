/* The export. It is made whole in a directory of its own, and then moved into place. */
#include "rollout-manager/selfplay/store/game_index.h"

#include "common/os/files.h"
#include "common/os/output.h"
#include "rollout-manager/selfplay/store/pgn.h"
#include "rollout-manager/selfplay/store/record.h"
#include "rollout-manager/selfplay/store/replay.h"
#include "rollout-manager/selfplay/store/samples.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct package {
    struct ry_game_store *store;
    const struct ry_package_plan *plan;
    struct ry_path samples_draft;
    struct ry_path pgn_draft;
    struct ry_sample_writer *samples; /* Either may be NULL. */
    struct ry_output *pgn;

    struct ry_buffer bytes;
    struct ry_game_record record;
    struct ry_position positions[RY_MOST_PLIES + 1];
};

static struct ry_path path_of(const struct package *package, const char *name)
{
    return ry_path_in(package->store->paths.directory, name);
}

static bool read_game(struct package *package, const struct ry_game_entry *entry,
                      struct ry_error *error)
{
    struct ry_shards *shards = &package->store->shards;
    const struct ry_played *game = &package->record.game;
    struct ry_error cause = {"another game is in its place"};

    package->bytes.size = 0;
    enum ry_record_state reading = ry_shards_read(shards, entry->place, &package->bytes, &cause);

    if (reading == RY_RECORD_DAMAGED)
        return ry_fail(error, "%s; " RY_LOST_GAMES_ADVICE, cause.message);
    if (reading == RY_RECORD_UNREADABLE)
        return ry_fail(error, "%s", cause.message);
    return (ry_game_record_read(&package->record, ry_buffer_text(&package->bytes), &cause) &&
            game->number == entry->number &&
            ry_replay(package->plan->game, game, package->positions, &cause)) ||
           ry_fail(error, "cannot use game %" PRIu64 " of %s: %s", entry->number,
                   ry_shard_path(shards, entry->place.shard).text, cause.message);
}

static bool write_game(struct package *package, struct ry_error *error)
{
    const struct ry_played *game = &package->record.game;

    if (package->plan->visit)
        package->plan->visit(package->plan->context, game);
    if (package->samples &&
        !ry_sample_writer_add(package->samples, game, package->positions, error))
        return false;
    if (!package->pgn)
        return true;
    package->bytes.size = 0;
    ry_pgn_write(&package->bytes, package->plan, game, package->positions);
    return package->bytes.failed
               ? ry_fail(error, "out of memory")
               : ry_output_write(package->pgn, ry_buffer_text(&package->bytes), error);
}

static bool export_game(void *context, const struct ry_game_entry *entry)
{
    struct package *package = context;
    const atomic_bool *is_cancelled = package->plan->is_cancelled;
    struct ry_error error = {"the export was stopped"};

    if (package->plan->governor)
        ry_governor_pace(package->plan->governor);
    if (!(is_cancelled && *is_cancelled) && read_game(package, entry, &error) &&
        write_game(package, &error))
        return true;
    ry_database_fail(&package->store->database, RY_INTERNAL, &error);
    return false;
}

static bool write_drafts(struct package *package, struct ry_error *error)
{
    const struct ry_package_plan *plan = package->plan;
    const struct ry_game_counts *counts = &package->store->tally->counts;

    if (plan->has_samples && (counts->samples > INT32_MAX || counts->games > INT32_MAX))
        return ry_fail(error, "a package holds at most %d samples or games", INT32_MAX);
    if (plan->has_samples &&
        !(package->samples = ry_sample_writer_open(package->samples_draft.text, plan, error)))
        return false;
    if (plan->game->write_san && !(package->pgn = ry_output_open(package->pgn_draft.text, error)))
        return false;
    ry_game_index_walk(package->store, export_game, package);
    return ry_game_index_finish(package->store, error) == RY_OK &&
           (!package->samples || ry_sample_writer_finish(package->samples, error)) &&
           (!package->pgn || ry_output_commit(package->pgn, error));
}

/* The earlier export ends up among the drafts. Where directories cannot be exchanged, as on NFS,
 * there is a moment without either. */
static bool place_samples(const struct package *package, struct ry_error *error)
{
    const char *draft = package->samples_draft.text;
    struct ry_path target = path_of(package, RY_SAMPLES_STORE);
    struct ry_path earlier = path_of(package, RY_EXPORT_DRAFT "/earlier");

    if (renameat2(AT_FDCWD, draft, AT_FDCWD, target.text, RENAME_EXCHANGE) == 0)
        return true;
    if ((rename(target.text, earlier.text) == 0 || errno == ENOENT) &&
        rename(draft, target.text) == 0)
        return true;
    ry_fail_errno(error, "cannot write %s", target.text);
    rename(earlier.text, target.text);
    return false;
}

static bool place_drafts(const struct package *package, struct ry_error *error)
{
    struct ry_path pgn = path_of(package, RY_GAMES_FILE);

    if (package->pgn && rename(package->pgn_draft.text, pgn.text) != 0)
        return ry_fail_errno(error, "cannot write %s", pgn.text);
    if (package->samples && !place_samples(package, error))
        return false;
    ry_sync_directory(package->store->paths.directory);
    return true;
}

bool ry_game_store_export(struct ry_game_store *store, const struct ry_package_plan *plan,
                          struct ry_error *error)
{
    struct package *package = ry_allocate(sizeof *package, error);
    struct ry_error ignored;

    if (!package)
        return false;
    package->store = store;
    package->plan = plan;
    package->samples_draft = path_of(package, RY_EXPORT_DRAFT "/" RY_SAMPLES_STORE);
    package->pgn_draft = path_of(package, RY_EXPORT_DRAFT "/" RY_GAMES_FILE);
    struct ry_path drafts = path_of(package, RY_EXPORT_DRAFT);

    pthread_mutex_lock(&store->disk_lock);
    bool is_exported = ry_remove_tree(drafts.text, error) &&
                       ry_make_directories(drafts.text, error) && write_drafts(package, error) &&
                       place_drafts(package, error);

    ry_sample_writer_close(package->samples);
    ry_output_close(package->pgn);
    ry_remove_tree(drafts.text, &ignored);
    pthread_mutex_unlock(&store->disk_lock);
    ry_game_record_free(&package->record);
    ry_buffer_free(&package->bytes);
    free(package);
    return is_exported;
}
