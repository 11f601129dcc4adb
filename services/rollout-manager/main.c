#include "rollout-manager/service.h"

int main(int argc, char **argv)
{
    return ry_service_main(&ry_manager_service, argc, argv);
}
