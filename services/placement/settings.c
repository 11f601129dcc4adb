#include "placement/settings.h"

#define AT(member) offsetof(struct ry_placement_settings, member)

static const struct ry_setting table[] = {
    {"--inventory", "FILE", ry_setting_text, AT(inventory), NULL,
     "a file of nodes to plan on, in place of the cluster's"},
    {0},
};

const struct ry_own_settings ry_placement_own_settings = {
    .size = sizeof(struct ry_placement_settings),
    .groups = {{.table = table}},
};
