/* A network in an ONNX file. Callers share one session, which reads and writes their own arrays. */
#include "rollout-manager/selfplay/networks/kinds.h"
#include "rollout-manager/selfplay/networks/onnx_file.h"
#include "rollout-manager/selfplay/networks/onnx_shapes.h"

#include <stdatomic.h>
#include <stdlib.h>

static bool blame(const char *path, struct ry_error *error)
{
    struct ry_error cause = *error;

    return ry_fail(error, "the model %s: %s", path, cause.message);
}

#ifdef ORT_API_VERSION

/* A whole batch of the fixed size, for the positions that do not fill one. */
struct padding {
    atomic_bool is_taken;
    float *memory;
};

struct onnx {
    struct ry_network network;
    const struct ry_game *game;
    const OrtApi *api;
    OrtSession *session;
    OrtMemoryInfo *host_memory;
    size_t fixed_batch;        /* 0 for any. */
    bool has_flat_values;      /* [n], and not [n, 1]. */
    struct padding paddings[]; /* One for each call at once. */
};

static bool wrap(const struct onnx *onnx, const float *numbers, const int64_t *shape, size_t rank,
                 OrtValue **tensor, struct ry_error *error)
{
    size_t size = sizeof(float);

    for (size_t i = 0; i < rank; i++)
        size *= (size_t)shape[i];
    return ry_onnx_succeeded(onnx->api->CreateTensorWithDataAsOrtValue(
                                 onnx->host_memory, (void *)numbers, size, shape, rank,
                                 ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, tensor),
                             error);
}

/* ONNX Runtime makes the results that are NULL. */
static bool run(const struct onnx *onnx, const struct ry_batch_arrays *batch,
                OrtValue *results[RY_ONNX_OUTPUTS], struct ry_error *error)
{
    const struct ry_game *game = onnx->game;
    int64_t shape[] = {(int64_t)batch->count, game->planes, game->height, game->width};
    OrtValue *input;

    if (!wrap(onnx, batch->planes, shape, RY_COUNT(shape), &input, error))
        return false;
    OrtStatus *status =
        onnx->api->Run(onnx->session, NULL, &ry_onnx_input_name, (const OrtValue **)&input, 1,
                       ry_onnx_output_names, RY_ONNX_OUTPUTS, results);

    onnx->api->ReleaseValue(input);
    return ry_onnx_succeeded(status, error);
}

static void release(const struct onnx *onnx, OrtValue *results[RY_ONNX_OUTPUTS])
{
    for (size_t i = 0; i < RY_ONNX_OUTPUTS; i++)
        onnx->api->ReleaseValue(results[i]);
}

static bool run_in_place(const struct onnx *onnx, const struct ry_batch_arrays *batch,
                         struct ry_error *error)
{
    int64_t value_shape[] = {(int64_t)batch->count, 1};
    int64_t policy_shape[] = {(int64_t)batch->count, onnx->game->policy_size};
    OrtValue *results[RY_ONNX_OUTPUTS] = {0};
    bool has_run = wrap(onnx, batch->values, value_shape, onnx->has_flat_values ? 1 : 2,
                        &results[RY_ONNX_VALUE], error) &&
                   wrap(onnx, batch->logits, policy_shape, 2, &results[RY_ONNX_POLICY], error) &&
                   run(onnx, batch, results, error);

    release(onnx, results);
    return has_run;
}

static float *allocate_batch(const struct ry_game *game, size_t count, struct ry_error *error)
{
    return ry_allocate(count * (ry_game_input_size(game) + game->policy_size + 1) * sizeof(float),
                       error);
}

static struct ry_batch_arrays batch_in(float *memory, const struct ry_game *game, size_t count)
{
    float *logits = memory + count * ry_game_input_size(game);

    return (struct ry_batch_arrays){count, memory, logits + count * game->policy_size, logits};
}

static bool run_padded(struct onnx *onnx, const struct ry_batch_arrays *part,
                       struct ry_error *error)
{
    const struct ry_game *game = onnx->game;
    struct padding *padding = onnx->paddings;
    bool has_run = false;

    for (size_t i = 1; atomic_exchange(&padding->is_taken, true); i++)
        padding = &onnx->paddings[i % onnx->network.concurrency];
    if (padding->memory || (padding->memory = allocate_batch(game, onnx->fixed_batch, error))) {
        struct ry_batch_arrays whole = batch_in(padding->memory, game, onnx->fixed_batch);

        memcpy(padding->memory, part->planes,
               part->count * ry_game_input_size(game) * sizeof(float));
        has_run = run_in_place(onnx, &whole, error);
        memcpy(part->values, whole.values, part->count * sizeof(float));
        memcpy(part->logits, whole.logits, part->count * game->policy_size * sizeof(float));
    }
    atomic_store(&padding->is_taken, false);
    return has_run;
}

