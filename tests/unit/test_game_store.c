/* A self-play job on disk, with random games of Connect Four. */
#include "common/os/files.h"
#include "common/os/output.h"
#include "rollout-manager/rollouts/store/journal.h"
#include "rollout-manager/selfplay/store/game_index.h"
#include "rollout-manager/selfplay/store/pgn.h"
#include "rollout-manager/selfplay/store/record.h"
#include "rollout-manager/selfplay/store/replay.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { CELLS = 42, COLUMNS = 7 };

struct game {
    struct ry_played played;
    struct ry_ply plies[CELLS];
    struct ry_move_share shares[CELLS][COLUMNS];
    struct ry_position positions[CELLS + 1];
};

static char directory[32];
static struct ry_game_store *store;
static struct ry_package_plan plan = {.phases = 1, .has_samples = true, .player = "player"};
static struct ry_error error;

/* Every third ply is no sample, and game 1 has none at all. */
static void play(struct game *game, uint64_t number)
{
    uint64_t seed = number * 1000;
    ry_move moves[RY_MOST_MOVES];
    struct ry_ending ending;
    size_t ply = 0;

    plan.game->start(&game->positions[0]);
    for (unsigned count; (count = plan.game->moves(&game->positions[ply], moves, &ending)); ply++) {
        for (unsigned i = 0; i < count; i++)
            game->shares[ply][i] = (struct ry_move_share){moves[i], 1 / (float)count};
        game->plies[ply] = (struct ry_ply){moves[random_below(&seed, count)], 0.5F,
                                           ply % 3 && number != 1 ? count : 0, game->shares[ply]};
        plan.game->play(&game->positions[ply], game->plies[ply].move, &game->positions[ply + 1]);
    }
    game->played = (struct ry_played){number, ply, game->plies,
                                      .result = ply % 2 ? -ending.value : ending.value,
                                      .reason = ending.reason};
}

static void add(uint64_t first, uint64_t end, unsigned shards)
{
    struct game game;

    for (uint64_t number = first; number < end; number++) {
        play(&game, number);
        ry_game_store_add(store, (unsigned)(number % shards), &game.played);
    }
}

static void reopen(void)
{
    ry_game_store_close(store);
    assert_int_equal(ry_game_store_open(".", true, &store, &error), RY_OK);
}

static int set_up(void **state)
{
    (void)state;
    snprintf(directory, sizeof directory, "/tmp/game-store-XXXXXX");
    plan.game = ry_game_find("connect4", &error);
    return !mkdtemp(directory) || chdir(directory) || ry_game_store_open(".", true, &store, &error);
}

static int tear_down(void **state)
{
    (void)state;
    ry_game_store_close(store);
    return !ry_remove_tree(directory, &error);
}

static void assert_refused(bool is_done, const char *cause)
{
    if (is_done || !strstr(error.message, cause))
        fail_msg("\"%s\" lacks \"%s\"", is_done ? "" : error.message, cause);
}

static off_t size_of(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 ? file.st_size : -1;
}

static struct ry_str read_file(const char *path)
{
    static char bytes[4096];
    FILE *file = fopen(path, "rb");

    assert_non_null(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);

    fclose(file);
    return (struct ry_str){bytes, size};
}

static void read_chunk(const char *path, void *rows, uLongf size)
{
    struct ry_str packed = read_file(path);

    assert_int_equal(uncompress(rows, &size, (const Bytef *)packed.data, packed.size), Z_OK);
}

/* Returns the earlier limit. */
static rlim_t set_limit(int resource, rlim_t most)
{
    struct rlimit limit;

    assert_int_equal(getrlimit(resource, &limit), 0);
    assert_int_equal(setrlimit(resource, &(struct rlimit){most, limit.rlim_max}), 0);
    return limit.rlim_cur;
}

