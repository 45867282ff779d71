#include "core/identity.h"

#include <inttypes.h>

#include "base/hash.h"
#include "core/entry.h"
#include "core/finals.h"
#include "core/inventory.h"
#include "core/peers.h"
#include "core/persist.h"
#include "core/review.h"

/* Ids are synced ahead in blocks, so that issuing one costs no write. A restart skips the rest. */
#define ID_BLOCK 100

/* An incarnation is its time of birth followed by random bits, and its runs count up from it. */
#define INCARNATION_SPACING 1024

/* The counter of a lost store is unknown, so its successor counts on from the milliseconds since
 * 2026. No peer issues ids that fast. */
#define ID_EPOCH_MS INT64_C(1767225600000)

#define RECOVERY_MS 3000

static void become_new_incarnation(struct core *core, uint64_t above)
{
    uint64_t born = MAX((uint64_t)core->wall_ms, above / INCARNATION_SPACING + 2);
    core->identity.incarnation =
        born * INCARNATION_SPACING + random_next(&core->random) % INCARNATION_SPACING;
    core->identity.run = core->self->run = core->self->incarnation = core->identity.incarnation;
}

static void succeed_lost_store(struct core *core)
{
    int64_t born_ms = (int64_t)(core->identity.incarnation / INCARNATION_SPACING);
    uint64_t first = (uint64_t)MAX(born_ms - ID_EPOCH_MS, 0) / 1000 * 1000 + 1001;
    core->next_id = MAX(core->next_id, first);
    core->identity.id_limit = core->next_id + ID_BLOCK;
    core->identity.replaces_lost = true;
    core->identity.takes_back = !core->config.calendar_only;
    core->identity.restored = false;
    core->recovers_until = core->now_ms + RECOVERY_MS;
    persist_identity(core);
}

void identity_start(struct core *core)
{
    Identity *identity = &core->identity;
    bool is_new = !identity->incarnation || identity->restored;
    identity->partition = core->self->name;
    if (is_new)
        become_new_incarnation(core, identity->run);
    else
        identity->run++;
    core->self->incarnation = identity->incarnation;
    core->self->run = identity->run;
    core->self->protocol = PROTOCOL_VERSION;
    core->next_id = MAX(identity->id_limit, 1);
    identity->id_limit = core->next_id + ID_BLOCK;
    if (identity->restored)
        succeed_lost_store(core);
    else if (identity->takes_back)
        core->recovers_until = core->now_ms + RECOVERY_MS;
    persist_identity(core);
    peers_start(core, is_new || identity->replaces_lost);
}

void identity_on_pong(struct core *core, struct peer *from, const Pong *pong)
{
    bool stale = pong->newest_run > core->identity.run;
    if (!stale && (!pong->former_incarnation || core->identity.replaces_lost))
        return;
    outbox_log(core, LOG_LEVEL_WARNING,
               "%s knew this peer with another store; recovering as a new incarnation", from->name);
    if (stale) {
        outbox_discard(core, false);
        become_new_incarnation(core, pong->newest_run);
        peers_start(core, true);
        review_all(core);
    }
    succeed_lost_store(core);
}

bool identity_can_issue(struct core *core)
{
    bool untouched = core->identity.run == core->identity.incarnation && core->next_id == 1;
    return !untouched || peers_have_answered(core);
}

char *identity_issue(struct core *core, Kind kind)
{
    char *id;
    do {
        id = arena_printf(core->arena, "%c%" PRIu64 ".%s", "RSMJ"[kind], core -> next_id++,
                          core->self->name);
    } while (entry_find(core, id) || finals_have(core, id) || inventory_has_stranger(core, id));
    if (core->next_id > core->identity.id_limit) {
        core->identity.id_limit = core->next_id + ID_BLOCK;
        persist_identity(core);
    }
    return id;
}
