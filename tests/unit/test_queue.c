/* The scoring queue, against verifiers that are slow, freeze and die, on a simulated clock. */
#include "common/scoring/queue.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { LEASE_SECONDS = 10, WORKERS = 5, SUBMISSIONS = 3, MIXED_SUBMISSION = 1, SEEDS = 150 };

static const Ry__Scoring scoring = RY__SCORING__INIT;

/* A worker's copy of what it was given. */
struct task {
    uint64_t id;
    uint64_t first;
    size_t count;
    bool is_abandoned;
    struct ry_submission *submission;
    size_t rows_left;
    enum ry_lane lane;
    bool defers; /* In the quick lane, it passes the rows on as lane_of_row says. */
};

static void add_rows(struct ry_queue *queue, struct ry_submission *submission, size_t first,
                     size_t count, size_t size)
{
    struct ry_batch batch = {.first_index = first};

    assert_non_null(ry_buffer_reserve(&batch.text, count * size));
    batch.text.size = count * size;
    for (size_t i = 0; i < count; i++)
        ry_batch_add(&batch, (struct ry_record){i * size, size, first + i + 1, NULL});
    assert_true(ry_queue_add(queue, submission, &batch, 0));
}

static void start_submission(struct ry_queue *queue, struct ry_submission *submission, size_t count,
                             size_t size)
{
    ry_submission_init(submission, &scoring, "", NULL, NULL);
    add_rows(queue, submission, 0, count, size);
}

static struct task take_in(struct ry_queue *queue, enum ry_lane lane, uint32_t worker, double now)
{
    const struct ry_chunk *chunk = ry_queue_lease(queue, lane, worker, now, now);

    if (!chunk)
        return (struct task){0};
    return (struct task){chunk->id,
                         chunk->queued->batch.first_index + chunk->first,
                         chunk->count,
                         ry_chunk_is_abandoned(chunk),
                         chunk->submission,
                         0,
                         lane,
                         false};
}

static struct task take(struct ry_queue *queue, uint32_t worker, double now)
{
    return take_in(queue, RY_LANE_QUICK, worker, now);
}

/* The first rows are code, and later ones come in runs of every lane. */
static enum ry_lane lane_of_row(uint64_t row)
{
    return (enum ry_lane)((1 + row / 3 + row / 7) % RY_LANE_COUNT);
}

static void write_results(struct ry_buffer *out, struct task task)
{
    for (size_t i = 0; i < task.count; i++)
        ry_buffer_format(out, "%zu%s\n", (size_t)task.first + i, task.is_abandoned ? "?" : "");
}

static bool hand_in(struct ry_queue *queue, struct task task, double row_seconds, double now)
{
    Ry__ChunkResult result = RY__CHUNK_RESULT__INIT;
    struct ry_buffer lines = {0};
    uint8_t lanes[RY_CHUNK_ROWS];

    task.count -= result.rows_left = task.rows_left;
    for (size_t i = 0; i < task.count; i++) {
        lanes[i] = (uint8_t)(task.defers ? lane_of_row(task.first + i) : RY_LANE_QUICK);
        if (lanes[i] == RY_LANE_QUICK)
            write_results(&lines, (struct task){.first = task.first + i,
                                                .count = 1,
                                                .is_abandoned = task.is_abandoned});
    }
    result.lanes = (ProtobufCBinaryData){task.defers ? task.count : 0, lanes};
    result.id = task.id;
    result.json_lines = (ProtobufCBinaryData){lines.size, (uint8_t *)lines.data};
    result.seconds = row_seconds * (double)task.count;
    bool is_taken = ry_queue_complete(queue, &result, now) != NULL;

    ry_buffer_free(&lines);
    return is_taken;
}

static void end_submission(struct ry_queue *queue, struct ry_submission *submission)
{
    ry_queue_remove(queue, submission);
    ry_submission_free(submission);
}