static void test_only_what_is_committed_is_kept_and_only_once(void **state)
{
    struct ry_buffer note = {0};
    struct game game;
    int result;

    (void)state;
    add(0, 100, 3);
    add(50, 150, 4);
    ry_game_store_write_note(store, "key", RY_STR("a\0\xff"));
    assert_false(ry_game_store_has(store, 0, NULL));
    assert_true(ry_game_store_commit(store, &error));
    add(140, 150, 5);
    assert_true(ry_game_store_commit(store, &error));
    struct ry_game_counts counts = ry_game_store_counts(store);

    add(150, 160, 3);
    ry_game_store_write_note(store, "key", RY_STR("b"));
    reopen();
    struct ry_game_counts again = ry_game_store_counts(store);

    assert_int_equal(counts.games, 150);
    assert_memory_equal(&counts, &again, sizeof counts);
    for (uint64_t number = 0; number < 150; number++) {
        play(&game, number);
        assert_true(ry_game_store_has(store, number, &result));
        assert_int_equal(result, game.played.result);
    }
    for (unsigned shard = 0; shard < 4; shard++)
        counts.samples -= ry_game_store_shard_samples(store, shard);
    assert_int_equal(counts.samples, 0);
    assert_false(ry_game_store_has(store, 150, NULL));
    assert_false(ry_game_store_read_note(store, "other", &note));
    assert_true(ry_game_store_read_note(store, "key", &note));
    assert_text(ry_buffer_text(&note), "a\0\xff");
    ry_buffer_free(&note);
}

static void test_opening_clears_what_a_kill_left(void **state)
{
    (void)state;
    add(0, 3, 1);
    assert_true(ry_game_store_commit(store, &error));
    off_t size = size_of("shards/000000.games");

    assert_true(ry_write_behind("shards/000000.games", size, RY_STR("torn"), &error));
    assert_true(ry_output_save("shards/000009.games", RY_STR("torn"), &error));
    assert_true(ry_make_directories("export.tmp/data.zarr/x", &error));
    reopen();
    assert_int_equal(size_of("shards/000000.games"), size);
    assert_int_equal(size_of("shards/000009.games"), -1);
    assert_int_equal(size_of("export.tmp"), -1);
}

static void test_playing_does_not_wait_for_the_disk(void **state)
{
    (void)state;
    pthread_mutex_lock(&store->disk_lock);
    add(0, 2, 1);
    ry_game_store_write_note(store, "key", RY_STR(""));
    assert_false(ry_game_store_has(store, 0, NULL));
    assert_int_equal(ry_game_store_counts(store).games + ry_game_store_shard_samples(store, 0), 0);
    pthread_mutex_unlock(&store->disk_lock);
}

static void *add_many(void *unused)
{
    add(0, 600, 300);
    return unused;
}

static void test_many_boards_need_few_open_files(void **state)
{
    rlim_t before = set_limit(RLIMIT_NOFILE, 32);
    pthread_t threads[2];

    (void)state;
    for (size_t i = 0; i < RY_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, add_many, NULL), 0);
    for (size_t i = 0; i < RY_COUNT(threads); i++) {
        assert_true(ry_game_store_commit(store, &error));
        pthread_join(threads[i], NULL);
    }
    assert_true(ry_game_store_commit(store, &error) && ry_game_store_export(store, &plan, &error));
    assert_int_equal(ry_game_store_counts(store).games, 600);
    set_limit(RLIMIT_NOFILE, before);
}

static void test_a_failed_commit_is_tried_again(void **state)
{
    static const struct {
        unsigned shards;
        const char *cause;
    } cases[] = {{1, "000000.games: File too large"}, {20, "job.sqlite"}};

    (void)state;
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < RY_COUNT(cases); i++) {
        add(20 * i, 20 * i + 20, cases[i].shards);
        rlim_t before = set_limit(RLIMIT_FSIZE, (rlim_t)size_of("shards/000000.games") + 3000);
        bool is_committed = ry_game_store_commit(store, &error);

        set_limit(RLIMIT_FSIZE, before);
        assert_refused(is_committed, cases[i].cause);
        assert_int_equal(ry_game_store_counts(store).games, 20 * i);
        assert_true(ry_game_store_commit(store, &error));
    }
    reopen();
    assert_int_equal(ry_game_store_counts(store).games, 40);
    assert_true(ry_game_store_export(store, &plan, &error));
}

