#include "partition/backing.h"

#include <stdlib.h>

#include "partition/inventory.h"
#include "partition/names.h"
#include "partition/polling.h"
#include "partition/state.h"
#include "paxos/audit.h"
#include "paxos/register.h"
#include "plan/native.h"

void backing_set_have(struct backing *backing, Bytes have)
{
    backing->decoded_in = 0;
    free(backing->have.data);
    backing->have = (Bytes){have.len, have.len ? must_memdup(have.data, have.len) : NULL};
}

void backing_doubt(struct core *core, struct backing *backing, int64_t duration_ms)
{
    backing->doubts = true;
    backing->doubts_until = MAX(backing->doubts_until, core->clock->now_ms + duration_ms);
}

Bytes backing_natives_seen(struct core *core, const char *id)
{
    const Inventory *seen = inventory_natives_of(core, id);
    Inventory natives = INVENTORY__INIT;
    if (seen)
        PB_SHARE(&natives, seen, natives);
    return pb_pack(core->arena, &natives);
}

const Inventory *backing_believed(struct core *core, const struct entry *entry)
{
    struct backing *backing = entry->partition->backing;
    if (!backing)
        return PB_NEW(core->arena, inventory);
    if (backing->decoded_in != core->clock->step) {
        backing->decoded = PB_UNPACK(core->arena, inventory, backing->have);
        backing->decoded_in = core->clock->step;
    }
    return backing->decoded;
}

void backing_track(struct core *core, struct entry *entry)
{
    if (entry->partition->backing)
        return;
    struct backing *backing = entry->partition->backing = must_alloc(sizeof *backing);
    backing->entry = entry;
    backing->due = true;
    backing->unsure = !core->partition->scheduler.seen;
    backing_set_have(backing, backing_natives_seen(core, entry->id));
    list_append(&core->partition->scheduler.backed, &backing->link);
}

void backing_compare_later(struct core *core, struct entry *entry)
{
    if (entry->partition->has_natives && !core->config->calendar_only) {
        backing_track(core, entry);
        entry->partition->backing->due = true;
        core->partition->scheduler.is_awaited |=
            entry->partition->kind == KIND__MAINTENANCE && entry->partition->claims;
    }
}

void backing_after_restart(struct core *core, struct entry *entry)
{
    bool may_have_natives = entry->partition->claims || !entry->partition->lists_names;
    for (const struct name *name = entry->partition->names; name; name = name->next)
        may_have_natives |= !name->gone;
    if (may_have_natives)
        backing_compare_later(core, entry);
    if (entry->partition->backing)
        backing_doubt(core, entry->partition->backing, core->config->command_ms);
}

void backing_share_doubt(struct core *core, struct entry *entry, const struct entry *other)
{
    if (other->partition->backing && other->partition->backing->doubts)
        backing_doubt(core, entry->partition->backing,
                      other->partition->backing->doubts_until - core->clock->now_ms);
}

bool backing_is_stuck(const struct entry *entry)
{
    return entry->partition->backing && op_failures_stand(&entry->partition->backing->failures);
}

bool backing_distrusts_poll(const struct core *core, const struct entry *entry)
{
    const struct backing *backing = entry->partition->backing;
    return backing && (backing->pass || backing->trusted_poll > core->partition->scheduler.polls);
}

void backing_poll_first(struct core *core, struct entry *entry)
{
    backing_track(core, entry);
    entry->partition->backing->unsure = true;
    entry->partition->backing->trusted_poll = core->partition->scheduler.polls + 1;
    polling_refresh(core);
}

const Native *backing_native(struct core *core, const struct entry *entry, const char *tag)
{
    return native_with_tag(backing_believed(core, entry), tag);
}

bool backing_has_name(struct core *core, const struct entry *entry, const char *name)
{
    const Inventory *have = backing_believed(core, entry);
    bool has = entry->partition->backing && entry->partition->backing->pass;
    PB_EACH (Native, native, have, natives)
        has |= text_equal(native->name, name);
    return has;
}

bool backing_awaits_audit(struct core *core, struct entry *entry)
{
    if (!core->identity->replaces_lost || !entry->partition->has_natives ||
        audit_has_passed(entry) || entry->partition->is_final)
        return false;
    for (const struct claim *claim = entry->partition->claims; claim; claim = claim->next)
        if (claim->incarnation == core->identity->incarnation)
            return false;
    const Record *record = register_chosen(core, entry);
    return !record || record->phase == PHASE__LIVE;
}

bool backing_is_busy(const struct entry *entry)
{
    const struct backing *backing = entry->partition->backing;
    return backing && (backing->pass || (!op_failures_stand(&backing->failures) &&
                                         (backing->unsure || backing->failures.count)));
}

bool backing_is_clear(struct core *core, const struct entry *entry)
{
    return !entry->partition->has_natives || core->config->calendar_only ||
           (!entry->partition->backing && core->partition->scheduler.seen &&
            !core->partition->scheduler.error.text[0]);
}

char *backing_last_refusal(struct core *core, const struct entry *entry)
{
    return arena_strdup(core->arena, entry->partition->backing
                                         ? text_or_empty(entry->partition->backing->failures.words)
                                         : "");
}

char *backing_failure(struct core *core, const struct entry *entry, const char *tag)
{
    const struct op_failures *failures =
        entry->partition->backing ? &entry->partition->backing->failures : NULL;
    if (!failures || !op_failures_concern(core, failures, tag))
        return "";
    return arena_printf(core->arena, "the scheduler refuses it: %s",
                        text_or_empty(failures->words));
}

int64_t backing_last_job_at(const struct entry *entry)
{
    return entry->partition->backing ? entry->partition->backing->last_job_at : 0;
}