static void test_chunks_follow_cost_and_bytes(void **state)
{
    static const struct {
        double row_seconds;
        size_t row_size;
        size_t rows;
    } cases[] = {{1e-6, 10, RY_CHUNK_ROWS}, {1e-6, 8192, 64}, {0.00099, 10, 10}, {2, 10, 1}};

    (void)state;
    for (size_t i = 0; i < RY_COUNT(cases); i++) {
        struct ry_queue queue;
        struct ry_submission submission;

        ry_queue_init(&queue, LEASE_SECONDS, 1);
        start_submission(&queue, &submission, 3000, cases[i].row_size);
        struct task probe = take(&queue, 1, 0);

        assert_in_range(probe.count, 1, 20);
        assert_true(hand_in(&queue, probe, cases[i].row_seconds, 0));
        assert_int_equal(take(&queue, 1, 0).count, cases[i].rows);
        end_submission(&queue, &submission);
    }
}

static void test_a_small_submission_waits_for_one_chunk_of_a_large_one(void **state)
{
    struct ry_queue queue;
    struct ry_submission large;
    struct ry_submission small;

    (void)state;
    ry_queue_init(&queue, LEASE_SECONDS, 1);
    start_submission(&queue, &large, 50000, 10);
    start_submission(&queue, &small, 1, 10);
    assert_ptr_equal(take(&queue, 1, 0).submission, &large);
    assert_ptr_equal(take(&queue, 1, 0).submission, &small);
    end_submission(&queue, &large);
    end_submission(&queue, &small);
    assert_int_equal(queue.waiting_rows, 0);
}

static void test_a_straggler_gets_one_copy_and_counts_once(void **state)
{
    struct ry_queue queue;
    struct ry_submission submission;

    (void)state;
    ry_queue_init(&queue, LEASE_SECONDS, 1);
    start_submission(&queue, &submission, 1, 10);
    struct task slow = take(&queue, 1, 0);

    assert_int_equal(take(&queue, 2, 0.1).count, 0);
    assert_int_equal(take(&queue, 1, 1).count, 0);
    struct task copy = take(&queue, 2, 1);

    assert_int_equal(copy.id, slow.id);
    assert_int_equal(take(&queue, 3, 5).count, 0);
    assert_true(hand_in(&queue, copy, 1e-6, 5));
    assert_false(hand_in(&queue, slow, 1e-6, 6));
    assert_int_equal(submission.done_rows, 1);
    end_submission(&queue, &submission);
}

static void test_an_expired_lease_goes_out_again_and_its_result_is_dropped(void **state)
{
    struct ry_queue queue;
    struct ry_submission submission;

    (void)state;
    ry_queue_init(&queue, LEASE_SECONDS, 1);
    start_submission(&queue, &submission, 5, 10);
    struct task late = take(&queue, 1, 0);

    ry_queue_expire(&queue, LEASE_SECONDS - 1);
    assert_int_equal(queue.waiting_rows, 0);
    ry_queue_expire(&queue, LEASE_SECONDS + 1);
    struct task again = take(&queue, 1, LEASE_SECONDS + 1);

    assert_false(hand_in(&queue, late, 1e-6, LEASE_SECONDS + 2));
    assert_true(hand_in(&queue, again, 1e-6, LEASE_SECONDS + 2));
    assert_int_equal(submission.open_rows, 0);
    end_submission(&queue, &submission);
}

static void test_verifiers_that_die_together_condemn_no_row(void **state)
{
    struct ry_queue queue;
    struct ry_submission submission;

    (void)state;
    ry_queue_init(&queue, LEASE_SECONDS, 1);
    start_submission(&queue, &submission, 1, 10);
    for (uint32_t worker = 1; worker < 100; worker++) {
        ry_queue_lease(&queue, RY_LANE_QUICK, worker, 0, 1); /* Each asked before they all died. */
        ry_queue_lose_worker(&queue, worker, 1);
    }
    struct task task = take(&queue, 100, 2);

    assert_int_equal(task.count, 1);
    assert_false(task.is_abandoned);
    end_submission(&queue, &submission);
}

