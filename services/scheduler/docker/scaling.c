#include "scheduler/docker/scaling.h"

#include <math.h>

enum { MOST_REGRETS = 4 };

/* A burst that is gone by then would be gone before a new verifier was up. */
static const double SHORTEST_BUSY = 2;

/* Compose takes several steps to scale or recreate, and what lies between is not to be mended. */
static const double TIME_TO_SETTLE = 3;

static const double TIME_TO_JOIN = 60;
static const double TIME_TO_EXIT = 10;
static const double LONGEST_BLINDNESS = 10;
static const double FIRST_BACK_OFF = 10;
static const double LONGEST_BACK_OFF = 600;

struct tally {
    size_t alive; /* Up, or may come up. */
    size_t up;
    size_t on_trial;
};

static void back_off(struct ry_scaler *scaler, double now)
{
    /* Those that were started together fail as one. */
    if (now < scaler->retry_at)
        return;
    scaler->retry_at = now + fmin(LONGEST_BACK_OFF, FIRST_BACK_OFF * exp2(scaler->failures));
    scaler->failures++;
}

static struct ry_watched_verifier *find(struct ry_scaler *scaler, const char *id)
{
    for (size_t i = 0; i < scaler->watched_count; i++)
        if (strcmp(scaler->watched[i].last.id, id) == 0)
            return &scaler->watched[i];
    return NULL;
}

static void forget_the_gone(struct ry_scaler *scaler, struct ry_scaling_view view, double now)
{
    size_t kept = 0;

    for (size_t i = 0; i < scaler->watched_count; i++) {
        size_t k = 0;

        while (k < view.count && strcmp(view.verifiers[k].id, scaler->watched[i].last.id) != 0)
            k++;
        if (k < view.count)
            scaler->watched[kept++] = scaler->watched[i];
        else
            scaler->changed_at = now;
    }
    scaler->watched_count = kept;
}

static void watch(struct ry_scaler *scaler, const struct ry_scaled_verifier *verifier, double now)
{
    struct ry_watched_verifier *watched = find(scaler, verifier->id);

    if (!watched) {
        watched = &scaler->watched[scaler->watched_count++];
        *watched = (struct ry_watched_verifier){
            *verifier, now, .is_on_trial = verifier->is_replica && scaler->has_looked};
        scaler->changed_at = now;
    }
    if (watched->last.phase != verifier->phase) {
        scaler->changed_at = now;
        if (!watched->is_told_to_drain)
            watched->since = now;
    }
    watched->last = *verifier;
    if (watched->is_on_trial && verifier->phase == RY_PHASE_UP) {
        watched->is_on_trial = false;
        scaler->failures = 0;
    }
}

static struct tally take_tally(const struct ry_scaler *scaler)
{
    struct tally tally = {0};

    for (size_t i = 0; i < scaler->watched_count; i++) {
        const struct ry_watched_verifier *watched = &scaler->watched[i];
        enum ry_verifier_phase phase = watched->last.phase;

        if (watched->is_told_to_drain)
            continue;
        tally.alive += phase != RY_PHASE_DRAINING && phase != RY_PHASE_STOPPED;
        tally.up += phase == RY_PHASE_UP;
        tally.on_trial += watched->is_on_trial && phase != RY_PHASE_PAUSED;
    }
    return tally;
}

/* Why this replica is to be removed now, or NULL. */
static const char *fault_of(const struct ry_scaler *scaler,
                            const struct ry_watched_verifier *watched, double now)
{
    enum ry_verifier_phase phase = watched->last.phase;
    double age = now - watched->since;

    if (phase == RY_PHASE_STOPPED && watched->is_told_to_drain)
        return "it has drained";
    if (phase == RY_PHASE_STOPPED)
        return age >= TIME_TO_SETTLE ? "it has stopped" : NULL;
    if (phase == RY_PHASE_DRAINING || watched->is_told_to_drain)
        return age >= scaler->drain_timeout + TIME_TO_EXIT ? "its drain timed out" : NULL;
    return phase == RY_PHASE_JOINING && age >= TIME_TO_JOIN ? "it is not in the cluster" : NULL;
}

static struct ry_scaling_step clear_away(struct ry_scaler *scaler, struct ry_scaling_view view,
                                         double now)
{
    for (size_t i = 0; i < view.count; i++) {
        struct ry_watched_verifier *watched = find(scaler, view.verifiers[i].id);
        const char *fault = watched->last.is_replica ? fault_of(scaler, watched, now) : NULL;

        if (!fault)
            continue;
        if (watched->is_on_trial)
            back_off(scaler, now);
        watched->is_on_trial = false;
        return (struct ry_scaling_step){RY_SCALE_REMOVE, .id = view.verifiers[i].id, .why = fault};
    }
    return (struct ry_scaling_step){.move = RY_SCALE_WAIT};
}

