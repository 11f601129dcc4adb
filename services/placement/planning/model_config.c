/* Counts a model's parameters from its config.json. */
#include "common/json/json_read.h"
#include "common/json/json_scan.h"
#include "common/json/json_write.h"
#include "placement/planning/model.h"

#include <math.h>
#include <stdio.h>

enum { LARGEST_DIMENSION = 1 << 24, MOST_LAYERS = 4096, MOST_HEADS = 4096, LONGEST_TYPE = 40 };

static const double MOST_PARAMETERS = 1e15;

/* What a family's code has, and its config.json does not say. */
enum trait {
    TIED = 1 << 0, /* Unless it says otherwise. */
    QKV_BIAS = 1 << 1,
    NO_OUTPUT_BIAS = 1 << 2,
    HEAD_NORMS = 1 << 3,
    WIDE_NORMS = 1 << 4, /* Over all the query's heads at once, and the key's. */
    FOUR_NORMS = 1 << 5,
    CLASSIC = 1 << 6, /* No gate in the MLP, and a bias on everything. */
    LEARNED_POSITIONS = 1 << 7,
    EXPERT_BIAS = 1 << 8,
    SINKS = 1 << 9,
    GATED_ATTENTION = 1 << 10,
    ROUTER_BIAS = 1 << 11,
};

static const struct family {
    const char *type;
    unsigned traits;
} families[] = {
    {"deepseek_v2", 0},
    {"deepseek_v3", 0},
    {"ernie4_5_moe", TIED | ROUTER_BIAS},
    {"gemma", TIED},
    {"gemma2", TIED | FOUR_NORMS},
    {"gemma3_text", TIED | FOUR_NORMS | HEAD_NORMS},
    {"glm4", FOUR_NORMS | NO_OUTPUT_BIAS},
    {"glm4_moe", NO_OUTPUT_BIAS},
    {"gpt2", TIED | CLASSIC | LEARNED_POSITIONS},
    {"gpt_neox", CLASSIC},
    {"gpt_oss", EXPERT_BIAS | ROUTER_BIAS | SINKS},
    {"kimi_k2", 0},
    {"llama", 0},
    {"mistral", 0},
    {"mixtral", 0},
    {"olmo2", WIDE_NORMS},
    {"olmoe", WIDE_NORMS},
    {"phi3", 0},
    {"qwen2", QKV_BIAS},
    {"qwen2_moe", QKV_BIAS},
    {"qwen3", HEAD_NORMS},
    {"qwen3_5_moe_text", HEAD_NORMS | GATED_ATTENTION},
    {"qwen3_5_text", HEAD_NORMS | GATED_ATTENTION},
    {"qwen3_moe", HEAD_NORMS},
    {"qwen3_next", HEAD_NORMS | GATED_ATTENTION},
    {"smollm3", TIED},
};

/* Inside a multimodal model's config.json, the text model's leaves out what has its usual value. */
static const char usual_values[] =
    "{\"llama\": {\"hidden_size\": 4096, \"intermediate_size\": 11008, \"num_hidden_layers\": 32,"
    " \"num_attention_heads\": 32, \"vocab_size\": 32000},"
    " \"mistral\": {\"hidden_size\": 4096, \"intermediate_size\": 14336, \"num_hidden_layers\": 32,"
    " \"num_attention_heads\": 32, \"num_key_value_heads\": 8, \"vocab_size\": 32000},"
    " \"gemma3_text\": {\"num_attention_heads\": 8, \"num_key_value_heads\": 4, \"head_dim\": 256,"
    " \"vocab_size\": 262208}}";

/* After a failure the readers return 1, so the arithmetic needs no checks of its own. */
struct counting {
    const json_t *outer;
    const json_t *text;
    struct ry_model *model;
    struct ry_error *error;
    bool has_failed;
    unsigned traits;
    double hidden;
    double layers;
};

/* `keys` are one key's spellings, with spaces between. NULL if it is absent or null. */
static const json_t *find(const struct counting *counting, const char *keys)
{
    for (; *keys; keys += strspn(keys, " ")) {
        size_t size = strcspn(keys, " ");
        const json_t *value = json_object_getn(counting->text, keys, size);

        if (value && !json_is_null(value))
            return value;
        keys += size;
    }
    return NULL;
}

static double refuse(struct counting *counting, const char *keys, const char *problem)
{
    if (!counting->has_failed)
        ry_fail(counting->error, "%.*s %s", (int)strcspn(keys, " "), keys, problem);
    counting->has_failed = true;
    return 1;
}

