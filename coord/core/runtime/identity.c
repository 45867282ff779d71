#include "runtime/identity.h"

#include <inttypes.h>

#include "runtime/outbox.h"
#include "runtime/persist.h"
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

#define RECOVERY_MS 3000

static void become_new_incarnation(struct core *core, uint64_t above)
{
    uint64_t born = MAX((uint64_t)core->clock->wall_ms, above / INCARNATION_SPACING + 2);
    core->runtime->identity.incarnation =
        born * INCARNATION_SPACING + random_draw(core) % INCARNATION_SPACING;
    struct peer *self = &peer_state_of(core->self)->peer;
    core->runtime->identity.run = self->run = self->incarnation = core->identity->incarnation;
}

static void replace_lost_store(struct core *core)
{
    int64_t born_ms = (int64_t)(core->identity->incarnation / INCARNATION_SPACING);
    uint64_t first = (uint64_t)MAX(born_ms - ID_EPOCH_MS, 0) / 1000 * 1000 + 1001;
    core->runtime->next_id = MAX(core->runtime->next_id, first);
    core->runtime->identity.id_limit = core->runtime->next_id + ID_BLOCK;
    core->runtime->identity.replaces_lost = true;
    core->runtime->identity.recovers_natives = !core->config->calendar_only;
    core->runtime->identity.restored = false;
    core->runtime->awaits_claims_until = core->clock->now_ms + RECOVERY_MS;
    persist_identity(core);
}

void identity_start(struct core *core)
{
    Identity *identity = &core->runtime->identity;
    struct peer *self = &peer_state_of(core->self)->peer;
    bool is_new = !identity->incarnation || identity->restored;
    identity->partition = self->name;
    if (is_new)
        become_new_incarnation(core, identity->run);
    else
        identity->run++;
    self->incarnation = identity->incarnation;
    self->run = identity->run;
    self->protocol = PROTOCOL_VERSION;
    core->runtime->next_id = MAX(identity->id_limit, 1);
    identity->id_limit = core->runtime->next_id + ID_BLOCK;
    if (identity->restored)
        replace_lost_store(core);
    else if (identity->recovers_natives)
        core->runtime->awaits_claims_until = core->clock->now_ms + RECOVERY_MS;
    persist_identity(core);
    peers_start(core, is_new || identity->replaces_lost);
}

void identity_on_pong(struct core *core, const struct peer *from, const Message *message)
{
    const Pong *pong = message->pong;
    peers_note_pong(from);
    bool stale = pong->newest_run > core->identity->run;
    if (!stale && (!pong->former_incarnation || core->identity->replaces_lost))
        return;
    outbox_log(core, LOG_LEVEL_WARNING,
               "%s knew this peer with another store; recovering as a new incarnation", from->name);
    if (stale) {
        outbox_discard(core, false);
        become_new_incarnation(core, pong->newest_run);
        peers_start(core, true);
        core->runtime->hooks->on_new_incarnation(core);
    }
    replace_lost_store(core);
}

bool identity_can_issue(struct core *core)
{
    bool untouched =
        core->identity->run == core->identity->incarnation && core->runtime->next_id == 1;
    return !untouched || peers_have_answered(core);
}

char *identity_issue(struct core *core, char letter,
                     bool (*is_taken)(struct core *core, const char *id))
{
    char *id;
    do {
        id = arena_printf(core->arena, "%c%" PRIu64 ".%s", letter, core->runtime->next_id++,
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
    return true;
}
