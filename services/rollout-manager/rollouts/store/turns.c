#include "rollout-manager/rollouts/store/turns.h"

#include "rollout-manager/rollouts/store/tables.h"

#define TURN_COLUMNS                                                                               \
    "episode, parent, base, shared_tokens, shared_bytes, tokens, bytes, reply_tokens, last_id,"    \
    " message_count, request_hash, reply_hash, reasoning_hash, is_delivered, is_cut,"              \
    " had_stop_texts, has_thinking, oldest_version, newest_version, engine,"                       \
    " messages_base, messages_shared, messages_size, call_hash, opening_hash"

void ry_journal_put_episode(struct ry_journal *journal, const struct ry_stored_episode *episode,
                            struct ry_str ending)
{
    ry_database_run(ry_journal_writer(journal),
                    "REPLACE INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "iiiidids",
                    (int64_t)episode->group, (int64_t)episode->sample, (int64_t)episode->number,
                    (int64_t)episode->attempt, episode->ttl, (int64_t)episode->limit,
                    episode->heard_at, ending);
}

void ry_journal_count_lost_attempt(struct ry_journal *journal)
{
    ry_journal_writer(journal);
    journal->counts.lost_attempts++;
}

void ry_journal_put_silence(struct ry_journal *journal, const struct ry_stored_episode *episode)
{
    ry_database_run(ry_journal_writer(journal),
                    "UPDATE episodes SET heard_at = ? WHERE group_number = ? AND sample = ?", "dii",
                    episode->heard_at, (int64_t)episode->group, (int64_t)episode->sample);
}

void ry_journal_forget_episode(struct ry_journal *journal, const struct ry_stored_episode *episode)
{
    ry_database_run(ry_journal_writer(journal),
                    "DELETE FROM episodes WHERE group_number = ? AND sample = ?", "ii",
                    (int64_t)episode->group, (int64_t)episode->sample);
}

void ry_journal_put_turn(struct ry_journal *journal, uint64_t episode, struct ry_turn *turn,
                         struct ry_turn_origin origin, const struct ry_str texts[RY_TURN_TEXTS])
{
    struct ry_database *database = ry_journal_writer(journal);

    ry_database_run(
        database,
        "INSERT INTO turns (" TURN_COLUMNS ", ids, reply, record, messages, tools)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,"
        " ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "iiiiiiiiiiiiiiiiiiiiiiiiisssss", (int64_t)episode, (int64_t)turn->parent,
        (int64_t)turn->base, (int64_t)turn->shared.tokens, (int64_t)turn->shared.bytes,
        (int64_t)turn->whole.tokens, (int64_t)turn->whole.bytes, (int64_t)turn->reply_tokens,
        turn->last_id, (int64_t)turn->message_count, (int64_t)turn->request_hash,
        (int64_t)turn->reply_hash, (int64_t)turn->reasoning_hash, (int64_t)turn->delivery,
        (int64_t)turn->is_cut, (int64_t)turn->had_stop_texts, (int64_t)turn->has_thinking,
        origin.versions.oldest, origin.versions.newest, origin.engine, (int64_t)turn->messages.base,
        (int64_t)turn->messages.shared, (int64_t)turn->messages.size, (int64_t)turn->call_hash,
        (int64_t)turn->opening_hash, texts[RY_TURN_IDS], texts[RY_TURN_REPLY],
        texts[RY_TURN_RECORD], texts[RY_TURN_MESSAGES], texts[RY_TURN_TOOLS]);
    turn->row = sqlite3_last_insert_rowid(database->connection);
    journal->counts.newest_version =
        ry_max(journal->counts.newest_version, (uint64_t)origin.versions.newest);
}

void ry_journal_deliver_turn(struct ry_journal *journal, const struct ry_turn *turn)
{
    ry_database_run(ry_journal_writer(journal), "UPDATE turns SET is_delivered = 1 WHERE row = ?",
                    "i", turn->row);
}

void ry_journal_forget_turns(struct ry_journal *journal, const struct ry_turn_tree *tree)
{
    for (int32_t i = 0; i < ry_turn_count(tree); i++)
        ry_database_run(ry_journal_writer(journal), "DELETE FROM turns WHERE row = ?", "i",
                        ry_turn_at(tree, i)->row);
}

static void fail_for_damage(struct ry_journal *journal)
{
    struct ry_error error;

    ry_fail(&error, "%s is damaged: an episode has lost a turn", journal->paths.file);
    ry_database_fail(ry_journal_writer(journal), RY_INTERNAL, &error);
}

/* The caller resets `row`, from which the text borrows. NULL data after a failure. */
static struct ry_str select_text(struct ry_journal *journal, const struct ry_turn *turn,
                                 enum ry_turn_text text, sqlite3_stmt **row)
{
    static const char *const queries[RY_TURN_TEXTS] = {
        [RY_TURN_IDS] = "SELECT ids FROM turns WHERE row = ?",
        [RY_TURN_REPLY] = "SELECT reply FROM turns WHERE row = ?",
        [RY_TURN_RECORD] = "SELECT record FROM turns WHERE row = ?",
        [RY_TURN_MESSAGES] = "SELECT messages FROM turns WHERE row = ?",
        [RY_TURN_TOOLS] = "SELECT tools FROM turns WHERE row = ?"};

