/* Sizes, durations and addresses as people write them. */
#include "common/base/values.h"
#include "common/net/address.h"
#include "tests/unit/unit.h"

static void test_sizes_and_durations(void **state)
{
    static const struct {
        bool (*read)(const char *, double *);
        const char *text;
        double value; /* -1 if it is refused. */
    } rows[] = {
        {ry_read_size, "512m", 0x1p29}, {ry_read_size, "1.5 GiB", 0x1.8p30},
        {ry_read_size, "2Gi", 0x1p31},  {ry_read_size, "1GB", 1e9},
        {ry_read_size, "100", 100},     {ry_read_size, "GiB", -1},
        {ry_read_size, "1,5G", -1},     {ry_read_size, "1e308T", -1},
        {ry_read_number, "nan", -1},    {ry_read_number, "inf", -1},
        {ry_read_number, "", -1},       {ry_read_number, " .5 ", 0.5},
        {ry_read_number, "2x", -1},     {ry_read_duration, "250ms", 0.25},
        {ry_read_duration, "2m", 120},  {ry_read_duration, "3 days", -1},
    };

    (void)state;
    for (size_t i = 0; i < RY_COUNT(rows); i++) {
        double value = -1;

        if (rows[i].read(rows[i].text, &value) != (rows[i].value != -1) || value != rows[i].value)
            fail_msg("%s: %g", rows[i].text, value);
    }
    assert_string_equal(ry_size_words(0x1.8p30).text, "1.5 GiB");
    assert_string_equal(ry_size_words(1023 * 0x1p20).text, "1023 MiB");
}

static void test_addresses(void **state)
{
    static const char *const rows[][2] = {
        {"tcp://head:7", "tcp://head:7"},
        {"head", "tcp://head:1"},
        {":9", "tcp://old:9"},
        {"[::1]:5", "tcp://[::1]:5"},
        {"tcp://a.b-c:0/", "tcp://a.b-c:0"},
        {"", NULL},
        {"7000", NULL},
        {"a:65536", NULL},
        {"a:", NULL},
        {"http://a:1", NULL},
        {"a:1/b", NULL},
        {"::1", NULL},
        {"[::1", NULL},
        {"a b:1", NULL},
        {"a:99999999999999999999999", NULL},
    };

    (void)state;
    for (size_t i = 0; i < RY_COUNT(rows); i++) {
        struct ry_address address = {"old", 1};

        if (ry_address_read(rows[i][0], "tcp", &address) != (rows[i][1] != NULL))
            fail_msg("%s", rows[i][0]);
        assert_string_equal(ry_address_url("tcp", &address).text,
                            rows[i][1] ? rows[i][1] : "tcp://old:1");
    }
    assert_true(ry_address_is_loopback(&(struct ry_address){"127.8.0.1", 1}));
    assert_false(ry_address_is_loopback(&(struct ry_address){"0.0.0.0", 1}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sizes_and_durations),
        cmocka_unit_test(test_addresses),
    };

    return cmocka_run_group_tests_name("values", tests, NULL, NULL);
}
