#include "reward-verifier/settings.h"

#define AT(member) offsetof(struct ry_verifier_settings, member)

static bool list_private_paths(const struct ry_settings *settings, struct ry_error *error)
{
    const char **paths = ((struct ry_verifier_settings *)settings->own)->facilities.private_paths;

    (void)error;
    paths[0] = settings->config;
    paths[1] = settings->token_file;
    paths[2] = settings->data ? settings->data : settings->state_home;
    paths[3] = settings->tls.key;
    return true;
}

const struct ry_own_settings ry_verifier_own_settings = {
    .size = sizeof(struct ry_verifier_settings),
    .groups = {{.table = ry_score_setting_table, .offset = AT(scoring)},
               {.table = ry_facility_setting_table, .offset = AT(facilities)}},
    .finish = list_private_paths,
};
