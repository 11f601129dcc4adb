#include "clients/cli/facility_flags.h"

#include "clients/cli/cli.h"

void ry_facility_flags_add(struct ry_facility_flags *own, struct ry_flag *flags)
{
    while (flags->name)
        flags++;
    for (size_t i = 0; i < RY_FACILITY_SETTING_COUNT; i++)
        flags[i] = ry_setting_flag(&ry_facility_setting_table[i], &own->given[i]);
}

bool ry_facility_flags_read(struct ry_facility_flags *own, const char *url, struct ry_error *error)
{
    for (size_t i = 0; i < RY_FACILITY_SETTING_COUNT; i++) {
        const struct ry_setting *setting = &ry_facility_setting_table[i];

        if (url && own->given[i].text &&
            setting->offset != offsetof(struct ry_facility_settings, allows_code))
            return ry_fail(error, "with --url, give %s to the verifiers", setting->flag);
        if (!url)
            ry_setting_take_variable(&own->given[i], &own->arena);
        if (!ry_setting_read(setting, &own->given[i], &own->settings, error))
            return false;
    }
    return true;
}

bool ry_facility_flags_start(struct ry_facility_flags *own, unsigned cpus, const char *command,
                             int count, char **arguments, struct ry_error *error)
{
    if (own->settings.judge_url && !&ry_judge_type)
        ry_hand_over(command, count, arguments);
    const struct ry_facility_type *judge = own->settings.judge_url ? ry_judge_type : NULL;

    own->facilities =
        ry_facilities_start(&own->settings, judge, (struct ry_allowance){.cpus = cpus}, error);
    return own->facilities != NULL;
}

void ry_facility_flags_free(struct ry_facility_flags *own)
{
    ry_facilities_stop(own->facilities);
    ry_arena_free(&own->arena);
}

void ry_facility_flags_print(void)
{
    puts("Code, Python functions and a judge (each flag is also a ROLLYARD_* variable):");
    for (size_t i = 0; i < RY_FACILITY_SETTING_COUNT; i++) {
        ry_setting_print(&ry_facility_setting_table[i], stdout);
        putchar('\n');
    }
    putchar('\n');
}
