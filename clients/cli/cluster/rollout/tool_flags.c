#include "clients/cli/cluster/rollout/tool_flags.h"

void ry_tool_flags_add(struct ry_tool_flags *own, struct ry_flag *flags)
{
    while (flags->name)
        flags++;
    for (size_t i = 0; i < RY_TOOL_SETTING_COUNT; i++)
        flags[i] = ry_setting_flag(&ry_tool_setting_table[i], &own->given[i]);
}

bool ry_tool_flags_read(struct ry_tool_flags *own, const char *url, bool has_tools,
                        struct ry_error *error)
{
    for (size_t i = 0; i < RY_TOOL_SETTING_COUNT; i++) {
        const struct ry_setting *setting = &ry_tool_setting_table[i];

        if (own->given[i].text && url)
            return ry_fail(error, "with --url, give %s to the manager", setting->flag);
        if (own->given[i].text && !has_tools)
            return ry_fail(error, "%s needs --tools NAME, which chooses the job's tools",
                           setting->flag);
        if (has_tools && !url)
            ry_setting_take_variable(&own->given[i], &own->arena);
        if (!ry_setting_read(setting, &own->given[i], &own->settings, error))
            return false;
    }
    return ry_tool_settings_check(&own->settings, error);
}

void ry_tool_flags_free(struct ry_tool_flags *own)
{
    ry_arena_free(&own->arena);
}

void ry_tool_flags_print(void)
{
    puts("Servers for --tools (each flag is also a ROLLYARD_* variable):");
    for (size_t i = 0; i < RY_TOOL_SETTING_COUNT; i++) {
        ry_setting_print(&ry_tool_setting_table[i], stdout);
        putchar('\n');
    }
    putchar('\n');
}