static double optional(struct counting *counting, const char *keys, double fallback)
{
    const json_t *value = find(counting, keys);
    double number = json_number_value(value);

    if (json_is_string(value))
        return refuse(counting, keys, "must be a whole number, without quotes");
    if (value && (!json_is_number(value) || number < 0 || number > LARGEST_DIMENSION ||
                  number != floor(number)))
        return refuse(counting, keys, "must be a whole number from 0 to 16777216");
    return value ? number : fallback;
}

static double positive(struct counting *counting, const char *keys, double fallback)
{
    double number = optional(counting, keys, fallback);

    if (number > 0)
        return number;
    return refuse(counting, keys,
                  find(counting, keys)
                      ? "must not be 0"
                      : "is missing; if this is a language model's config.json, add it to a copy");
}

static bool is_set(const struct counting *counting, const char *key, bool fallback)
{
    const json_t *value = find(counting, key);

    value = value ? value : json_object_get(counting->outer, key);
    return json_is_boolean(value) ? json_is_true(value) : fallback;
}

static double if_trait(const struct counting *counting, enum trait trait, double amount)
{
    return counting->traits & trait ? amount : 0;
}

static void count_latent_attention(struct counting *counting, double layers)
{
    struct ry_model *model = counting->model;
    double heads = (double)model->heads;
    double kv_rank = positive(counting, "kv_lora_rank", 0);
    double q_rank = optional(counting, "q_lora_rank", 0);
    double rotary = optional(counting, "qk_rope_head_dim", 0);
    double plain = positive(counting, "qk_nope_head_dim", 0);
    double value = positive(counting, "v_head_dim", 0);

    model->has_latent_cache = true;
    model->kv_values_per_token = layers * (kv_rank + rotary);
    model->copied += layers * (counting->hidden * (q_rank + kv_rank + rotary) + q_rank + kv_rank);
    model->split += layers * heads *
                    ((q_rank > 0 ? q_rank : counting->hidden) * (plain + rotary) +
                     kv_rank * (plain + value) + value * counting->hidden);
}

static void count_attention(struct counting *counting, double layers)
{
    struct ry_model *model = counting->model;
    double heads = (double)model->heads;
    double head = positive(counting, "head_dim", fmax(1, floor(counting->hidden / heads)));
    double query = heads * head + if_trait(counting, GATED_ATTENTION, heads * head);
    double key = (double)model->kv_heads * head;
    bool has_bias = is_set(counting, "attention_bias", counting->traits & (CLASSIC | SINKS));
    double inputs = counting->hidden + (has_bias || counting->traits & QKV_BIAS);

    model->kv_values_per_token = layers * 2 * key;
    model->split += layers * (inputs * query + heads * head * counting->hidden +
                              if_trait(counting, SINKS, heads));
    model->split_by_kv_head += layers * 2 * inputs * key;
    if (has_bias && !(counting->traits & (NO_OUTPUT_BIAS | QKV_BIAS)))
        model->copied += layers * counting->hidden;
    if (is_set(counting, "use_qk_norm", counting->traits & HEAD_NORMS))
        model->copied += layers * 2 * head;
    model->copied += layers * if_trait(counting, WIDE_NORMS, query + key);
}

/* Gated DeltaNet layers, which keep a small state and no KV cache. Returns how many there are. */
static double count_linear_attention(struct counting *counting)
{
    const json_t *kinds = find(counting, "layer_types");
    double layers = 0;

    if (!find(counting, "linear_num_key_heads"))
        return 0;
    for (size_t i = 0; i < json_array_size(kinds) && (double)i < counting->layers; i++) {
        const char *kind = json_string_value(json_array_get(kinds, i));

        layers += kind && strcmp(kind, "linear_attention") == 0;
    }
    if (!kinds)
        layers = counting->layers -
                 floor(counting->layers / positive(counting, "full_attention_interval", 4));
    double key_heads = positive(counting, "linear_num_key_heads", 0);
    double value_heads = positive(counting, "linear_num_value_heads", 0);
    double value_head = positive(counting, "linear_value_head_dim", 0);
    double values = value_heads * value_head;
    double convolved = 2 * key_heads * positive(counting, "linear_key_head_dim", 0) + values;

    counting->model->linear_heads = (size_t)key_heads;
    counting->model->copied += layers * value_head;
    counting->model->split +=
        layers * (counting->hidden * (convolved + 2 * values + 2 * value_heads) +
                  convolved * positive(counting, "linear_conv_kernel_dim", 4) + 2 * value_heads);
    return layers;
}

