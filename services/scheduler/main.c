#include "scheduler/service.h"

int main(int argc, char **argv)
{
    return ry_service_main(&ry_scheduler_service, argc, argv);
}
