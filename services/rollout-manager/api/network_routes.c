/* /v1/networks: ONNX files for self-play. Each network is a folder, as its weights may be in
 * further files beside the model. */
#include "rollout-manager/api/manager.h"
#include "rollout-manager/api/requests.h"

#include "common/os/output.h"
#include "rollout-manager/selfplay/networks/onnx_file.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER "networks"
#define MODEL_FILE "model.onnx"

struct upload {
    char file[RY_LONGEST_NAME + 2];
    struct ry_path networks;
    struct ry_path folder;
    struct ry_path path;
    struct ry_space_claim claim;
    struct ry_output *output;
    size_t size;
};

static bool is_name(const char *text)
{
    return ry_is_plain_name(text) && *text != '.';
}

/* The data directory, or NULL after a refusal. */
static const char *find_root(struct ry_http_call *call)
{
    struct ry_error error;
    const char *root = NULL;

    if (*call->path_rest && !is_name(call->path_rest))
        ry_http_refuse(call, 400,
                       "a network's name must be 1 to %d letters, digits or ._:@- characters, and "
                       "not start with a dot",
                       RY_LONGEST_NAME);
    else if (!(root = ry_manager_root(call->context, &error)))
        ry_refuse_with(call, RY_INTERNAL, &error);
    return root;
}

/* `model` is what a job calls it, and null until that file has come. */
static json_t *describe(const char *root, const char *name)
{
    struct ry_path model = ry_path_in(ry_path_in(FOLDER, name).text, MODEL_FILE);

    return json_pack("{ss ss?}", "name", name, "model",
                     ry_directory_has(root, model.text) ? model.text : NULL);
}

static enum ry_code open_upload(struct upload *upload, const char *root, const char *name,
                                uint64_t announced_size, struct ry_error *error)
{
    struct ry_path folder = ry_path_in(FOLDER, name);
    struct ry_path real;
    struct stat old;

    if (!is_name(upload->file))
        return ry_refuse(error, RY_INVALID_ARGUMENT,
                         "file must be a name of letters, digits or ._:@- that does "
                         "not start with a dot");
    if (!ry_space_claim_grow(&upload->claim, announced_size, error))
        return RY_FAILED_PRECONDITION;
    upload->folder = ry_path_in(root, folder.text);
    upload->path = ry_path_in(upload->folder.text, upload->file);
    if (!ry_make_directories(upload->networks.text, error) ||
        (ry_resolve_under(root, FOLDER, &real) && !ry_make_directories(upload->folder.text, error)))
        return RY_INTERNAL;
    if (!ry_resolve_under(root, folder.text, &real) ||
        (lstat(upload->path.text, &old) == 0 && !S_ISREG(old.st_mode)))
        return ry_refuse(error, RY_INVALID_ARGUMENT,
                         "%s/%s is not a plain file in the data directory", folder.text,
                         upload->file);
    return (upload->output = ry_output_open(upload->path.text, error)) ? RY_OK : RY_INTERNAL;
}

static void begin_upload(struct ry_http_call *call)
{
    struct ry_manager *manager = call->context;
    struct ry_error error;

    call->max_body = (size_t)manager->score_routes->settings->max_body;
    const char *root = call->announced_size <= call->max_body ? find_root(call) : NULL;

    if (!root)
        return;
    struct upload *upload = call->state = ry_allocate(sizeof *upload, &error);
    enum ry_code code = RY_INTERNAL;

    if (upload) {
        *upload =
            (struct upload){MODEL_FILE, ry_path_in(root, FOLDER),
                            .claim = {&manager->network_space, .folder = upload->networks.text}};
        struct ry_str file = ry_http_parameter(call, "file");

        if (file.data)
            snprintf(upload->file, sizeof upload->file, "%s",
                     strlen(file.data) == file.size ? file.data : "");
        code = open_upload(upload, root, call->path_rest, call->announced_size, &error);
    }
    if (code)
        ry_refuse_with(call, code, &error);
}