static void test_a_wrong_number_of_results_fails_the_submission(void **state)
{
    struct ry_queue queue;
    struct ry_submission submission;

    (void)state;
    ry_queue_init(&queue, LEASE_SECONDS, 1);
    start_submission(&queue, &submission, 100, 10);
    struct task task = take(&queue, 1, 0);

    task.count--;
    hand_in(&queue, task, 1e-6, 0);
    assert_int_equal(submission.code, RY_INTERNAL);
    assert_int_equal(take(&queue, 1, 0).count, 0);
    end_submission(&queue, &submission);
}

static void defer_all(struct ry_queue *queue, double now)
{
    struct task task = take(queue, 1, now);

    task.defers = true;
    assert_true(hand_in(queue, task, 1e-6, now));
}

static void test_a_costly_row_waits_in_its_lane_and_holds_up_no_quick_row(void **state)
{
    struct ry_queue queue;
    struct ry_submission code;
    struct ry_submission math;

    (void)state;
    ry_queue_init(&queue, LEASE_SECONDS, 1);
    start_submission(&queue, &code, 3, 10);
    defer_all(&queue, 0);
    assert_int_equal(take(&queue, 1, 0).count, 0);
    assert_int_equal(take_in(&queue, RY_LANE_JUDGE, 1, 0).count, 0);
    assert_int_equal(take_in(&queue, RY_LANE_CODE, 1, 0).count, 1);
    start_submission(&queue, &math, 1, 10);
    assert_ptr_equal(take(&queue, 1, 0).submission, &math);
    end_submission(&queue, &code);
    end_submission(&queue, &math);
    assert_int_equal(queue.waiting_rows, 0);
}

static void test_a_renewed_lease_lasts_and_waiting_behind_it_is_progress(void **state)
{
    struct ry_queue queue;
    struct ry_submission first;
    struct ry_submission second;
    Ry__Activity activity = RY__ACTIVITY__INIT;

    (void)state;
    ry_queue_init(&queue, LEASE_SECONDS, 1);
    start_submission(&queue, &first, 1, 10);
    start_submission(&queue, &second, 1, 10);
    defer_all(&queue, 0);
    defer_all(&queue, 0);
    struct task task = take_in(&queue, RY_LANE_CODE, 1, 0);

    activity.chunks = &task.id;
    activity.n_chunks = 1;
    activity.lanes = ry_lane_bit(RY_LANE_CODE);
    ry_queue_renew(&queue, 1, &activity, 100);
    ry_queue_expire(&queue, 101);
    assert_int_equal(queue.lost_leases, 0);
    assert_true(ry_queue_progress_at(&queue, &first) == 100);
    assert_true(ry_queue_progress_at(&queue, &second) == 100);
    assert_int_equal(ry_queue_served_lanes(&queue, 101), activity.lanes);
    assert_int_equal(ry_queue_served_lanes(&queue, 200), 0);
    ry_queue_renew(&queue, 2, &activity, 200);
    ry_queue_expire(&queue, 200);
    assert_int_equal(queue.lost_leases, 1);
    end_submission(&queue, &first);
    end_submission(&queue, &second);
}

static void test_a_costly_lane_cannot_pass_a_row_on(void **state)
{
    struct ry_queue queue;
    struct ry_submission submission;

    (void)state;
    ry_queue_init(&queue, LEASE_SECONDS, 1);
    start_submission(&queue, &submission, 1, 10);
    defer_all(&queue, 0);
    struct task task = take_in(&queue, RY_LANE_CODE, 1, 0);

    task.defers = true;
    hand_in(&queue, task, 1, 0);
    assert_int_equal(submission.code, RY_INTERNAL);
    end_submission(&queue, &submission);
}

