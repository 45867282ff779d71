#include "runtime/identity.h"

#include <inttypes.h>

#include "runtime/clock.h"
#include "runtime/outbox.h"
#include "runtime/persist.h"
#include "runtime/progress.h"
#include "runtime/state.h"
#include "runtime/tombstones.h"

/* Ids are reserved on disk in blocks, so that issuing one costs no write. A restart skips the rest
 * of the block. */
#define ID_BLOCK 100

/* An incarnation's number is its creation time followed by random bits. Its runs count up from that
 * number. */
#define INCARNATION_SPACING 1024

/* After a lost disk, new ids start from a high number, so that none is used twice: the milliseconds
 * since 2026. No peer issues ids that fast. */
#define ID_EPOCH_MS INT64_C(1767225600000)

/* A peer that no other has answered cannot know that its store is the newest, so it draws where its
 * ids begin. They have nine digits: more than any count, and fewer than those after a lost disk. */
#define DRAWN_ID_MIN 100000000
#define DRAWN_ID_MAX 999000000

/* Claims are awaited until none has come for this long, but not for ever. */
#define RECOVERY_MS 3000
#define RECOVERY_MS_MAX 30000

static void become_new_incarnation(struct core *core, uint64_t above)
{
    above = MAX(above, progress_of(core->identity).branch);
    uint64_t born = MAX((uint64_t)core->clock->host_ms, above / INCARNATION_SPACING + 2);
    core->runtime->identity.incarnation =
        born * INCARNATION_SPACING + random_draw(core) % INCARNATION_SPACING;
    struct peer *self = &peer_state_of(core->self)->peer;
    core->runtime->identity.run = self->run = self->incarnation = core->identity->incarnation;
    core->runtime->barrier.announces = core->runtime->barrier.begun + 1;
    progress_start_over(core);
}

/* A clock that is behind may repeat an earlier number, so a random amount is added then. */
static uint64_t first_id_after_loss(struct core *core)
{
    int64_t born_ms = (int64_t)(core->identity->incarnation / INCARNATION_SPACING);
    int64_t first = MAX(born_ms - ID_EPOCH_MS, 0) + 1;
    if (born_ms > core->clock->host_ms || born_ms < ID_EPOCH_MS)
        first += random_draw_between(core, DRAWN_ID_MAX + 1, 2 * (int64_t)DRAWN_ID_MAX);
    return (uint64_t)first;
}

static void await_claims(struct core *core)
{
    core->runtime->awaits_claims_since = core->clock->now_ms;
    core->runtime->awaits_claims_until = core->clock->now_ms + RECOVERY_MS;
}

static void replace_lost_store(struct core *core)
{
    core->runtime->next_id = first_id_after_loss(core);
    core->runtime->identity.id_limit = core->runtime->next_id + ID_BLOCK;
    core->runtime->identity.replaces_lost = true;
    core->runtime->identity.recovers_natives = !core->config->calendar_only;
    core->runtime->identity.restored = false;
    await_claims(core);
    persist_identity(core);
}

void identity_start(struct core *core)
{
    Identity *identity = &core->runtime->identity;
    struct peer *self = &peer_state_of(core->self)->peer;
    bool is_new = !identity->incarnation || identity->restored;
    identity->partition = self->name;
    if (is_new) {
        become_new_incarnation(core, 0);
    } else {
        identity->run = progress_branch_off(core);
        progress_begin_run(core);
        core->runtime->barrier.announces = 1;
    }
    self->incarnation = identity->incarnation;
    self->run = identity->run;
    self->protocol = PROTOCOL_VERSION;
    core->runtime->next_id = MAX(identity->id_limit, 1);
    identity->id_limit = core->runtime->next_id + ID_BLOCK;
    if (identity->restored)
        replace_lost_store(core);
    else if (identity->recovers_natives)
        await_claims(core);
    persist_identity(core);
    peers_greet(core, is_new || identity->replaces_lost);
}