static void check_loss(const char *cause, uint64_t lost)
{
    uint64_t forgotten;

    assert_refused(ry_game_store_export(store, &plan, &error), cause);
    assert_true(size_of("data.zarr/x/0.0.0.0") > 0 && size_of("export.tmp") < 0);
    assert_true(ry_game_store_repair(store, &forgotten, &error));
    assert_int_equal(forgotten, lost);
    assert_int_equal(ry_game_store_counts(store).games, 12 - lost);
    add(0, 12, 3);
    assert_true(ry_game_store_commit(store, &error) && ry_game_store_export(store, &plan, &error));
}

static void test_a_lost_game_is_refused_until_it_is_played_again(void **state)
{
    (void)state;
    add(0, 12, 3);
    assert_true(ry_game_store_commit(store, &error) && ry_game_store_export(store, &plan, &error));
    assert_int_equal(unlink("shards/000002.games"), 0);
    check_loss("shards/000002.games is missing", 4);
    assert_int_equal(truncate("shards/000001.games", size_of("shards/000001.games") - 1), 0);
    check_loss("shards/000001.games is damaged", 1);
    assert_true(ry_write_behind("shards/000000.games", 30, RY_STR("other"), &error));
    check_loss("shards/000000.games is damaged at byte 0", 1);
}

static void test_samples_keep_their_real_plies(void **state)
{
    static atomic_bool is_cancelled = true;
    int32_t starts[RY_ZARR_ROWS];
    int16_t values[RY_ZARR_ROWS];
    int16_t to_end[RY_ZARR_ROWS];
    struct game game;
    size_t row = 0;

    (void)state;
    assert_true(ry_game_store_export(store, &plan, &error));
    assert_int_not_equal(ry_str_find(read_file("data.zarr/y_policy/.zarray"), 0, "e\": [0, 7]"),
                         RY_NOT_FOUND);
    add(2, 4, 1);
    assert_true(ry_game_store_commit(store, &error));
    add(0, 2, 2);
    assert_true(ry_game_store_commit(store, &error) && ry_game_store_export(store, &plan, &error));
    read_chunk("data.zarr/start_indices/0", starts, sizeof starts);
    read_chunk("data.zarr/y_value/0", values, sizeof values);
    read_chunk("data.zarr/plys_to_end/0", to_end, sizeof to_end);
    for (uint64_t number = 0; number < 4; number++) {
        play(&game, number);
        assert_int_equal(starts[number], row);
        for (size_t ply = 0; ply < game.played.ply_count; ply++) {
            if (!game.plies[ply].policy_size)
                continue;
            assert_int_equal(to_end[row], game.played.ply_count - ply);
            assert_int_equal(values[row], to_end[row] % 2 ? 1 : -1); /* The last mover won. */
            row++;
        }
    }
    assert_int_equal(ry_game_store_counts(store).samples, row);
    plan.is_cancelled = &is_cancelled;
    bool is_exported = ry_game_store_export(store, &plan, &error);

    plan.is_cancelled = NULL;
    assert_refused(is_exported, "stopped");
}

static void test_games_against_the_rules_are_refused(void **state)
{
    struct game game;

    (void)state;
    play(&game, 0);
    game.played.result = -game.played.result;
    assert_refused(ry_replay(plan.game, &game.played, game.positions, &error), "its result");
    play(&game, 0);
    game.played.ply_count--;
    assert_refused(ry_replay(plan.game, &game.played, game.positions, &error), "its result");
    game.played.reason = RY_END_RESIGNATION;
    assert_true(ry_replay(plan.game, &game.played, game.positions, &error));
    game.shares[2][0].move = game.shares[2][1].move;
    assert_refused(ry_replay(plan.game, &game.played, game.positions, &error), "ply 2");
    game.plies[0].move = COLUMNS;
    ry_game_store_add(store, 5, &game.played);
    assert_true(ry_game_store_commit(store, &error));
    assert_refused(ry_game_store_export(store, &plan, &error),
                   "game 0 of ./shards/000005.games: ply 0 has a move that is not legal");
}

