#include "rollout-manager/selfplay/networks/onnx_runtime.h"

#ifdef ORT_API_VERSION

#include "common/base/text.h"
#include "common/os/symbol.h"
#include "rollout-manager/selfplay/networks/cuda.h"

#include <dirent.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define LIBRARY "libonnxruntime.so"
#define VARIABLE "ROLLYARD_ONNXRUNTIME"

/* The first with CUDA's options as text. */
enum { OLDEST_API = 11 };

static struct ry_onnx_runtime runtime;
static char library_path[PATH_MAX];

/* Microsoft's builds report home unless this is set when they start, which is before the API can
 * forbid it. Only ahead of main is it sure that no other thread reads the environment. */
__attribute__((constructor)) static void forbid_telemetry(void)
{
    setenv("ORT_DISABLE_TELEMETRY", "1", 1);
}

static int is_library(const struct dirent *entry)
{
    return strncmp(entry->d_name, LIBRARY, strlen(LIBRARY)) == 0;
}

/* pip's and Debian's have only a name with the version in it. */
static bool find_in_folder(const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_library, versionsort);

    if (count < 0)
        return false;
    if (count > 0)
        snprintf(library_path, sizeof library_path, "%s/%s", folder, entries[count - 1]->d_name);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count > 0;
}

static void *open_library(struct ry_error *error)
{
    const char *chosen = getenv(VARIABLE);
    bool is_chosen = chosen && *chosen;

    /* The bare name also finds a fetched one, beside the program. */
    if (!find_in_folder(is_chosen ? chosen : RY_ONNXRUNTIME_FOLDER))
        snprintf(library_path, sizeof library_path, "%s", is_chosen ? chosen : LIBRARY ".1");
    void *library = dlopen(library_path, RTLD_NOW);

    if (!library)
        ry_fail(error, "cannot load ONNX Runtime: %s. %s", dlerror(),
                is_chosen
                    ? VARIABLE " must name " LIBRARY " or its folder"
                    : "Run `pip install onnxruntime` if pip installed Rollyard, or set " VARIABLE
                      " to " LIBRARY " or its folder");
    return library;
}

/* Debian's build writes hundreds of harmless "Schema error" lines to std::cerr. Inserting a null
 * buffer shuts that stream, and leaves C's stderr to the other threads. */
static void silence_cerr(void *library)
{
    void *cerr = dlsym(library, "_ZSt4cerr");
    void *(*insert)(void *stream, void *buffer);

    if (cerr &&
        ry_find_symbol(library, "_ZNSolsEPSt15basic_streambufIcSt11char_traitsIcEE", &insert))
        insert(cerr, NULL);
}

static bool load(struct ry_error *error)
{
    void *library = open_library(error); /* Never closed: it may start threads. */

    if (!library)
        return false;
    const OrtApiBase *(*get_base)(void);

    if (!ry_find_symbol(library, "OrtGetApiBase", &get_base))
        return ry_fail(error, "%s is not ONNX Runtime", library_path);
    runtime.path = library_path;
    runtime.version = get_base()->GetVersionString();
    runtime.api = get_base()->GetApi(OLDEST_API);
    if (!runtime.api)
        return ry_fail(error, "%s is ONNX Runtime %s, and 1.%d or later is needed", library_path,
                       runtime.version, OLDEST_API);
    silence_cerr(library);

    /* What it would log of a failure also comes back as a status. */
    return ry_onnx_succeeded(
               runtime.api->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "rollyard", &runtime.environment),
               error) &&
           ry_onnx_succeeded(runtime.api->DisableTelemetryEvents(runtime.environment), error);
}

const struct ry_onnx_runtime *ry_onnx_runtime(struct ry_error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool is_loaded;

    pthread_mutex_lock(&lock);
    bool is_ready = is_loaded = is_loaded || load(error);

    pthread_mutex_unlock(&lock);
    return is_ready ? &runtime : NULL;
}

