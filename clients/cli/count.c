/* A flag's value as a whole number. */
#include "clients/cli/cli.h"

#include <stdlib.h>

bool ry_read_count(const char *flag, const char *text, unsigned least, unsigned most,
                   unsigned *count, struct ry_error *error)
{
    char *end;

    if (!text)
        return true;
    long number = strtol(text, &end, 10);

    if (end == text || *end || number < least || number > most)
        return ry_fail(error, "%s must be a whole number from %u to %u, not \"%s\"", flag, least,
                       most, text);
    *count = (unsigned)number;
    return true;
}
