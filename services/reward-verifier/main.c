#include "reward-verifier/service.h"

int main(int argc, char **argv)
{
    return ry_service_main(&ry_verifier_service, argc, argv);
}