static bool receive(struct ry_http_call *call, struct ry_str bytes)
{
    struct upload *upload = call->state;
    struct ry_error error;

    upload->size += bytes.size;
    if (!ry_space_claim_grow(&upload->claim, upload->size, &error))
        return ry_refuse_with(call, RY_FAILED_PRECONDITION, &error);
    return ry_output_write(upload->output, bytes, &error) ||
           ry_refuse_with(call, RY_INTERNAL, &error);
}

static bool show(struct ry_http_call *call)
{
    const char *root = find_root(call);

    if (root && !ry_directory_has(root, ry_path_in(FOLDER, call->path_rest).text))
        return ry_http_refuse(call, 404, "there is no network \"%s\"", call->path_rest);
    return !root || ry_http_reply_json(call, 200, describe(root, call->path_rest));
}

static enum ry_code check_model(struct upload *upload, struct ry_error *error)
{
    const char *draft = ry_output_draft(upload->output, error);
    struct ry_str bytes = {0};
    struct ry_error cause;

    if (!draft || (upload->size > 0 && !ry_map_file(draft, &bytes, error)))
        return RY_INTERNAL;
    bool is_model = ry_onnx_check_bytes(bytes, &cause);

    ry_unmap_file(bytes);
    return is_model ? RY_OK
                    : ry_refuse(error, RY_INVALID_ARGUMENT, "the uploaded file: %s", cause.message);
}

/* Harmless when repeated. */
static void close_upload(struct upload *upload)
{
    if (upload->output) {
        ry_output_close(upload->output);
        upload->output = NULL;
        rmdir(upload->folder.text); /* An empty folder would be listed as a network. */
    }
    ry_space_claim_end(&upload->claim);
}

static bool finish_upload(struct ry_http_call *call)
{
    struct upload *upload = call->state;
    struct ry_error error;
    enum ry_code code = strcmp(upload->file, MODEL_FILE) == 0 ? check_model(upload, &error) : RY_OK;

    if (!code && !ry_output_commit(upload->output, &error))
        code = RY_INTERNAL;
    close_upload(upload);
    return code ? ry_refuse_with(call, code, &error) : show(call);
}

static void end_upload(struct ry_http_call *call)
{
    close_upload(call->state);
    free(call->state);
}

static bool list(struct ry_http_call *call)
{
    const char *root = find_root(call);
    struct dirent **entries = NULL;

    if (!root)
        return true;
    int count = scandir(ry_path_in(root, FOLDER).text, &entries, NULL, alphasort);

    if (count < 0 && errno != ENOENT)
        return ry_http_refuse(call, 500, "the folder of networks cannot be read");
    json_t *networks = json_array();

    for (int i = 0; i < count; i++) {
        if (is_name(entries[i]->d_name))
            json_array_append_new(networks, describe(root, entries[i]->d_name));
        free(entries[i]);
    }
    free((void *)entries);
    return ry_http_reply_json(call, 200, json_pack("{so}", "networks", networks));
}

static bool delete_network(struct ry_http_call *call)
{
    const char *root = find_root(call);
    struct ry_path folder;
    struct ry_error error;

    if (!root)
        return true;
    bool existed =
        ry_resolve_under(root, FOLDER, &folder) && ry_directory_has(folder.text, call->path_rest);

    if (existed && !ry_remove_tree(ry_path_in(folder.text, call->path_rest).text, &error))
        return ry_refuse_with(call, RY_INTERNAL, &error);
    return ry_http_reply_json(call, 200, json_pack("{sb}", "existed", existed));
}

void ry_network_routes_add(struct ry_manager *manager)
{
    static const struct ry_http_route routes[] = {
        {"PUT", "/v1/networks/*", .parameters = "file", .may_block = true, .begin = begin_upload,
         .receive = receive, .respond = finish_upload, .end = end_upload},
        {"GET", "/v1/networks", .may_block = true, .respond = list},
        {"GET", "/v1/networks/*", .may_block = true, .respond = show},
        {"DELETE", "/v1/networks/*", .may_block = true, .respond = delete_network},
        {0},
    };

    ry_http_server_add(manager->service->http, routes, manager);
}