static void test_a_record_is_read_only_if_whole(void **state)
{
    struct ry_buffer bytes = {0};
    struct ry_game_record record = {0};
    struct game game;

    (void)state;
    play(&game, 7);
    ry_game_record_write(&bytes, &game.played);
    ry_buffer_append_char(&bytes, 0);
    for (size_t size = 0; size <= bytes.size; size++)
        assert_int_equal(ry_game_record_read(&record, (struct ry_str){bytes.data, size}, &error),
                         size == bytes.size - 1);
    bytes.data[0] = 2;
    assert_refused(ry_game_record_read(&record, ry_buffer_text(&bytes), &error), "newer Rollyard");
    bytes.size = 0;
    game.shares[1][0].share = 0.5F;
    ry_game_record_write(&bytes, &game.played);
    assert_refused(ry_game_record_read(&record, ry_buffer_text(&bytes), &error),
                   "not a distribution");
    ry_buffer_free(&bytes);
    ry_game_record_free(&record);
}

static void test_names_stay_inside_their_tags(void **state)
{
    struct ry_game rules = *plan.game;
    struct ry_package_plan arena = {&rules, .player = "a\"]\n\\", .rival = "é\xff"};
    struct ry_buffer text = {0};
    struct game game;

    (void)state;
    rules.write_san = rules.write_move;
    rules.pgn_variant = "Four";
    play(&game, 3);
    game.played = (struct ry_played){3, 3, (struct ry_ply[]){{.move = 0}, {.move = 6}, {.move = 2}},
                                     .reason = RY_END_PLY_LIMIT};
    ry_pgn_write(&text, &arena, &game.played, game.positions);
    assert_text(ry_buffer_text(&text),
                "[Event \"Rollyard arena\"]\n[Site \"?\"]\n[Date \"????.??.??\"]\n[Round \"4\"]\n"
                "[White \"é?\"]\n[Black \"a\\\"]?\\\\\"]\n[Result \"1/2-1/2\"]\n"
                "[EndReason \"ply_limit\"]\n[PlyCount \"3\"]\n[Termination \"adjudication\"]\n"
                "[Variant \"Four\"]\n\n1. 1 7 2. 3 1/2-1/2\n\n");
    ry_buffer_free(&text);
}

static void test_other_jobs_are_left_alone(void **state)
{
    struct ry_game_store *other;
    struct ry_journal *journal;

    (void)state;
    assert_refused(!ry_game_store_open(".", true, &other, &error), "another process is using");
    assert_true(ry_make_directories("other/shards", &error));
    assert_int_equal(ry_game_store_open("other", false, &other, &error), RY_ABSENT);
    assert_refused(!ry_game_store_open("other", true, &other, &error), "belongs to no job");
    assert_refused(!ry_journal_open("other", RY_JOURNAL_TO_WRITE, &journal, &error),
                   "but the job has shards");
    assert_int_equal(rmdir("other/shards"), 0);
    assert_int_equal(ry_journal_open("other", RY_JOURNAL_TO_WRITE, &journal, &error), RY_OK);
    ry_journal_close(journal);
    assert_refused(!ry_game_store_open("other", true, &other, &error), "is a generation job");
    ry_database_script(&store->database, "INSERT INTO games (number, shard) VALUES (3, 4096)");
    ry_game_store_close(store);
    assert_refused(!ry_game_store_open(".", true, &store, &error), "is damaged at game 3");
    assert_refused(!ry_journal_open(".", RY_JOURNAL_TO_WRITE, &journal, &error),
                   "is a self-play job");
    assert_int_equal(unlink("job.sqlite"), 0);
    reopen();
    ry_database_script(&store->database, "PRAGMA user_version = 2");
    ry_game_store_close(store);
    assert_refused(!ry_game_store_open(".", true, &store, &error), "2, from a newer Rollyard");
}

#define IN_A_STORE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_STORE(test_only_what_is_committed_is_kept_and_only_once),
        IN_A_STORE(test_opening_clears_what_a_kill_left),
        IN_A_STORE(test_playing_does_not_wait_for_the_disk),
        IN_A_STORE(test_many_boards_need_few_open_files),
        IN_A_STORE(test_a_failed_commit_is_tried_again),
        IN_A_STORE(test_a_lost_game_is_refused_until_it_is_played_again),
        IN_A_STORE(test_samples_keep_their_real_plies),
        IN_A_STORE(test_games_against_the_rules_are_refused),
        IN_A_STORE(test_a_record_is_read_only_if_whole),
        IN_A_STORE(test_names_stay_inside_their_tags),
        IN_A_STORE(test_other_jobs_are_left_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