/* Leaves a row of code with one try to go. */
static void bring_to_last_try(struct ry_queue *queue, struct ry_submission *code)
{
    ry_queue_init(queue, LEASE_SECONDS, 1);
    start_submission(queue, code, 1, 10);
    defer_all(queue, 0);
    for (uint32_t worker = 1; worker < RY_LOSSES_TO_ABANDON; worker++) {
        assert_int_equal(take_in(queue, RY_LANE_CODE, worker, worker).count, 1);
        ry_queue_lose_worker(queue, worker, worker);
    }
}

static void test_a_costly_row_is_not_abandoned_for_a_quick_one_that_kills(void **state)
{
    struct ry_queue queue;
    struct ry_submission code;
    struct ry_submission poison;

    (void)state;
    bring_to_last_try(&queue, &code);
    start_submission(&queue, &poison, 1, 10);
    assert_int_equal(take(&queue, 7, 7).count, 1);
    assert_int_equal(take_in(&queue, RY_LANE_CODE, 7, 7).count, 1);
    ry_queue_lose_worker(&queue, 7, 7);

    /* The next one freezes instead, and its two leases run out at different times. */
    assert_int_equal(take(&queue, 8, 8).count, 1);
    assert_false(take_in(&queue, RY_LANE_CODE, 8, 9).is_abandoned);
    ry_queue_expire(&queue, 8.5 + LEASE_SECONDS);
    ry_queue_expire(&queue, 9.5 + LEASE_SECONDS);
    struct task task = take_in(&queue, RY_LANE_CODE, 9, 30);

    assert_true(task.count == 1 && !task.is_abandoned);
    assert_int_equal(take(&queue, 9, 30).count, 0);
    assert_true(hand_in(&queue, task, 1, 31));
    assert_int_equal(take(&queue, 9, 31).count, 1);
    end_submission(&queue, &code);
    end_submission(&queue, &poison);
    assert_int_equal(queue.isolated_leases, 0);
}

static void test_a_costly_row_that_kills_is_abandoned_however_much_math_waits(void **state)
{
    struct ry_queue queue;
    struct ry_submission code;
    struct ry_submission math;

    (void)state;
    bring_to_last_try(&queue, &code);
    start_submission(&queue, &math, 5000, 10);
    struct task earlier = take(&queue, 7, 7);

    assert_int_equal(take_in(&queue, RY_LANE_CODE, 7, 7).count, 1);
    assert_true(hand_in(&queue, earlier, 0.001, 7));
    assert_int_equal(take(&queue, 7, 7).count, 0);
    assert_int_not_equal(take(&queue, 8, 7).count, 0);
    ry_queue_lose_worker(&queue, 7, 8);
    assert_true(take_in(&queue, RY_LANE_CODE, 8, 9).is_abandoned);
    end_submission(&queue, &code);
    end_submission(&queue, &math);
}

struct simulation {
    uint64_t seed;
    double now;
    struct ry_queue queue;
    struct ry_submission submissions[SUBMISSIONS];
    size_t rows[SUBMISSIONS];
    size_t poison; /* A row of the first submission, which kills whoever scores it. */
    uint32_t next_worker;
    struct worker {
        uint32_t id;
        struct task tasks[2];
        double frozen_until;
    } workers[WORKERS];
};

static void act(struct simulation *run, struct worker *worker)
{
    struct task *task = &worker->tasks[random_below(&run->seed, RY_COUNT(worker->tasks))];
    bool is_fatal = task->submission == run->submissions && !task->is_abandoned &&
                    run->poison - task->first < task->count;

    if (run->now < worker->frozen_until)
        return;
    if (is_fatal || random_below(&run->seed, 300) == 0) {
        ry_queue_lose_worker(&run->queue, worker->id, run->now);
        *worker = (struct worker){.id = ++run->next_worker};
    } else if (random_below(&run->seed, 300) == 0) {
        worker->frozen_until = run->now + (double)random_below(&run->seed, 2 * LEASE_SECONDS);
    } else {
        if (task->count && random_below(&run->seed, 4) == 0)
            task->rows_left = random_below(&run->seed, task->count);
        task->defers =
            task->submission == &run->submissions[MIXED_SUBMISSION] && task->lane == RY_LANE_QUICK;
        assert_true(task->lane == RY_LANE_QUICK || task->lane == lane_of_row(task->first));
        if (task->count)
            hand_in(&run->queue, *task, 0.0003, run->now);
        *task = take_in(&run->queue, (enum ry_lane)random_below(&run->seed, RY_LANE_COUNT),
                        worker->id, run->now);
    }
}

