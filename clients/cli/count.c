/* A flag's value as a whole number. */
#include "clients/cli/cli.h"

#include "common/base/values.h"

bool ry_read_count(const char *flag, const char *text, unsigned least, unsigned most,
                   unsigned *count, struct ry_error *error)
{
    return !text || ry_read_whole(text, least, most, count) ||
           ry_fail(error, "%s must be a whole number from %u to %u, not \"%s\"", flag, least, most,
                   text);
}
