/* A verifier's cache of the shared parts of jobs' rows. */
#include "reward-verifier/serving/shared_cache.h"
#include "tests/unit/unit.h"

#include <math.h>

static void add(struct ry_shared_cache *cache, uint64_t key, const char *text)
{
    ry_blob_release(ry_shared_cache_add(cache, key, ry_str_of(text)));
}

static bool has(struct ry_shared_cache *cache, uint64_t key, const char *text)
{
    struct ry_blob *blob = ry_shared_cache_find(cache, key);
    bool is_same = ry_str_is(ry_blob_text(blob), text);

    ry_blob_release(blob);
    return is_same;
}

static void test_the_least_recently_used_part_makes_room(void **state)
{
    struct ry_shared_cache cache;

    (void)state;
    ry_shared_cache_init(&cache);
    ry_shared_cache_trim(&cache, 8, 0);
    add(&cache, 1, "aaaa");
    add(&cache, 2, "bbbb");
    assert_true(has(&cache, 1, "aaaa"));
    add(&cache, 3, "cccc");
    assert_null(ry_shared_cache_find(&cache, 2));
    assert_true(has(&cache, 1, "aaaa") && has(&cache, 3, "cccc"));
    add(&cache, 4, "larger than the room");
    assert_true(has(&cache, 4, "larger than the room"));
    assert_int_equal(cache.bytes, strlen("larger than the room"));
    ry_shared_cache_trim(&cache, 8, INFINITY);
    assert_int_equal(cache.bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_least_recently_used_part_makes_room),
    };

    return cmocka_run_group_tests_name("shared cache", tests, NULL, NULL);
}
