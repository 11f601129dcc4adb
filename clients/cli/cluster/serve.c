/* rollyard serve: all four services in one process. */
#include "clients/cli/cli.h"
#include "placement/service.h"
#include "reward-verifier/service.h"
#include "rollout-manager/service.h"
#include "scheduler/service.h"

static const struct ry_service_type *const types[] = {&ry_manager_service, &ry_verifier_service,
                                                      &ry_placement_service, &ry_scheduler_service};

static void print_help(void)
{
    fputs("Usage: rollyard serve [FLAG]...\n\n"
          "Runs all four services in this process, behind the manager's one URL. It opens no other "
          "port,\n"
          "so --listen, --scheduler and --advertise do nothing. --num-cpus, --num-gpus and "
          "--memory are\n"
          "the verifier's.\n\n",
          stdout);
    ry_settings_print_help(types, RY_COUNT(types), stdout);
    fputs("\nExample:\n  rollyard serve --http 127.0.0.1:8080 --data ~/rollyard\n", stdout);
}

static int serve(int count, char **arguments, struct ry_arena *arena)
{
    struct ry_settings settings[RY_COUNT(types)];
    struct ry_error error;

    if (!ry_settings_read(types, RY_COUNT(types), count, arguments, settings, arena, &error))
        return ry_report_usage("serve", &error);
    if (settings->wants_help) {
        print_help();
        return RY_EXIT_OK;
    }
    for (size_t i = 0; i < RY_COUNT(types); i++) {
        settings[i].token = settings[0].token;
        if (settings[i].id)
            settings[i].id =
                ry_arena_format(arena, "%s-%.100s", ry_kind_name(types[i]->kind), settings[i].id);
    }
    return ry_services_run(types, settings, RY_COUNT(types));
}

int ry_command_serve(int count, char **arguments)
{
    struct ry_arena arena = {0};
    int status = serve(count, arguments, &arena);

    ry_arena_free(&arena);
    return status;
}
