#include "rollout-manager/selfplay/run/job_identity.h"

#include "common/base/random.h"
#include "rollout-manager/selfplay/run/models.h"

enum { IDENTITY_VERSION = 1, SEED_BITS = 53 /* As many as any JSON reader keeps. */ };

static const char *const SIDES[] = {"model", "rival"};

static enum ry_code take_fingerprints(struct ry_job_identity *identity, const char *side,
                                      const char *root, struct ry_error *error)
{
    const json_t *models = json_object_get(identity->settings.json, side);
    json_t *list = json_array();
    struct ry_fingerprint fingerprint;
    struct ry_path located;

    if (json_object_set_new(identity->fingerprints, side, list) != 0)
        return ry_refuse(error, RY_INTERNAL, "out of memory");
    for (size_t i = 0; i < json_array_size(models); i++) {
        if (!ry_model_locate(json_string_value(json_array_get(models, i)), root, &located, error))
            return RY_INVALID_ARGUMENT;
        if (!ry_model_fingerprint(located.text, &fingerprint, error))
            return RY_FAILED_PRECONDITION;
        if (json_array_append_new(list, json_string(fingerprint.text)) != 0)
            return ry_refuse(error, RY_INVALID_ARGUMENT, "`%s` names no model", side);
    }
    return RY_OK;
}

enum ry_code ry_job_identity_make(json_t *given, const char *root, struct ry_job_identity *identity,
                                  struct ry_error *error)
{
    *identity = (struct ry_job_identity){.fingerprints = json_object()};
    enum ry_code code =
        ry_selfplay_settings_read(given, &identity->settings, error) ? RY_OK : RY_INVALID_ARGUMENT;

    for (size_t i = 0; !code && i < RY_COUNT(SIDES); i++)
        code = take_fingerprints(identity, SIDES[i], root, error);
    return code;
}

bool ry_job_identity_settle_seed(struct ry_job_identity *identity,
                                 const struct ry_job_identity *earlier, struct ry_error *error)
{
    struct ry_selfplay_settings *settings = &identity->settings;

    if (json_object_get(settings->json, "seed"))
        return true;
    settings->rules.seed = earlier ? earlier->settings.rules.seed : ry_random() >> (64 - SEED_BITS);
    return json_object_set_new(settings->json, "seed",
                               json_integer((json_int_t)settings->rules.seed)) == 0 ||
           ry_fail(error, "out of memory");
}

static bool check_side(const struct ry_job_identity *old, const struct ry_job_identity *new,
                       const char *side, struct ry_error *error)
{
    const json_t *before = json_object_get(old->fingerprints, side);
    const json_t *now = json_object_get(new->fingerprints, side);

    if (json_array_size(before) != json_array_size(now))
        return ry_fail(error, "`%s` named %zu networks, and now names %zu", side,
                       json_array_size(before), json_array_size(now));
    for (size_t i = 0; i < json_array_size(now); i++) {
        const json_t *old_name = json_array_get(json_object_get(old->settings.json, side), i);
        const json_t *name = json_array_get(json_object_get(new->settings.json, side), i);

        if (json_equal(json_array_get(before, i), json_array_get(now, i)))
            continue;
        if (json_equal(old_name, name))
            return ry_fail(error, "`%s` %s has changed since the job began", side,
                           ry_show_setting(name).text);
        return ry_fail(error,
                       "`%s` has changed since the job began: %s is not the network that was at %s",
                       side, ry_show_setting(name).text, ry_show_setting(old_name).text);
    }
    return true;
}

static bool check_target(const struct ry_selfplay_settings *old,
                         const struct ry_selfplay_settings *new, struct ry_error *error)
{
    if (!old->chunks != !new->chunks)
        return ry_fail(error, "the job was given `%s`, and is now given `%s`",
                       old->chunks ? "chunks" : "games", new->chunks ? "chunks" : "games");
    if (new->chunks < old->chunks)
        return ry_fail(error, "`chunks` was %zu, and may grow but not fall to %zu", old->chunks,
                       new->chunks);
    return !new->chunks || old->slots == new->slots ||
           ry_fail(error, "`parallel_games` was %zu, and is now %zu; `chunks` are divided by it",
                   old->slots, new->slots);
}

bool ry_job_identity_agree(const struct ry_job_identity *old, const struct ry_job_identity *new,
                           struct ry_error *error)
{
    if (!old->settings.rivals != !new->settings.rivals)
        return ry_fail(error, "the job there is %s",
                       old->settings.rivals ? "a match" : "self-play");
    return ry_setting_table_agree(&ry_selfplay_setting_table, old->settings.json,
                                  new->settings.json, error) &&
           check_side(old, new, SIDES[0], error) && check_side(old, new, SIDES[1], error) &&
           check_target(&old->settings, &new->settings, error);
}

json_t *ry_job_identity_to_json(const struct ry_job_identity *identity)
{
    return json_pack("{si so so}", "version", IDENTITY_VERSION, "settings",
                     json_deep_copy(identity->settings.json), "fingerprints",
                     json_deep_copy(identity->fingerprints));
}

bool ry_job_identity_from_json(json_t *stored, struct ry_job_identity *identity,
                               struct ry_error *error)
{
    *identity = (struct ry_job_identity){
        .fingerprints = json_deep_copy(json_object_get(stored, "fingerprints"))};
    return (json_integer_value(json_object_get(stored, "version")) == IDENTITY_VERSION &&
            json_is_object(identity->fingerprints) &&
            ry_selfplay_settings_read(json_object_get(stored, "settings"), &identity->settings,
                                      error)) ||
           ry_fail(error, "the job's settings are damaged, or from a newer Rollyard");
}

void ry_job_identity_free(struct ry_job_identity *identity)
{
    ry_selfplay_settings_free(&identity->settings);
    json_decref(identity->fingerprints);
    identity->fingerprints = NULL;
}