static bool is_listed(const json_t *list, size_t number)
{
    for (size_t i = 0; i < ry_min(json_array_size(list), MOST_LAYERS); i++)
        if (json_number_value(json_array_get(list, i)) == (double)number)
            return true;
    return false;
}

static double sparse_layers(struct counting *counting)
{
    size_t step = (size_t)positive(
        counting, "decoder_sparse_step interleave_moe_layer_step moe_layer_interval", 1);
    const json_t *dense = find(counting, "mlp_only_layers");
    double layers = 0;

    for (size_t i = (size_t)optional(counting, "first_k_dense_replace moe_layer_start_index", 0);
         (double)i < counting->layers; i++)
        layers += (i + 1) % step == 0 && !is_listed(dense, i);
    return layers;
}

/* Counted as dense, such a model would seem many times smaller than it is. */
static void refuse_other_experts(struct counting *counting)
{
    json_t *text = (json_t *)counting->text;

    for (void *at = json_object_iter(text); at; at = json_object_iter_next(text, at))
        if (strstr(json_object_iter_key(at), "expert") &&
            json_number_value(json_object_iter_value(at)) > 1)
            refuse(counting, json_object_iter_key(at),
                   "tells of experts, but their number is under no key that is known; add "
                   "num_experts to a copy");
}

/* Returns how many layers have experts. */
static double count_experts(struct counting *counting)
{
    struct ry_model *model = counting->model;
    double experts =
        optional(counting, "num_experts num_local_experts n_routed_experts moe_num_experts", 0);
    double layers = experts > 0 ? sparse_layers(counting) : 0;

    if (experts == 0 && !find(counting, "num_experts num_local_experts"))
        refuse_other_experts(counting);
    if (layers == 0)
        return 0;
    double width = positive(counting, "moe_intermediate_size intermediate_size", 0);
    double gated = optional(counting, "shared_expert_intermediate_size", 0);
    double shared =
        gated + width * optional(counting, "n_shared_experts moe_num_shared_experts", 0);

    model->widths[1] = (size_t)width;
    model->widths[2] = (size_t)shared;
    model->split += layers * 3 * counting->hidden * (experts * width + shared);
    model->copied +=
        layers * (counting->hidden * (experts + (gated > 0)) +
                  if_trait(counting, EXPERT_BIAS, experts * (2 * width + counting->hidden)) +
                  if_trait(counting, ROUTER_BIAS, experts));
    return layers;
}

static void count_mlps(struct counting *counting, double layers)
{
    bool is_classic = counting->traits & CLASSIC;
    double width =
        positive(counting,
                 find(counting, "intermediate_size_mlp") ? "intermediate_size_mlp"
                                                         : "intermediate_size n_inner ffn_dim",
                 is_classic ? 4 * counting->hidden : 0);
    double inward = is_classic ? width : 2 * width;

    counting->model->widths[0] = (size_t)width;
    counting->model->split += layers * counting->hidden * (inward + width);
    if (is_set(counting, "mlp_bias", is_classic))
        counting->model->copied += layers * (inward + counting->hidden);
}

static void count_rest(struct counting *counting)
{
    struct ry_model *model = counting->model;
    double tables = is_set(counting, "tie_word_embeddings", counting->traits & TIED) ? 1 : 2;
    double norms = 1 + counting->layers * (2 + if_trait(counting, FOUR_NORMS, 2));

    model->longest_context = (size_t)optional(counting, "max_position_embeddings n_positions", 0);
    model->embeddings = tables * positive(counting, "vocab_size", 0) * counting->hidden;
    model->copied +=
        counting->hidden * (norms + if_trait(counting, CLASSIC, norms) +
                            if_trait(counting, LEARNED_POSITIONS, (double)model->longest_context));
}