    if (!(*row = ry_database_run(&journal->database, queries[text], "i", turn->row)))
        return (struct ry_str){0};
    /* As a blob it is not copied to be terminated. */
    const char *bytes = sqlite3_column_blob(*row, 0);

    return bytes ? (struct ry_str){bytes, (size_t)sqlite3_column_bytes(*row, 0)} : RY_STR("");
}

void ry_journal_read_turn(struct ry_journal *journal, const struct ry_turn *turn,
                          enum ry_turn_text text, struct ry_buffer *out)
{
    sqlite3_stmt *row;

    ry_buffer_append(out, select_text(journal, turn, text, &row));
    if (!row)
        fail_for_damage(journal);
    out->failed |= !row;
    sqlite3_reset(row);
}

static struct ry_text_place place_of(const struct ry_turn *turn, enum ry_turn_text text)
{
    return text == RY_TURN_MESSAGES
               ? turn->messages
               : (struct ry_text_place){turn->base, turn->shared.bytes, turn->whole.bytes};
}

void ry_journal_read_path(struct ry_journal *journal, const struct ry_turn_tree *tree,
                          int32_t index, enum ry_turn_text text, size_t extra,
                          struct ry_buffer *out)
{
    size_t size = index == RY_NO_TURN ? 0 : place_of(ry_turn_at(tree, index), text).size;
    char *path = ry_buffer_reserve(out, size + extra);

    for (size_t wanted = size; path && wanted && index >= 0;) {
        const struct ry_turn *turn = ry_turn_at(tree, index);
        struct ry_text_place place = place_of(turn, text);
        sqlite3_stmt *row;

        index = place.base;
        if (wanted <= place.shared)
            continue;
        struct ry_str own = select_text(journal, turn, text, &row);

        if (own.data && own.size >= wanted - place.shared) {
            memcpy(path + place.shared, own.data, wanted - place.shared);
        } else {
            fail_for_damage(journal);
            out->failed = true;
        }
        sqlite3_reset(row);
        wanted = place.shared;
    }
    out->size = out->failed ? 0 : size;
}

static size_t size_at(sqlite3_stmt *row, int column)
{
    return (size_t)sqlite3_column_int64(row, column);
}

static struct ry_turn column_turn(sqlite3_stmt *row)
{
    return (struct ry_turn){
        .parent = sqlite3_column_int(row, 1),
        .base = sqlite3_column_int(row, 2),
        .shared = {size_at(row, 3), size_at(row, 4)},
        .whole = {size_at(row, 5), size_at(row, 6)},
        .reply_tokens = size_at(row, 7),
        .last_id = sqlite3_column_int64(row, 8),
        .message_count = size_at(row, 9),
        .request_hash = size_at(row, 10),
        .reply_hash = size_at(row, 11),
        .reasoning_hash = size_at(row, 12),
        .delivery = size_at(row, 13) ? RY_PERHAPS_DELIVERED : RY_UNDELIVERED,
        .is_cut = size_at(row, 14),
        .had_stop_texts = size_at(row, 15),
        .has_thinking = size_at(row, 16),
        .messages = {sqlite3_column_int(row, 20), size_at(row, 21), size_at(row, 22)},
        .call_hash = size_at(row, 23),
        .opening_hash = size_at(row, 24),
        .row = sqlite3_column_int64(row, 25)};
}

void ry_journal_visit_episodes(struct ry_journal *journal, struct ry_episode_visitor visitor)
{
    struct ry_database *database = ry_journal_writer(journal);

    for (sqlite3_stmt *row = ry_database_run(database, "SELECT * FROM episodes", ""); row;
         row = ry_database_next(database, row))
        visitor.episode(visitor.owner,
                        &(struct ry_stored_episode){
                            size_at(row, 0), size_at(row, 1), size_at(row, 2), size_at(row, 3),
                            sqlite3_column_double(row, 4), size_at(row, 5) % RY_EPISODE_LIMITS,
                            sqlite3_column_double(row, 6)},
                        ry_column_text(row, 7));
    for (sqlite3_stmt *row =
             ry_database_run(database, "SELECT " TURN_COLUMNS ", row FROM turns ORDER BY row", "");
         row; row = ry_database_next(database, row)) {
        struct ry_turn turn = column_turn(row);

        visitor.turn(
            visitor.owner, size_at(row, 0), &turn,
            (struct ry_turn_origin){{sqlite3_column_int64(row, 17), sqlite3_column_int64(row, 18)},
                                    sqlite3_column_int64(row, 19)});
    }
}

#define FORGET_THEIR_TURNS "DELETE FROM turns WHERE episode NOT IN (SELECT number FROM episodes)"

void ry_journal_forget_unfinished_episodes(struct ry_journal *journal)
{
    ry_database_script(ry_journal_writer(journal),
                       "DELETE FROM episodes WHERE ending = '';" FORGET_THEIR_TURNS);
}

void ry_journal_forget_episodes_after(struct ry_journal *journal, int64_t version)
{
    struct ry_database *database = ry_journal_writer(journal);

    ry_database_run(database,
                    "DELETE FROM episodes WHERE number IN"
                    " (SELECT episode FROM turns WHERE newest_version > ?)",
                    "i", version);
    ry_database_script(database, FORGET_THEIR_TURNS);
}
