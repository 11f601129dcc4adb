#include "rollout-manager/settings.h"

#define AT(member) offsetof(struct ry_manager_settings, member)

static const struct ry_setting table[] = {
    {"--engines", "URL,...", ry_setting_text, AT(engines), NULL,
     "the inference engines to start with"},
    {"--engine-key", "KEY", ry_setting_secret, AT(engine_key), NULL,
     "the API key of --engines; prefer ROLLYARD_ENGINE_KEY"},
    {"--network-space", "SIZE", ry_setting_size, AT(network_space), "20GiB",
     "the most disk for uploaded self-play networks"},
    {0},
};

static bool finish(const struct ry_settings *settings, struct ry_error *error)
{
    return ry_tool_settings_check(&((const struct ry_manager_settings *)settings->own)->tools,
                                  error);
}

const struct ry_own_settings ry_manager_own_settings = {
    .size = sizeof(struct ry_manager_settings),
    .groups = {{.table = table},
               {.table = ry_tool_setting_table, .offset = AT(tools)},
               {.table = ry_score_setting_table, .offset = AT(scoring)}},
    .finish = finish,
};