static void check_results(const struct simulation *run, size_t submission,
                          const struct ry_buffer *results)
{
    struct ry_buffer expected = {0};

    for (size_t row = 0; row < run->rows[submission]; row++)
        write_results(&expected,
                      (struct task){.first = row,
                                    .count = 1,
                                    .is_abandoned = submission == 0 && row == run->poison});
    assert_true(ry_str_equal(ry_buffer_text(results), ry_buffer_text(&expected)));
    ry_buffer_free(&expected);
}

static void simulate(uint64_t seed)
{
    struct simulation run = {.seed = seed << 32, .poison = seed};
    struct ry_buffer results[SUBMISSIONS] = {0};
    size_t open_rows = 1;

    ry_queue_init(&run.queue, LEASE_SECONDS, seed);
    for (size_t i = 0; i < WORKERS; i++)
        run.workers[i].id = ++run.next_worker;
    for (size_t i = 0; i < SUBMISSIONS; i++)
        start_submission(&run.queue, &run.submissions[i],
                         run.rows[i] = 1 + random_below(&run.seed, 400), 100);
    for (size_t step = 0; open_rows || step < 200; step++) {
        size_t submission = random_below(&run.seed, SUBMISSIONS);

        assert_true(step < 1000000);
        if (step < 200 && step % 20 == 0) {
            add_rows(&run.queue, &run.submissions[submission], run.rows[submission], 30, 100);
            run.rows[submission] += 30;
        }
        run.now += 0.01;
        act(&run, &run.workers[random_below(&run.seed, WORKERS)]);
        ry_queue_expire(&run.queue, run.now);
        ry_submission_collect(&run.submissions[submission], &results[submission]);
        open_rows = run.submissions[0].open_rows + run.submissions[1].open_rows +
                    run.submissions[2].open_rows;
    }
    for (size_t i = 0; i < SUBMISSIONS; i++) {
        ry_submission_collect(&run.submissions[i], &results[i]);
        check_results(&run, i, &results[i]);
        assert_int_equal(run.submissions[i].open_bytes, 0);
        ry_buffer_free(&results[i]);
    }
    assert_int_equal(run.queue.waiting_rows + run.queue.isolated_leases, 0);
}

static void test_every_row_once_in_order_and_only_the_poison_abandoned(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        simulate(seed);
}

static void start_job(struct ry_queue *queue, struct ry_submission *job, struct ry_blob *shared,
                      size_t count)
{
    struct ry_batch batch = {0};

    ry_queue_init(queue, LEASE_SECONDS, 1);
    ry_submission_init(job, &scoring, "", NULL, NULL);
    job->is_job = true;
    for (size_t i = 0; i < count; i++)
        ry_batch_add_split(&batch, RY_STR("{}"), shared, 100 + i);
    assert_true(ry_queue_add(queue, job, &batch, 0));
}

static void add_ticket(void *sum, uint64_t ticket, const struct ry_result *result)
{
    assert_int_equal(result->status, RY_PARTIAL);
    *(uint64_t *)sum += ticket;
}

/* Gives one result, and returns the sum of the tickets that the job then gets. */
static uint64_t answer_job(struct ry_queue *queue, struct task task, struct ry_str lanes)
{
    Ry__ChunkResult result = RY__CHUNK_RESULT__INIT;
    Ry__Result row = RY__RESULT__INIT;
    Ry__Result *rows[] = {&row};
    struct ry_error error;
    uint64_t sum = 0;

    row.status = RY_PARTIAL;
    result.id = task.id;
    result.results = rows;
    result.n_results = 1;
    result.seconds = 1e-6;
    result.lanes = (ProtobufCBinaryData){lanes.size, (uint8_t *)lanes.data};
    assert_non_null(ry_queue_complete(queue, &result, 0));
    assert_true(ry_result_list_drain(ry_submission_take_results(task.submission), add_ticket, &sum,
                                     &error));
    return sum;
}