void identity_on_old_store(struct core *core, const struct peer *witness, uint64_t seen_run)
{
    outbox_log(
        core, LOG_LEVEL_WARNING,
        "this store is an old copy: %s has seen a newer one; recovering as a new incarnation. "
        "Afterwards, see 'resv adopt' for local reservations that it no longer knows",
        witness->name);
    path_note(core, PATH_OLD_STORE_FOUND);
    outbox_discard(core, false);
    become_new_incarnation(core, seen_run);
    replace_lost_store(core);
    peers_greet(core, true);
    core->runtime->hooks->on_new_incarnation(core);
}

void identity_on_pong(struct core *core, const struct peer *from, const Message *message)
{
    const Pong *pong = message->pong;
    if (pong->newest_run > core->identity->run) {
        identity_on_old_store(core, from, pong->newest_run);
        return;
    }
    if (pong->former_incarnation && !core->identity->replaces_lost) {
        outbox_log(core, LOG_LEVEL_WARNING,
                   "%s knew this peer with another store; recovering as a new incarnation",
                   from->name);
        replace_lost_store(core);
    }
    peers_on_pong(core, from, message);
    clock_on_pong(core, from, message);
}

/* A new site's peers start one after the other, and their first ids should be short. */
static uint64_t next_number(struct core *core)
{
    struct runtime *runtime = core->runtime;
    if (identity_is_first(core->identity) || !peers_are_all_silent(core))
        return runtime->next_id++;
    if (!runtime->next_drawn_id)
        runtime->next_drawn_id = (uint64_t)random_draw_between(core, DRAWN_ID_MIN, DRAWN_ID_MAX);
    path_note(core, PATH_ID_DRAWN);
    return runtime->next_drawn_id++;
}

char *identity_issue(struct core *core, char letter,
                     bool (*is_taken)(struct core *core, const char *id))
{
    char *id;
    do {
        id = arena_printf(core->arena, "%c%" PRIu64 ".%s", letter, next_number(core),
                          core->self->name);
    } while (entry_find(core, id) || tombstones_have(core, id) || is_taken(core, id));
    if (core->runtime->next_id > core->identity->id_limit) {
        core->runtime->identity.id_limit = core->runtime->next_id + ID_BLOCK;
        persist_identity(core);
    }
    return id;
}

bool identity_awaits_claims(const struct core *core)
{
    return core->clock->now_ms < core->runtime->awaits_claims_until;
}

void identity_note_claim_returned(struct core *core)
{
    struct runtime *runtime = core->runtime;
    if (identity_awaits_claims(core))
        runtime->awaits_claims_until =
            MIN(core->clock->now_ms + RECOVERY_MS, runtime->awaits_claims_since + RECOVERY_MS_MAX);
}

void identity_end_recovery(struct core *core)
{
    core->runtime->identity.recovers_natives = false;
    persist_identity(core);
}

bool identity_note_scheduler_start(struct core *core, int64_t started_at)
{
    if (started_at == core->identity->scheduler_started_at)
        return false;
    core->runtime->identity.scheduler_started_at = started_at;
    persist_identity(core);
    return true;
}

bool identity_load(struct core *core, Bytes value, struct error *error)
{
    const Identity *stored = PB_UNPACK(core->arena, identity, value);
    if (!stored)
        return error_set(error, "it is damaged: its identity does not decode");
    if (!text_equal(stored->partition, core->self->name))
        return error_set(error, "it belongs to peer %s, and this is %s", stored->partition,
                         core->self->name);
    Identity *identity = &core->runtime->identity;
    *identity = *stored;
    identity->partition = pb_text(core->self->name);
    identity->base.n_unknown_fields = 0;
    return (identity->time_ms <= (uint64_t)TIME_FOREVER * 1000 &&
            identity->uptime_ms <= INT64_MAX) ||
           error_set(error, "it is damaged: its time is out of range");
}
