#include "placement/store.h"

#include "common/os/files.h"
#include "common/os/input.h"
#include "common/os/output.h"
#include "common/rpc/message_json.h"
#include "placement/launch/launch.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PREFIX "reservation-"
#define SUFFIX ".json"

enum { FORMAT_VERSION = 1, LARGEST_FILE = 256 * 1024 * 1024 };

static struct ry_path path_of(const char *directory, const char *name)
{
    struct ry_path path;

    snprintf(path.text, sizeof path.text, "%s/" PREFIX "%s" SUFFIX, directory, name);
    return path;
}

Ry__Reservation *ry_store_parse(struct ry_str text, struct ry_arena *arena, struct ry_error *error)
{
    json_t *document = ry_json_parse(text, error);
    json_int_t version = json_integer_value(json_object_get(document, "version"));
    Ry__Reservation *reservation = NULL;

    if (version == FORMAT_VERSION)
        reservation = ry_message_from_json(&ry__reservation__descriptor,
                                           json_object_get(document, "reservation"), arena, error);
    else if (version > FORMAT_VERSION)
        ry_fail(error, "it has format version %lld, from a newer Rollyard", version);
    else if (document)
        ry_fail(error, "expected {\"version\": %d, \"reservation\": {...}}", FORMAT_VERSION);
    json_decref(document);
    if (!reservation ||
        (reservation->request && reservation->plan && ry_plan_is_sound(reservation->plan)))
        return reservation;
    ry_fail(error, "its plan is missing or damaged");
    return NULL;
}

static bool load_file(const char *directory, const char *file, struct ry_ledger *ledger,
                      struct ry_error *error)
{
    struct ry_arena arena = {0};
    struct ry_buffer text = {0};
    struct ry_error problem = {"out of memory"};
    const char *path = ry_arena_format(&arena, "%s/%s", directory, file);
    const Ry__Reservation *found = ry_input_read_file(path, LARGEST_FILE, &text, &problem)
                                       ? ry_store_parse(ry_buffer_text(&text), &arena, &problem)
                                       : NULL;
    Ry__Reservation *copy = NULL;

    if (found && strcmp(path_of(directory, found->name).text, path) != 0)
        ry_fail(&problem, "it holds a reservation of another name");
    else if (ledger->count == RY_MOST_RESERVATIONS)
        ry_fail(&problem, "there are more than %d reservations", RY_MOST_RESERVATIONS);
    else if (found)
        copy = ry_message_copy(&found->base);
    if (copy)
        ry_ledger_put(ledger, copy);
    else
        ry_fail(error, "%s: %s. Mend it, or remove it to free its GPUs", path, problem.message);
    ry_buffer_free(&text);
    ry_arena_free(&arena);
    return copy != NULL;
}

static int is_reservation(const struct dirent *entry)
{
    struct ry_str name = ry_str_of(entry->d_name);

    return ry_str_has_at(name, 0, PREFIX) && ry_str_ends_with(name, SUFFIX);
}

bool ry_store_load(const char *directory, struct ry_ledger *ledger, struct ry_error *error)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, is_reservation, alphasort);
    bool is_loaded = true;

    if (count < 0)
        return ry_fail_errno(error, "cannot list %s", directory);
    for (int i = 0; i < count; i++) {
        is_loaded = is_loaded && load_file(directory, entries[i]->d_name, ledger, error);
        free(entries[i]);
    }
    free(entries);
    return is_loaded;
}

void ry_store_format(const Ry__Reservation *reservation, struct ry_buffer *out)
{
    ry_buffer_format(out, "{\"version\": %d, \"reservation\": ", FORMAT_VERSION);
    ry_message_write_json(out, &reservation->base);
    ry_buffer_append(out, RY_STR("}\n"));
}

bool ry_store_save(const char *directory, const Ry__Reservation *reservation,
                   struct ry_error *error)
{
    struct ry_buffer text = {0};

    ry_store_format(reservation, &text);
    bool is_saved = text.failed ? ry_fail(error, "out of memory")
                                : ry_output_save(path_of(directory, reservation->name).text,
                                                 ry_buffer_text(&text), error);

    ry_buffer_free(&text);
    return is_saved;
}

/* A power cut may undo this, but only until the next save syncs the directory. So a reservation
 * that comes back cannot overlap one that was made after it. */
bool ry_store_remove(const char *directory, const char *name, struct ry_error *error)
{
    struct ry_path path = path_of(directory, name);

    return unlink(path.text) == 0 || errno == ENOENT ||
           ry_fail_errno(error, "cannot remove %s", path.text);
}
