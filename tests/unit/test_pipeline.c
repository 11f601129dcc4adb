/* The reader and the pipeline together: order, batch boundaries, and failures part-way. */
#include "reward-verifier/local_grader.h"
#include "tests/support/memory_file.h"
#include "tests/unit/unit.h"

#include <sched.h>
#include <stdatomic.h>

/* The linker sends our own allocations here (see mk/test.mk), so that any one can fail. */
static atomic_long allocations_until_failure = -1;

// NOLINTBEGIN(bugprone-reserved-identifier)
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);

__attribute__((used)) void *__wrap_malloc(size_t size)
{
    return allocations_until_failure-- ? __real_malloc(size) : NULL;
}

__attribute__((used)) void *__wrap_calloc(size_t count, size_t size)
{
    return allocations_until_failure-- ? __real_calloc(count, size) : NULL;
}

__attribute__((used)) void *__wrap_realloc(void *memory, size_t size)
{
    return allocations_until_failure-- ? __real_realloc(memory, size) : NULL;
}
// NOLINTEND(bugprone-reserved-identifier)

struct run {
    size_t batch_size;
    unsigned threads;
    size_t failing_delivery; /* From 1; 0 for none. */
    struct ry_buffer results;
    struct ry_error error;
    cpu_set_t cpus_of_all; /* That every delivering thread could use. */
};

static bool collect(void *context, const struct ry_scored_batch *batch, double progress,
                    struct ry_error *error)
{
    struct run *run = context;
    cpu_set_t cpus;

    (void)progress;
    sched_getaffinity(0, sizeof cpus, &cpus);
    CPU_AND(&run->cpus_of_all, &run->cpus_of_all, &cpus);
    if (--run->failing_delivery == 0)
        return ry_fail(error, "the disk is full");
    ry_buffer_append(&run->results, ry_buffer_text(&batch->json_lines));
    return !run->results.failed || ry_fail(error, "out of memory");
}

static bool score(struct ry_str content, struct run *run)
{
    struct memory_file file = memory_file_of(content);
    struct ry_pipeline pipeline = {.grader = &ry_local_grader,
                                   .grader_config = &(struct ry_verifier_config){0},
                                   .threads = run->threads,
                                   .deliver = collect,
                                   .context = run};

    pipeline.reader = ry_reader_open(
        file.path, &(struct ry_reader_config){.batch_size = run->batch_size}, &run->error);
    bool is_done = pipeline.reader && ry_pipeline_run(&pipeline, &run->error);

    ry_reader_close(pipeline.reader);
    close(file.fd);
    return is_done;
}

/* Each is a start, a row with two places for its number, and an end. */
static const char *const formats[][3] = {
    {"", "{\"response\": \"\\\"{[\\\\boxed{√#}\\n\", \"gold\": \"#^{1/2}\"}\r\n", ""},
    {"[\n", "  {\n    \"response\": \"\\\"{[\\\\boxed{√#}\\n\",\n    \"gold\": \"#^{1/2}\"\n  },\n",
     "]"},
    {"response,gold\r\n", "\"\"\"{[\\boxed{√#}\r\n\",#^{1/2}\r\n", ""},
};

static struct ry_buffer rows_in(const char *const format[3], unsigned count)
{
    struct ry_buffer file = {0};

    ry_buffer_append(&file, ry_str_of(format[0]));
    for (unsigned row = 0; row < count; row++)
        for (const char *c = format[1]; *c; c++)
            *c == '#' ? ry_buffer_append_number(&file, row + 2) : ry_buffer_append_char(&file, *c);
    ry_buffer_append(&file, ry_str_of(format[2]));
    return file;
}

static size_t count_of(const struct ry_buffer *results, const char *part)
{
    size_t count = 0;

    for (size_t at = 0; (at = ry_str_find(ry_buffer_text(results), at, part)) != RY_NOT_FOUND; at++)
        count++;
    return count;
}

static void test_results_do_not_depend_on_format_batches_or_threads(void **state)
{
    static const size_t batch_sizes[] = {0, 1, 61, 4099};
    struct ry_buffer expected = {0};

    (void)state;
    for (size_t i = 0; i < RY_COUNT(formats) * RY_COUNT(batch_sizes); i++) {
        struct ry_buffer file = rows_in(formats[i % RY_COUNT(formats)], 3000);
        struct run run = {.batch_size = batch_sizes[i / RY_COUNT(formats)],
                          .threads = 1 + (unsigned)i % 5};

        assert_true(score(ry_buffer_text(&file), &run));
        if (i == 0)
            ry_buffer_append(&expected, ry_buffer_text(&run.results));
        assert_true(ry_str_equal(ry_buffer_text(&run.results), ry_buffer_text(&expected)));
        ry_buffer_free(&run.results);
        ry_buffer_free(&file);
    }
    assert_int_equal(count_of(&expected, "\"correct\""), 3000);
    ry_buffer_free(&expected);
}

static void test_nothing_is_delivered_after_a_failure(void **state)
{
    struct ry_buffer file = rows_in(formats[0], 3000);
    struct run run = {.batch_size = 100, .threads = 4, .failing_delivery = 9};

    (void)state;
    assert_false(score(ry_buffer_text(&file), &run));
    assert_string_equal(run.error.message, "the disk is full");
    assert_int_equal(run.failing_delivery, 0);
    ry_buffer_free(&run.results);
    ry_buffer_free(&file);
}

static void test_helpers_are_left_free_to_use_every_cpu(void **state)
{
    struct ry_buffer file = rows_in(formats[0], 3000);
    struct run run = {.batch_size = 100, .threads = 4};
    cpu_set_t allowed;

    (void)state;
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    run.cpus_of_all = allowed;
    assert_true(score(ry_buffer_text(&file), &run));
    assert_true(CPU_EQUAL(&run.cpus_of_all, &allowed));
    ry_buffer_free(&run.results);
    ry_buffer_free(&file);
}

static void test_no_memory_is_an_error_and_never_a_zero_reward(void **state)
{
    (void)state;
    for (size_t format = 0; format < RY_COUNT(formats); format++) {
        struct ry_buffer file = rows_in(formats[format], 3);
        long failures = 0;

        for (bool has_failed = true; has_failed; failures++) {
            struct run run = {.threads = 1};

            allocations_until_failure = failures;
            bool is_done = score(ry_buffer_text(&file), &run);

            has_failed = allocations_until_failure < 0;
            allocations_until_failure = -1;
            if (is_done)
                assert_int_equal(count_of(&run.results, "\"correct\"") +
                                     count_of(&run.results, "out of memory"),
                                 3);
            else if (!strstr(run.error.message, "memory"))
                fail_msg("format %zu, allocation %ld: %s", format, failures, run.error.message);
            ry_buffer_free(&run.results);
        }
        assert_true(failures > 10);
        ry_buffer_free(&file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_results_do_not_depend_on_format_batches_or_threads),
        cmocka_unit_test(test_nothing_is_delivered_after_a_failure),
        cmocka_unit_test(test_helpers_are_left_free_to_use_every_cpu),
        cmocka_unit_test(test_no_memory_is_an_error_and_never_a_zero_reward),
    };

    return cmocka_run_group_tests_name("pipeline", tests, NULL, NULL);
}
