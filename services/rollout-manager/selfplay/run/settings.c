#include "rollout-manager/selfplay/run/settings.h"

#include "common/service/gpus.h"
#include "rollout-manager/selfplay/store/game_store.h"

enum { MOST_LEAVES = 1024, LARGEST_BATCH = 16384, MOST_SIMULATIONS = 1000000 };

#define AT(member) offsetof(struct ry_selfplay_settings, member)

_Static_assert(sizeof(size_t) == sizeof(uint64_t), "counts are read straight into the rules");

/* Where a list, a target or the slots may change, job_identity.c says how. */
static const struct ry_job_setting rows[] = {
    {"game", RY_SETTING_TEXT, AT(game_name), .help = "chess, crazyhouse or connect4"},
    {"model", RY_SETTING_LIST, AT(models), .most = RY_MOST_PHASES, .may_change = true,
     .help = "the network; or one for each phase of the game"},
    {"rival", RY_SETTING_LIST, AT(rivals), .most = RY_MOST_PHASES, .may_change = true,
     .help = "the network that it plays against, likewise"},
    {"games", RY_SETTING_COUNT, AT(games), 1, 1e7, .may_change = true, .help = "how many to play"},
    {"chunks", RY_SETTING_COUNT, AT(chunks), 1, 1e6, .may_change = true,
     .help = "or play until there are so many times 128 samples"},
    {"parallel_games", RY_SETTING_COUNT, AT(slots), 1, RY_MOST_SHARDS, "8", true,
     "games at once, which share the network's batches"},
    {"batch_size", RY_SETTING_COUNT, AT(rules.batch_size), 1, MOST_LEAVES, "8",
     .help = "positions that one game adds to a batch"},
    {"simulations", RY_SETTING_COUNT, AT(rules.simulations), 1, MOST_SIMULATIONS, "800",
     .help = "new ones for each move"},
    {"threads", RY_SETTING_COUNT, AT(threads), 1, 1024, .may_change = true,
     .help = "for search and a network on the CPU (the usable CPUs)"},
    {"seed", RY_SETTING_COUNT, AT(rules.seed), 0, 0x1p53,
     .help = "decides every game (drawn at random, and kept)"},
    {"gpu", RY_SETTING_TEXT, AT(gpu), .may_change = true,
     .help = "the index or UUID of a GPU for ONNX models (the CPU)"},
    {"jitter", RY_SETTING_NUMBER, AT(rules.jitter), 0, 0.9, "0.05",
     .help = "vary the simulations by up to this share"},
    {"c_puct", RY_SETTING_NUMBER, AT(rules.c_puct), 0, 100, "2.5",
     .help = "the weight of exploration"},
    {"no_tree_reuse", RY_SETTING_SWITCH, AT(rules.discards_tree), .fallback = "false",
     .help = "search each move from nothing"},
    {"noise", RY_SETTING_NUMBER, AT(rules.noise), 0, 1, "0.25",
     .help = "the share of Dirichlet noise in the root's priors"},
    {"noise_alpha", RY_SETTING_NUMBER, AT(rules.noise_alpha), 0.001, 100,
     .help = "its concentration (the game's own)"},
    {"temperature", RY_SETTING_NUMBER, AT(rules.temperature), 0, 100, "0.8",
     .help = "for drawing a move by its visits; 0 takes the best"},
    {"temperature_decay", RY_SETTING_NUMBER, AT(rules.temperature_decay), 0, 1, "0.92",
     .help = "multiplies it at each ply"},
    {"temperature_plies", RY_SETTING_COUNT, AT(rules.temperature_plies), 0, RY_MOST_PLIES, "15",
     .help = "after so many, the best move is played"},
    {"q_weight", RY_SETTING_NUMBER, AT(rules.q_weight), 0, 10, "0",
     .help = "favour a runner-up that has the better Q"},
    {"policy_clip", RY_SETTING_NUMBER, AT(rules.policy_clip), 0, 0.5, "0",
     .help = "smaller shares of the policy target become 0"},
    {"resign_below", RY_SETTING_NUMBER, AT(rules.resign_below), -1, 0, "-0.9",
     .help = "resign under this Q; -1 for never"},
    {"no_resign_share", RY_SETTING_NUMBER, AT(rules.no_resign_share), 0, 1, "0.1",
     .help = "the share of games that are played out anyway"},
    {"quick_share", RY_SETTING_NUMBER, AT(rules.quick_share), 0, 0.99, "0",
     .help = "the share of moves with a short search and no sample"},
    {"quick_simulations", RY_SETTING_COUNT, AT(rules.quick_simulations), 1, MOST_SIMULATIONS, "100",
     .help = "for those"},
    {"opening_plies", RY_SETTING_NUMBER, AT(rules.mean_opening_plies), 0, 100, "0",
     .help = "the mean number of first plies drawn without search"},
    {"max_opening_plies", RY_SETTING_COUNT, AT(rules.most_opening_plies), 0, 1000, "30",
     .help = "the most of those"},
    {"max_plies", RY_SETTING_COUNT, AT(rules.most_plies), 1, RY_MOST_PLIES, "2000",
     .help = "after so many, a game is a draw"},
    {"phase_rule", RY_SETTING_TEXT, AT(phase_rule_name), .fallback = "\"material\"",
     .help = "material or move-count, for several models"},
    {"cache", RY_SETTING_SIZE, AT(cache_bytes), 0, 0x1p40, "\"64MiB\"", true,
     "for the networks' answers; 0 for none"},
    {"flush", RY_SETTING_TIME, AT(flush_seconds), 0, 1, "\"2ms\"", true,
     "how long a part batch waits for more"},
};

