#include "partition/partition_entry.h"

#include <stdlib.h>

#include "partition/adoption.h"
#include "partition/bookers.h"
#include "partition/claims.h"
#include "partition/drift.h"
#include "partition/names.h"
#include "partition/native_state.h"
#include "partition/reconcile.h"
#include "partition/shard_report.h"
#include "partition/state.h"
#include "paxos/register.h"
#include "runtime/deferred.h"
#include "runtime/outbox.h"
#include "runtime/persist.h"

#define RETRY_MS 1000
/* The owner records one report after the other, so each waits this much longer before it is
 * repeated for every report that is ahead of it. That allows for reports of other partitions. */
#define REPORT_SPACING_MS 20

#define CLEAR_MS_MAX 3600000

void partition_entry_create(struct entry *entry)
{
    entry->partition = must_alloc(sizeof *entry->partition);
}

void partition_entry_store(struct core *core, const struct entry *entry, StoredEntry *stored)
{
    const struct partition_entry *local = entry->partition;
    for (const struct claim *claim = local->claims; claim; claim = claim->next)
        PB_ADD(core->arena, stored, claims, claims_to_stored(core, claim));
    stored->has_kind = true;
    stored->kind = local->kind;
    stored->has_natives = local->has_natives;
    stored->is_final = local->is_final;
    stored->adopted = local->adoption ? local->adoption->name : "";
    names_store(core, entry, stored);
    drift_store(core, entry, stored);
}

static void index_by_booker(struct core *core, struct entry *entry, const Record *record)
{
    bool counts = record && entry->partition->claims && record_is_self_service(record);
    bookers_index(core, entry, counts ? record->creator : NULL);
}

static void keep_labels(struct entry *entry, const Record *record)
{
    if (!record || !entry->partition->claims)
        return;
    text_keep(&entry->partition->name, record->spec->name);
    text_keep(&entry->partition->creator, record->creator);
}

bool partition_entry_load(struct core *core, struct entry *entry, const StoredEntry *stored)
{
    entry->partition->kind = stored->has_kind ? stored->kind : kind_of_bare_id(entry->id);
    entry->partition->has_natives = stored->has_natives;
    entry->partition->is_final = stored->is_final;
    names_load(core, entry, stored);
    drift_load(core, entry, stored);
    if (stored->adopted[0])
        adoption_begin(core, entry, stored->adopted);
    PB_EACH (StoredClaim, claim, stored, claims)
        if (!claims_load(core, entry, claim))
            return false;
    const Record *record = entry->partition->claims ? register_chosen(core, entry) : NULL;
    keep_labels(entry, record);
    index_by_booker(core, entry, record);
    return true;
}

/* 0 means that nothing is being reported. */
static void set_report_at(struct core *core, struct entry *entry, int64_t at_ms)
{
    core->partition->reporting_count -= entry->partition->report_at != 0;
    core->partition->reporting_count += at_ms != 0;
    entry->partition->report_at = at_ms;
}

static void drop_claims(struct core *core, struct entry *entry)
{
    set_report_at(core, entry, 0);
    claims_drop_all(core, entry);
    bookers_index(core, entry, NULL);
    deferred_discard(&entry->partition->deferred);
}

void partition_entry_destroy(struct core *core, struct entry *entry)
{
    drop_claims(core, entry);
    reconcile_discard(core, entry);
    names_discard(core, entry);
    drift_discard(entry);
    adoption_end(entry);
    free(entry->partition->name);
    free(entry->partition->creator);
    free(entry->partition);
    entry->partition = NULL;
}

static bool has_shard_here(struct core *core, const Record *record)
{
    PB_EACH (Slot, slot, record, slots)
        if (slot_is_booked(record, slot) && slot_shard(slot, core->self->name))
            return true;
    return false;
}

bool partition_entry_needs(struct core *core, const struct entry *entry, const Record *record)
{
    return has_shard_here(core, record) ||
           (entry && (entry->partition->claims || entry->partition->is_recovering));
}

void partition_entry_on_chosen(struct core *core, struct entry *entry, const Record *before,
                               const Record *record)
{
    struct partition_entry *local = entry->partition;
    const Spec *spec = record->spec;
    if (before && local->claims && !text_equal(before->spec->name, spec->name))
        text_keep(&local->native_name, names_choose(core, entry->id, spec->name, spec->exact_name,
                                                    record->last_slot_number > 0));
    local->has_natives |= local->is_recovering && !has_shard_here(core, record);
    local->is_recovering = false;
    set_report_at(core, entry, 0);
    keep_labels(entry, record);
    claims_learn(core, entry, record);
    index_by_booker(core, entry, record);
    reconcile(core, entry);
}

bool partition_entry_outlasts_id(const struct entry *entry)
{
    return entry->partition->has_natives || entry->partition->is_recovering;
}

void partition_entry_on_final(struct core *core, struct entry *entry)
{
    drop_claims(core, entry);
    entry->partition->has_natives = entry->partition->is_final = true;
    entry->partition->is_recovering = false;
    persist_entry(core, entry, LAZY);
    reconcile(core, entry);
    review_soon(core, entry);
}

bool partition_entry_is_final(const struct entry *entry)
{
    return entry->partition->is_final;
}

/* A scheduler that crashes may bring back a native, and a command that timed out may yet make one.
 */
bool partition_entry_is_clear(struct core *core, struct entry *entry, struct wake *wake)
{
    struct partition_entry *local = entry->partition;
    int64_t now_ms = core->clock->now_ms;
    if (!local->clear_until || !native_state_is_clear(core, entry))
        local->clear_until = now_ms + MIN(core->config->history * 1000, CLEAR_MS_MAX);
    if ((core->config->calendar_only ? now_ms : core->partition->scheduler.seen_as_of) >=
        local->clear_until)
        return true;
    wake_at(wake, MAX(local->clear_until, now_ms + RETRY_MS));
    return false;
}

struct undecided partition_entry_undecided(const struct entry *entry)
{
    struct undecided undecided = {.waits = entry->partition->is_recovering};
    for (const struct claim *claim = entry->partition->claims; claim; claim = claim->next)
        if (!claim_is_committed(claim))
            undecided =
                /* Claims are sorted by stamp, so the last is the highest. */
                (struct undecided){true, claim->stamp};
    return undecided;
}

void partition_entry_report(struct core *core, struct entry *entry, const Record *record,
                            struct wake *wake)
{
    Trouble *trouble = shard_report_trouble(core, entry, record, false);
    if (!trouble) {
        set_report_at(core, entry, 0);
        return;
    }
    if (core->clock->now_ms >= entry->partition->report_at) {
        Message *message = message_new(core, entry->id, MESSAGE__BODY_TROUBLE);
        message->trouble = trouble;
        outbox_send(core, peers_find(core, record->owner), message);
        set_report_at(core, entry,
                      core->clock->now_ms + RETRY_MS +
                          (int64_t)core->partition->reporting_count * REPORT_SPACING_MS);
    }
    wake_at(wake, entry->partition->report_at);
}

bool partition_entry_has_claims(const struct entry *entry)
{
    return entry->partition->claims != NULL;
}

bool partition_entry_has_natives(const struct entry *entry)
{
    return entry->partition->has_natives;
}

bool partition_entry_is_recovering(const struct entry *entry)
{
    return entry->partition->is_recovering;
}

bool partition_entry_awaits_audit(struct core *core, struct entry *entry)
{
    return native_state_awaits_audit(core, entry);
}
