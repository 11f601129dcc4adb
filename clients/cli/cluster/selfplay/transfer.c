#include "clients/cli/cluster/selfplay/transfer.h"

#include "clients/cli/cluster/connect.h"
#include "common/os/files.h"
#include "common/os/tar.h"
#include "rollout-manager/jobs/job_file.h"
#include "rollout-manager/selfplay/run/models.h"
#include "rollout-manager/selfplay/run/outputs.h"

#include <errno.h>
#include <libgen.h>
#include <unistd.h>

#define DRAFTS "download.tmp"

enum { LONGEST_STEM = 64 };

/* `file` is NULL for the model itself. Returns the manager's answer, or NULL. */
static json_t *put_file(const char *url, const char *network, const char *file, const char *path,
                        struct ry_error *error)
{
    char route[3 * RY_LONGEST_NAME];
    struct ry_http_request request = {"PUT", route, .timeout = 0};
    unsigned status;

    snprintf(route, sizeof route, "%s%s%s", network, file ? "?file=" : "", file ? file : "");
    json_t *answer = ry_map_file(path, &request.body, error)
                         ? ry_fetch_json(url, &request, &status, error)
                         : NULL;

    ry_unmap_file(request.body);
    return answer;
}

static bool check_weight_names(json_t *files, const char *path, struct ry_error *error)
{
    const char *name;
    json_t *unused;

    json_object_foreach (files, name, unused)
        if (!ry_is_plain_name(name) || *name == '.' || strcmp(name, "model.onnx") == 0)
            return ry_fail(
                error,
                "cannot send %s, whose weights are in \"%.*s\": a manager takes them only "
                "from the model's own folder, named with up to %d ASCII letters, digits or "
                "._:@- characters, without a leading dot, and not model.onnx; export the "
                "model again with such a name, or as one file",
                path, RY_STR_ARG(ry_str_clip(ry_str_of(name), LONGEST_STEM)), RY_LONGEST_NAME);
    return true;
}

/* The model goes last, so that a manager which has it has its weights too. */
static json_t *put_model(const char *url, const char *network, const char *path,
                         struct ry_error *error)
{
    json_t *files = ry_model_weight_files(path, error);
    bool is_sent = files && check_weight_names(files, path, error);
    const char *name;
    json_t *unused;

    json_object_foreach (files, name, unused) {
        if (!is_sent)
            break;
        json_t *answer =
            put_file(url, network, name, ry_model_weights_path(path, name).text, error);

        is_sent = answer != NULL;
        json_decref(answer);
    }
    json_decref(files);
    return is_sent ? put_file(url, network, NULL, path, error) : NULL;
}

/* The file's name without ".onnx". Each run of other than letters, digits, . or - is one "_". */
static void write_stem(const char *path, char stem[LONGEST_STEM + 1])
{
    const char *slash = strrchr(path, '/');
    struct ry_str name = ry_str_of(slash ? slash + 1 : path);
    size_t size = 0;

    if (ry_str_ends_with(name, ".onnx"))
        name.size -= strlen(".onnx");
    for (size_t i = 0; i < name.size && size < LONGEST_STEM; i++) {
        char c = name.data[i];

        if (ry_is_alnum(c) || (size > 0 && (c == '.' || c == '-')))
            stem[size++] = c;
        else if (size == 0 || stem[size - 1] != '_')
            stem[size++] = '_';
    }
    stem[size] = '\0';
}

json_t *ry_upload_model(const char *url, const char *path, const char *fingerprint,
                        struct ry_error *error)
{
    char network[RY_LONGEST_NAME];
    char stem[LONGEST_STEM + 1];
    unsigned status;

    write_stem(path, stem);
    snprintf(network, sizeof network, "/v1/networks/%s-%s", stem, fingerprint);
    json_t *answer = ry_send_json(url, "GET", network, NULL, &status, error);

    if (status == 404 || json_is_null(json_object_get(answer, "model"))) {
        json_decref(answer);
        answer = put_model(url, network, path, error);
    }
    json_t *model = json_incref(json_object_get(answer, "model"));

    if (answer && !model)
        ry_fail(error, "the answer to %s names no model", network);
    json_decref(answer);
    return model;
}

/* Writes every member; or, the second time, waits until each is on disk. */
static bool unpack(struct ry_str archive, const char *directory, bool is_written,
                   struct ry_error *error)
{
    struct ry_tar_member member;

    while (ry_tar_read(&archive, &member, error)) {
        struct ry_path path = ry_path_in(directory, member.name), parent = path;

        if (!*member.name)
            return true;
        if (is_written ? !ry_sync_file(path.text, error)
                       : !ry_make_directories(dirname(parent.text), error) ||
                             !ry_write_behind(path.text, 0, member.bytes, error))
            return false;
    }
    return false;
}

/* What was there before ends up among the drafts. */
static bool place(const char *drafts, const char *directory, struct ry_error *error)
{
    struct ry_path results = ry_path_in(drafts, "results");

    unlink(ry_path_in(directory, RY_SUMMARY_FILE).text);
    for (const char *const *name = ry_selfplay_outputs; *name; name++) {
        struct ry_path target = ry_path_in(directory, *name);

        if ((rename(target.text, ry_path_in(drafts, *name).text) != 0 && errno != ENOENT) ||
            (rename(ry_path_in(results.text, *name).text, target.text) != 0 && errno != ENOENT))
            return ry_fail_errno(error, "cannot write %s", target.text);
    }
    ry_sync_directory(directory);
    return true;
}

bool ry_download_results(const struct ry_remote_job *job, struct ry_error *error)
{
    struct ry_path drafts = ry_path_in(job->command->directory, DRAFTS);
    struct ry_path package = ry_path_in(drafts.text, "package.tar");
    struct ry_path results = ry_path_in(drafts.text, "results");
    struct ry_str archive = {0};
    bool is_placed =
        ry_remove_tree(drafts.text, error) && ry_make_directories(drafts.text, error) &&
        ry_remote_job_download(job, "/package", package.text, error) &&
        ry_map_file(package.text, &archive, error) && unpack(archive, results.text, false, error) &&
        unpack(archive, results.text, true, error) &&
        place(drafts.text, job->command->directory, error);

    ry_unmap_file(archive);
    ry_remove_tree(drafts.text, &(struct ry_error){""});
    return is_placed;
}