const struct ry_setting_table ry_selfplay_setting_table = {rows, RY_COUNT(rows)};

_Static_assert(RY_COUNT(rows) <= RY_MOST_JOB_SETTINGS, "the commands have room for every flag");

struct ry_job_setting ry_setting_in_match(const struct ry_job_setting *setting)
{
    /* Only the temperature makes games differ, and a wrong value must not lose a game unplayed. */
    static const char *const fallbacks[][2] = {
        {"games", "100"},           {"noise", "0"},
        {"temperature", "1"},       {"temperature_decay", "1"},
        {"temperature_plies", "8"}, {"resign_below", "-1"}};
    struct ry_job_setting row = *setting;

    for (size_t i = 0; i < RY_COUNT(fallbacks); i++)
        if (strcmp(row.key, fallbacks[i][0]) == 0)
            row.fallback = fallbacks[i][1];
    return row;
}

static bool read_rows(json_t *given, struct ry_selfplay_settings *settings, struct ry_error *error)
{
    const char *key;
    json_t *value;

    if (!json_is_object(given))
        return ry_fail(error, "expected a JSON object");
    json_object_foreach (given, key, value)
        if (!ry_setting_table_has(&ry_selfplay_setting_table, ry_str_of(key)))
            return ry_fail(error, "\"%.*s\" is not a setting of self-play",
                           RY_STR_ARG(ry_str_clip(ry_str_of(key), RY_LONGEST_SHOWN)));
    /* The rival is read before any row whose default depends on it. */
    for (size_t i = 0; i < RY_COUNT(rows); i++) {
        struct ry_job_setting row = settings->rivals ? ry_setting_in_match(&rows[i]) : rows[i];

        if (!ry_job_setting_read(&row, given, settings->json, settings, error))
            return false;
    }
    return true;
}

/* Takes `value`. */
static bool spell(struct ry_selfplay_settings *settings, const char *key, json_t *value,
                  struct ry_error *error)
{
    return json_object_set_new(settings->json, key, value) == 0 || ry_fail(error, "out of memory");
}