static void test_a_jobs_costly_rows_go_alone_and_come_back_in_any_order(void **state)
{
    static const char lanes[] = {RY_LANE_CODE, RY_LANE_QUICK, RY_LANE_CODE, RY_LANE_CODE,
                                 RY_LANE_CODE};
    struct ry_blob *shared = ry_blob_new(RY_STR("{}"));
    struct ry_queue queue;
    struct ry_submission job;

    (void)state;
    start_job(&queue, &job, shared, sizeof lanes);
    assert_true(ry_queue_unattended_seconds(&queue, &job, 5) == 5);
    assert_int_equal(answer_job(&queue, take(&queue, 1, 0), (struct ry_str){lanes, sizeof lanes}),
                     101);
    struct task slow = take_in(&queue, RY_LANE_CODE, 1, 0);

    assert_true(ry_queue_unattended_seconds(&queue, &job, 5) == 0);
    for (uint64_t ticket = 102; ticket <= 104; ticket++)
        assert_int_equal(answer_job(&queue, take_in(&queue, RY_LANE_CODE, 1, 0), RY_STR("")),
                         ticket);
    assert_ptr_equal(job.first, job.last);
    assert_int_equal(shared->references, 2);
    assert_ptr_equal(ry_queue_shared(&queue, slow.id, 0), shared);
    assert_null(ry_queue_shared(&queue, slow.id, 1));
    assert_int_equal(answer_job(&queue, slow, RY_STR("")), 100);
    assert_null(ry_queue_shared(&queue, slow.id, 0));
    assert_int_equal(job.open_bytes, 0);
    end_submission(&queue, &job);
    ry_blob_release(shared);
}

static void test_lines_from_an_old_verifier_fail_a_job(void **state)
{
    struct ry_blob *shared = ry_blob_new(RY_STR("{}"));
    struct ry_queue queue;
    struct ry_submission job;

    (void)state;
    start_job(&queue, &job, shared, 2);
    assert_true(hand_in(&queue, take(&queue, 1, 0), 1e-6, 0));
    assert_int_equal(job.code, RY_FAILED_PRECONDITION);
    assert_int_equal(job.results.count, 0);
    end_submission(&queue, &job);
    assert_int_equal(shared->references, 1);
    ry_blob_release(shared);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_chunks_follow_cost_and_bytes),
        cmocka_unit_test(test_a_small_submission_waits_for_one_chunk_of_a_large_one),
        cmocka_unit_test(test_a_straggler_gets_one_copy_and_counts_once),
        cmocka_unit_test(test_an_expired_lease_goes_out_again_and_its_result_is_dropped),
        cmocka_unit_test(test_verifiers_that_die_together_condemn_no_row),
        cmocka_unit_test(test_a_wrong_number_of_results_fails_the_submission),
        cmocka_unit_test(test_a_costly_row_waits_in_its_lane_and_holds_up_no_quick_row),
        cmocka_unit_test(test_a_renewed_lease_lasts_and_waiting_behind_it_is_progress),
        cmocka_unit_test(test_a_costly_lane_cannot_pass_a_row_on),
        cmocka_unit_test(test_a_costly_row_is_not_abandoned_for_a_quick_one_that_kills),
        cmocka_unit_test(test_a_costly_row_that_kills_is_abandoned_however_much_math_waits),
        cmocka_unit_test(test_a_jobs_costly_rows_go_alone_and_come_back_in_any_order),
        cmocka_unit_test(test_lines_from_an_old_verifier_fail_a_job),
        cmocka_unit_test(test_every_row_once_in_order_and_only_the_poison_abandoned),
    };

    return cmocka_run_group_tests_name("queue", tests, NULL, NULL);
}
