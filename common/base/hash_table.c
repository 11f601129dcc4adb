#include "common/base/hash_table.h"

#include "common/base/random.h"

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void)
{
    seed = ry_random();
}

unsigned ry_hash_key(const void *key, size_t size)
{
    return (unsigned)ry_hash_mix(seed, ry_hash_text(seed, (struct ry_str){key, size}));
}