static bool read_game(struct ry_selfplay_settings *settings, struct ry_error *error)
{
    struct ry_play_rules *rules = &settings->rules;

    if (!settings->game_name)
        return ry_fail(error, "`game` is missing: chess, crazyhouse or connect4");
    if (!(rules->game = ry_game_find(settings->game_name, error)))
        return false;
    settings->game_name = rules->game->name;
    if (rules->noise_alpha == 0) /* Rounded, as the float 0.3 is not the double that users give. */
        rules->noise_alpha = (double)(long)(rules->game->noise_alpha * 1e4 + 0.5) / 1e4;
    return spell(settings, "game", json_string(settings->game_name), error) &&
           spell(settings, "noise_alpha", json_real(rules->noise_alpha), error);
}

static bool read_phase_rule(struct ry_selfplay_settings *settings, struct ry_error *error)
{
    struct ry_str name = ry_str_of(settings->phase_rule_name);
    bool counts_moves = ry_str_is(name, "move-count") || ry_str_is(name, "move_count");

    if (!counts_moves && !ry_str_is(name, "material"))
        return ry_fail(error, "`phase_rule` must be material or move-count, not %s",
                       ry_show_setting(json_object_get(settings->json, "phase_rule")).text);
    settings->rules.phase_rule = counts_moves ? RY_PHASES_BY_MOVE_COUNT : RY_PHASES_BY_MATERIAL;
    settings->phase_rule_name = counts_moves ? "move-count" : "material";
    return spell(settings, "phase_rule", json_string(settings->phase_rule_name), error);
}

static bool check_together(const struct ry_selfplay_settings *settings, struct ry_error *error)
{
    if (!settings->models)
        return ry_fail(error, "`model` is missing: an ONNX file, or uniform for none");
    if (settings->rivals && settings->chunks)
        return ry_fail(error, "a match makes no samples, so it takes `games` and not `chunks`");
    if (settings->rivals && settings->games % 2)
        return ry_fail(error, "`games` must be even, as a match is played in pairs");
    if (!settings->games == !settings->chunks)
        return ry_fail(error, "give either `games` or `chunks`, to say how much to play");
    if (settings->slots * settings->rules.batch_size > LARGEST_BATCH)
        return ry_fail(error,
                       "`parallel_games` times `batch_size` is the network's batch, and may be at "
                       "most %d, not %zu",
                       LARGEST_BATCH, settings->slots * (size_t)settings->rules.batch_size);
    return !settings->gpu || ry_is_gpu_id(settings->gpu) ||
           ry_fail(error, "`gpu` must be a device's index or UUID, not %s",
                   ry_show_setting(json_object_get(settings->json, "gpu")).text);
}

bool ry_selfplay_settings_read(json_t *given, struct ry_selfplay_settings *settings,
                               struct ry_error *error)
{
    *settings = (struct ry_selfplay_settings){.json = json_object()};
    if (read_rows(given, settings, error) && read_game(settings, error) &&
        read_phase_rule(settings, error) && check_together(settings, error))
        return true;
    ry_selfplay_settings_free(settings);
    return false;
}

double ry_selfplay_memory(const struct ry_selfplay_settings *settings)
{
    enum { NODE_BYTES = 256, MOVE_BYTES = 24, USUAL_MOVES = 40, COPIES = 2 };
    const struct ry_play_rules *rules = &settings->rules;
    size_t networks = json_array_size(settings->models) + json_array_size(settings->rivals);
    size_t position = sizeof(float) * (ry_game_input_size(rules->game) + rules->game->policy_size);
    size_t node = NODE_BYTES + MOVE_BYTES * ry_min(rules->game->policy_size, USUAL_MOVES);
    size_t nodes =
        ry_max(rules->simulations, rules->quick_share > 0 ? rules->quick_simulations : 0);

    return (double)(settings->cache_bytes +
                    COPIES * settings->slots *
                        (networks * rules->batch_size * position + nodes * node));
}

void ry_selfplay_settings_free(struct ry_selfplay_settings *settings)
{
    json_decref(settings->json);
    *settings = (struct ry_selfplay_settings){0};
}