static void read_quantisation(const struct counting *counting)
{
    const json_t *scheme = json_object_get(counting->outer, "quantization_config");
    const char *method = json_string_value(json_object_get(scheme, "quant_method"));
    json_t *groups = json_object_get(scheme, "config_groups");
    const json_t *grouped =
        json_object_get(json_object_iter_value(json_object_iter(groups)), "weights");
    double bits = json_number_value(grouped ? json_object_get(grouped, "num_bits")
                                            : json_object_get(scheme, "bits"));
    double block =
        json_number_value(json_array_get(json_object_get(scheme, "weight_block_size"), 0));

    if (method && strcmp(method, "fp8") == 0)
        bits = 8;
    else if (method && strcmp(method, "mxfp4") == 0)
        bits = 4;
    /* Below a byte, the scales are no longer negligible. */
    counting->model->bytes_per_weight =
        bits >= 1 && bits <= 16 ? (bits + (bits < 8 ? 0.5 : 0)) / 8 : 2;
    counting->model->block = block >= 1 && block <= LARGEST_DIMENSION ? (size_t)block : 0;
}

static void read_family(struct counting *counting, struct ry_arena *arena)
{
    const char *type = json_string_value(find(counting, "model_type"));
    struct ry_model *model = counting->model;

    model->type = ry_arena_format(
        arena, "%.*s", RY_STR_ARG(ry_str_clip(ry_str_of(type ? type : "unnamed"), LONGEST_TYPE)));
    for (size_t i = 0; i < RY_COUNT(families); i++) {
        if (strcmp(model->type, families[i].type) == 0) {
            counting->traits = families[i].traits;
            model->is_known = true;
        }
    }
}

static bool count(struct counting *counting)
{
    struct ry_model *model = counting->model;

    counting->hidden = positive(counting, "hidden_size n_embd", 0);
    counting->layers = positive(counting, "num_hidden_layers n_layer", 0);
    model->heads = (size_t)positive(counting, "num_attention_heads n_head", 0);
    model->kv_heads = (size_t)positive(counting, "num_key_value_heads", (double)model->heads);
    if (counting->layers > MOST_LAYERS || model->heads > MOST_HEADS)
        return ry_fail(counting->error, "there can be %d layers and %d heads", MOST_LAYERS,
                       MOST_HEADS);
    double attending = counting->layers - count_linear_attention(counting);
    double dense = counting->layers - count_experts(counting);

    if (find(counting, "kv_lora_rank"))
        count_latent_attention(counting, attending);
    else
        count_attention(counting, attending);
    if (dense > 0)
        count_mlps(counting, dense);
    count_rest(counting);
    read_quantisation(counting);
    if (counting->has_failed)
        return false;
    if (attending == 0)
        return ry_fail(counting->error, "no layer has attention, so there is no KV cache to size");
    return ry_model_parameters(model) <= MOST_PARAMETERS ||
           ry_fail(counting->error, "it has %g parameters, and the limit is %g",
                   ry_model_parameters(model), MOST_PARAMETERS);
}

/* Borrowed from `config`, which it may add to. */
static const json_t *text_model_of(json_t *config)
{
    static const char *const keys[] = {"text_config", "llm_config", "language_config"};

    for (size_t i = 0; i < RY_COUNT(keys); i++) {
        json_t *inner = json_object_get(config, keys[i]);
        const char *type = json_string_value(json_object_get(inner, "model_type"));

        if (!json_is_object(inner))
            continue;
        json_t *usual = json_loads(usual_values, 0, NULL);

        json_object_update_missing(inner, json_object_get(usual, type ? type : ""));
        json_decref(usual);
        return inner;
    }
    return config;
}

/* Python writes Infinity and NaN, which jansson refuses. Our own writer makes them null. */
static json_t *parse_config(struct ry_str json, struct ry_error *error)
{
    json_t *config = ry_json_parse(json, error);
    struct ry_json_cursor cursor = ry_json_cursor(ry_str_trim(json));
    struct ry_json_value whole;
    struct ry_buffer strict = {0};
    struct ry_error misplaced;

    if (config || !ry_json_read_value(&cursor, &whole) || cursor.at < cursor.text.size)
        return config;
    ry_json_write_value(&strict, whole.text);
    config = ry_json_parse(ry_buffer_text(&strict), &misplaced);
    ry_buffer_free(&strict);
    return config;
}

bool ry_model_read(struct ry_str json, struct ry_model *model, struct ry_arena *arena,
                   struct ry_error *error)
{
    struct ry_error problem;
    json_t *config = parse_config(json, &problem);
    struct counting counting = {config, text_model_of(config), model, .error = &problem};

    *model = (struct ry_model){0};
    read_family(&counting, arena);
    bool is_read = config && count(&counting);

    json_decref(config);
    return is_read || ry_fail(error, "`model`: %s", problem.message);
}
