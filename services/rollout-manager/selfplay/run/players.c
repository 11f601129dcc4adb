#include "rollout-manager/selfplay/run/players.h"

#include "common/base/values.h"
#include "rollout-manager/selfplay/run/models.h"

static bool open_player(struct ry_player *player, const json_t *models, const char *root,
                        const struct ry_network_needs *needs, struct ry_error *error)
{
    struct ry_path located;

    for (; player->phases < json_array_size(models); player->phases++) {
        const char *model = json_string_value(json_array_get(models, player->phases));

        if (!ry_model_locate(model, root, &located, error) ||
            !(player->networks[player->phases] = ry_network_open(located.text, needs, error)))
            return false;
    }
    return true;
}

bool ry_players_open(struct ry_players *players, const struct ry_selfplay_settings *settings,
                     const struct ry_resources *resources, struct ry_error *error)
{
    struct ry_network_needs needs = {.game = settings->rules.game,
                                     .largest_batch = settings->slots * settings->rules.batch_size,
                                     .threads = resources->threads,
                                     .gpu = resources->gpu};
    double memory = ry_selfplay_memory(settings);

    if (memory > resources->memory)
        return ry_fail(error,
                       "the job would take about %s of memory, but may have %s; lower `cache`, "
                       "`parallel_games` or `simulations`",
                       ry_size_words(memory).text, ry_size_words(resources->memory).text);
    return open_player(&players->player, settings->models, resources->root, &needs, error) &&
           open_player(&players->rival, settings->rivals, resources->root, &needs, error);
}

static void close_player(struct ry_player *player)
{
    while (player->phases) {
        struct ry_network *network = player->networks[--player->phases];

        network->close(network);
    }
}

void ry_players_close(struct ry_players *players)
{
    close_player(&players->player);
    close_player(&players->rival);
}