static struct ry_scaling_step grow(const struct ry_scaler *scaler, struct tally tally,
                                   double backlog, double now)
{
    const struct ry_scaling_settings *settings = &scaler->settings;
    size_t needed = (size_t)fmin(ceil(backlog / settings->backlog), 2 * (double)tally.alive);
    size_t wanted = ry_min(needed, settings->most);

    if (tally.on_trial || now < scaler->retry_at)
        return (struct ry_scaling_step){.move = RY_SCALE_WAIT};
    if (tally.alive < settings->least && now - scaler->changed_at >= TIME_TO_SETTLE)
        return (struct ry_scaling_step){RY_SCALE_ADD, settings->least - tally.alive,
                                        .why = "there are fewer than the minimum"};
    if (wanted > tally.alive &&
        now - fmax(scaler->not_busy_at, scaler->changed_at) >= SHORTEST_BUSY)
        return (struct ry_scaling_step){RY_SCALE_ADD, wanted - tally.alive, .why = "rows wait"};
    return (struct ry_scaling_step){.move = RY_SCALE_WAIT};
}

static double calm_needed(const struct ry_scaler *scaler)
{
    return scaler->settings.calm * exp2(scaler->regrets);
}

static struct ry_scaling_step shrink(struct ry_scaler *scaler, struct ry_scaling_view view,
                                     struct tally tally, double now)
{
    bool is_over = tally.up > scaler->settings.most && now - scaler->changed_at >= TIME_TO_SETTLE;
    bool is_spare = tally.up > scaler->settings.least &&
                    now - fmax(scaler->not_calm_at, scaler->grown_at) >= calm_needed(scaler) &&
                    now - scaler->shrunk_at >= calm_needed(scaler) / 4;
    const struct ry_scaled_verifier *last = NULL;

    for (size_t i = 0; (is_over || is_spare) && i < view.count; i++) {
        const struct ry_scaled_verifier *verifier = &view.verifiers[i];

        if (verifier->is_replica && verifier->phase == RY_PHASE_UP &&
            !find(scaler, verifier->id)->is_told_to_drain &&
            (!last || verifier->number > last->number))
            last = verifier;
    }
    if (!last)
        return (struct ry_scaling_step){.move = RY_SCALE_WAIT};
    return (struct ry_scaling_step){RY_SCALE_DRAIN, .id = last->id,
                                    .why = is_over ? "there are more than the maximum"
                                                   : "few rows have waited"};
}

struct ry_scaling_step ry_scaler_decide(struct ry_scaler *scaler, struct ry_scaling_view view,
                                        double now)
{
    forget_the_gone(scaler, view, now);
    for (size_t i = 0; i < view.count; i++)
        watch(scaler, &view.verifiers[i], now);
    struct tally tally = take_tally(scaler);
    double room = scaler->settings.backlog;

    /* Without a manager or a verifier, the stack is on its way up or down, or was stopped. */
    bool is_at_work = view.has_manager && tally.alive > 0;
    bool was_blind = !scaler->has_looked || now - scaler->looked_at > LONGEST_BLINDNESS;

    if (was_blind || !is_at_work || view.backlog <= room * (double)tally.alive)
        scaler->not_busy_at = now;
    if (was_blind || !is_at_work || view.backlog > room * ((double)tally.up - 1) / 2)
        scaler->not_calm_at = now;
    if (now - scaler->grown_at > scaler->settings.calm * exp2(MOST_REGRETS + 2))
        scaler->regrets = 0;
    /* A failure is over once no more verifiers are wanted. */
    if (!tally.on_trial && now - scaler->retry_at >= scaler->settings.calm)
        scaler->failures = 0;
    scaler->has_looked = true;
    scaler->looked_at = now;
    if (!is_at_work)
        return (struct ry_scaling_step){.move = RY_SCALE_WAIT};
    struct ry_scaling_step step = grow(scaler, tally, view.backlog, now);

    if (step.move == RY_SCALE_WAIT)
        step = clear_away(scaler, view, now);
    return step.move == RY_SCALE_WAIT ? shrink(scaler, view, tally, now) : step;
}

void ry_scaler_added(struct ry_scaler *scaler, bool is_done, double now)
{
    if (!is_done)
        back_off(scaler, now);
    if (scaler->shrunk_at > scaler->grown_at && now - scaler->shrunk_at < calm_needed(scaler))
        scaler->regrets += scaler->regrets < MOST_REGRETS;
    scaler->grown_at = scaler->changed_at = now;
}

void ry_scaler_drained(struct ry_scaler *scaler, const char *id, double now)
{
    struct ry_watched_verifier *watched = find(scaler, id);

    watched->is_told_to_drain = true;
    watched->since = scaler->shrunk_at = scaler->changed_at = now;
}
