#include "partition/recovery.h"

#include "partition/reconcile.h"
#include "partition/state.h"
#include "paxos/audit.h"
#include "paxos/jury.h"
#include "paxos/register.h"
#include "runtime/identity.h"
#include "runtime/peers.h"
#include "runtime/persist.h"
#include "runtime/review.h"
#include "runtime/tombstones.h"

/* A jury of the lost incarnation alone is extinct, so an election for it goes to every peer. */
static struct juries lost_jury(struct core *core)
{
    struct juries juries = {0};
    Seat *seat = PB_NEW(core->arena, seat);
    seat->peer = pb_text(core->self->name);
    PB_ADD(core->arena, &juries, jury, seat);
    return juries;
}

/* Returns true while it is still open what becomes of the id's natives. */
static bool recover(struct core *core, const char *id)
{
    struct entry *entry = entry_get(core, id);
    entry->partition->kind = kind_of_bare_id(id);
    const Record *record = register_chosen(core, entry);
    struct words partitions = record ? record_partitions(core->arena, record) : (struct words){0};
    if (words_have(partitions.items, partitions.count, core->self->name))
        return true; /* Its owner will hold it again. */
    if (record && record_is_open(record) && !juries_are_local(core, JURIES_OF(record)) &&
        !audit_has_passed(entry)) {
        /* The record may be from an old copy, and a newer one may name the natives. */
        audit_soon(core, entry);
        review_in_background(core, entry);
        return true;
    }
    if (record || tombstones_have(core, id)) {
        entry->partition->is_final = !record;
        reconcile_track(core, entry);
        persist_entry(core, entry, LAZY);
        reconcile(core, entry);
        review_in_background(core, entry);
        return false;
    }
    if (!entry->partition->is_recovering) {
        entry->partition->is_recovering = true;
        register_note_juries(core, entry, lost_jury(core), (struct stamp){0});
        review_in_background(core, entry);
    }
    return true;
}

void recovery_on_inventory(struct core *core, struct words ids)
{
    if (!core->identity->recovers_natives)
        return;
    /* A scheduler that crashed too may yet bring back what the lost store had just removed. */
    bool is_unfinished = identity_awaits_claims(core);
    for (size_t i = 0; i < ids.count; i++)
        is_unfinished |= recover(core, ids.items[i]);
    if (!is_unfinished)
        identity_end_recovery(core);
}