static bool evaluate(struct ry_network *network, const struct ry_batch_arrays *batch,
                     struct ry_error *error)
{
    struct onnx *onnx = (struct onnx *)network;
    size_t step = onnx->fixed_batch ? onnx->fixed_batch : batch->count;

    for (size_t done = 0; done < batch->count; done += step) {
        struct ry_batch_arrays part = {
            .count = ry_min(step, batch->count - done),
            .planes = batch->planes + done * ry_game_input_size(onnx->game),
            .values = batch->values + done,
            .logits = batch->logits + done * onnx->game->policy_size,
        };

        if (!(part.count == step ? run_in_place(onnx, &part, error)
                                 : run_padded(onnx, &part, error)))
            return blame(network->name, error);
    }
    return true;
}

/* More than one position, as a model that was traced with one may work for no other number. */
static bool rehearse(struct onnx *onnx, struct ry_error *error)
{
    size_t count = onnx->fixed_batch ? onnx->fixed_batch : 3;
    float *memory = allocate_batch(onnx->game, count, error);

    if (!memory)
        return false;
    struct ry_batch_arrays batch = batch_in(memory, onnx->game, count);
    OrtValue *results[RY_ONNX_OUTPUTS] = {0};
    bool works = run(onnx, &batch, results, error) &&
                 ry_onnx_check_results(onnx->api, results, onnx->game, count,
                                       &onnx->has_flat_values, error) &&
                 run_in_place(onnx, &batch, error);

    release(onnx, results);
    free(memory);
    return works;
}

static void close_onnx(struct ry_network *network)
{
    struct onnx *onnx = (struct onnx *)network;

    for (size_t i = 0; i < network->concurrency; i++)
        free(onnx->paddings[i].memory);
    onnx->api->ReleaseMemoryInfo(onnx->host_memory);
    onnx->api->ReleaseSession(onnx->session);
    free((char *)network->name);
    free(onnx);
}

static bool set_up(struct onnx *onnx, const char *path, const struct ry_network_needs *needs,
                   struct ry_error *error)
{
    const OrtApi *api = onnx->api;

    if (!(onnx->network.name = strdup(path)))
        return ry_fail(error, "out of memory");
    if (!(onnx->session = ry_onnx_session(path, needs->gpu, error)) ||
        !ry_onnx_check_declared(api, onnx->session, onnx->game, &onnx->fixed_batch, error))
        return false;

    /* cuDNN would plan every convolution again whenever the size of the batch changed. */
    if (needs->gpu && !onnx->fixed_batch)
        onnx->fixed_batch = needs->largest_batch;
    return ry_onnx_succeeded(
               api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &onnx->host_memory),
               error) &&
           rehearse(onnx, error);
}

static struct ry_network *open_checked(const char *path, const struct ry_network_needs *needs,
                                       struct ry_error *error)
{
    const struct ry_onnx_runtime *runtime = ry_onnx_runtime(error);
    unsigned concurrency = needs->gpu || !needs->threads ? 1 : needs->threads;
    struct onnx *onnx =
        runtime ? ry_allocate(sizeof *onnx + concurrency * sizeof(struct padding), error) : NULL;

    if (!onnx)
        return NULL;
    onnx->network = (struct ry_network){
        .concurrency = concurrency,
        .takes_cpu = !needs->gpu,
        .evaluate = evaluate,
        .close = close_onnx,
    };
    onnx->game = needs->game;
    onnx->api = runtime->api;
    if (set_up(onnx, path, needs, error))
        return &onnx->network;
    close_onnx(&onnx->network);
    return NULL;
}

#else

static struct ry_network *open_checked(const char *path, const struct ry_network_needs *needs,
                                       struct ry_error *error)
{
    (void)path, (void)needs;
    ry_fail(error,
            "this Rollyard was built without ONNX Runtime. Run `apt install "
            "libonnxruntime-dev` on Debian 13, or `make onnxruntime` with micromamba, or set "
            "ONNXRUNTIME_PREFIX to an unpacked release; then build Rollyard again");
    return NULL;
}

#endif

struct ry_network *ry_onnx_open(const char *path, const struct ry_network_needs *needs,
                                struct ry_error *error)
{
    if (!ry_onnx_check_file(path, error))
        return NULL;
    struct ry_network *network = open_checked(path, needs, error);

    if (!network)
        blame(path, error);
    return network;
}
