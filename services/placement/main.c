#include "placement/service.h"

int main(int argc, char **argv)
{
    return ry_service_main(&ry_placement_service, argc, argv);
}