/* Leaves out "/path/file.cc:12 function(arguments) ", which could fill a message by itself. */
static void quote(struct ry_str said, struct ry_error *error)
{
    size_t line = ry_min(ry_str_find(said, 0, ".cc:"), ry_str_find(said, 0, ".h:"));
    size_t end = line == RY_NOT_FOUND ? line : ry_str_find(said, line, ") ");
    size_t start = end == RY_NOT_FOUND ? said.size : line;

    while (start < said.size && start > 0 && !ry_is_one_of(said.data[start - 1], " :"))
        start--;
    struct ry_str before = ry_str_trim(ry_str_slice(said, 0, start));
    struct ry_str after = ry_str_from(ry_str_from(said, end), 1);

    ry_fail(error, "ONNX Runtime says: %.*s%.*s", RY_STR_ARG(before), RY_STR_ARG(after));
    for (char *at = error->message; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = ' ';
}

bool ry_onnx_succeeded(OrtStatus *status, struct ry_error *error)
{
    if (!status)
        return true;
    quote(ry_str_trim(ry_str_of(runtime.api->GetErrorMessage(status))), error);
    runtime.api->ReleaseStatus(status);
    return false;
}

static bool check_cuda_provider(const char *gpu, int device, struct ry_error *error)
{
    bool has_cuda = false;
    char **names;
    int count;

    if (!ry_onnx_succeeded(runtime.api->GetAvailableProviders(&names, &count), error))
        return false;
    for (int i = 0; i < count; i++)
        has_cuda |= strcmp(names[i], "CUDAExecutionProvider") == 0;
    if (!ry_onnx_succeeded(runtime.api->ReleaseAvailableProviders(names, count), error))
        return false;
    return has_cuda ||
           ry_fail(error,
                   "cannot use the GPU %s (CUDA's device %d), as this ONNX Runtime has no CUDA "
                   "provider. Set " VARIABLE " to one that has, such as the folder "
                   "onnxruntime/capi of pip's onnxruntime-gpu. This is %s, from %s",
                   gpu, device, runtime.version, runtime.path);
}

static bool use_gpu(OrtSessionOptions *options, const char *gpu, struct ry_error *error)
{
    const OrtApi *api = runtime.api;
    OrtCUDAProviderOptionsV2 *cuda;
    char device_text[16];
    int device;

    if (!ry_cuda_prepare(gpu, &device, error) || !check_cuda_provider(gpu, device, error) ||
        !ry_onnx_succeeded(api->CreateCUDAProviderOptions(&cuda), error))
        return false;
    snprintf(device_text, sizeof device_text, "%d", device);

    /* The GPU may be shared, so the arena takes no more than it needs. */
    const char *keys[] = {"device_id", "arena_extend_strategy"};
    const char *values[] = {device_text, "kSameAsRequested"};
    bool is_added =
        ry_onnx_succeeded(api->UpdateCUDAProviderOptions(cuda, keys, values, RY_COUNT(keys)),
                          error) &&
        ry_onnx_succeeded(api->SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda), error);

    api->ReleaseCUDAProviderOptions(cuda);
    return is_added;
}

/* With one thread it starts no pool, so nothing spins, and the CPU quota holds. Any other format
 * would get past ry_onnx_check_file. */
static bool configure(OrtSessionOptions *options, struct ry_error *error)
{
    const OrtApi *api = runtime.api;

    return ry_onnx_succeeded(api->SetIntraOpNumThreads(options, 1), error) &&
           ry_onnx_succeeded(api->SetInterOpNumThreads(options, 1), error) &&
           ry_onnx_succeeded(api->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_ALL),
                             error) &&
           ry_onnx_succeeded(
               api->AddSessionConfigEntry(options, "session.load_model_format", "ONNX"), error);
}

OrtSession *ry_onnx_session(const char *path, const char *gpu, struct ry_error *error)
{
    OrtSessionOptions *options;
    OrtSession *session = NULL;

    if (!ry_onnx_runtime(error) ||
        !ry_onnx_succeeded(runtime.api->CreateSessionOptions(&options), error))
        return NULL;
    if (configure(options, error) && (!gpu || use_gpu(options, gpu, error)))
        ry_onnx_succeeded(runtime.api->CreateSession(runtime.environment, path, options, &session),
                          error);
    runtime.api->ReleaseSessionOptions(options);
    return session;
}

#endif
