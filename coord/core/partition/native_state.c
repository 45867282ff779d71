#include "partition/native_state.h"

#include <stdlib.h>

#include "partition/inventory.h"
#include "partition/names.h"
#include "partition/polling.h"
#include "partition/state.h"
#include "paxos/audit.h"
#include "paxos/register.h"
#include "plan/native.h"
#include "runtime/clock.h"

void native_state_set_have(struct native_state *native_state, Bytes have)
{
    native_state->decoded_in = 0;
    free(native_state->have.data);
    native_state->have = (Bytes){have.len, have.len ? must_memdup(have.data, have.len) : NULL};
}

void native_state_expect_late_command(struct core *core, struct native_state *native_state,
                                      int64_t duration_ms)
{
    native_state->has_late_command = true;
    native_state->late_command_until =
        MAX(native_state->late_command_until, core->clock->now_ms + duration_ms);
}

Bytes native_state_natives_seen(struct core *core, const char *id)
{
    const Inventory *seen = inventory_natives_of(core, id);
    Inventory natives = INVENTORY__INIT;
    if (seen)
        PB_SHARE(&natives, seen, natives);
    return pb_pack(core->arena, &natives);
}

const Inventory *native_state_believed(struct core *core, const struct entry *entry)
{
    struct native_state *native_state = entry->partition->native_state;
    if (!native_state)
        return PB_NEW(core->arena, inventory);
    if (native_state->decoded_in != core->clock->step) {
        native_state->decoded = PB_UNPACK(core->arena, inventory, native_state->have);
        native_state->decoded_in = core->clock->step;
    }
    return native_state->decoded;
}

void native_state_track(struct core *core, struct entry *entry)
{
    if (entry->partition->native_state)
        return;
    struct native_state *native_state = entry->partition->native_state =
        must_alloc(sizeof *native_state);
    native_state->entry = entry;
    native_state->due = true;
    native_state->needs_poll = !core->partition->scheduler.seen;
    native_state_set_have(native_state, native_state_natives_seen(core, entry->id));
    list_append(&core->partition->scheduler.native_states, &native_state->link);
}

void native_state_compare_later(struct core *core, struct entry *entry)
{
    if (entry->partition->has_natives && !core->config->calendar_only) {
        native_state_track(core, entry);
        entry->partition->native_state->due = true;
        core->partition->scheduler.is_awaited |=
            entry->partition->kind == KIND__MAINTENANCE && entry->partition->claims;
    }
}

void native_state_after_restart(struct core *core, struct entry *entry)
{
    bool may_have_natives = entry->partition->claims || !entry->partition->lists_names;
    for (const struct name *name = entry->partition->names; name; name = name->next)
        may_have_natives |= !name->gone;
    if (may_have_natives)
        native_state_compare_later(core, entry);
    if (entry->partition->native_state)
        native_state_expect_late_command(core, entry->partition->native_state,
                                         core->config->command_ms);
}

void native_state_share_late_commands(struct core *core, struct entry *entry,
                                      const struct entry *other)
{
    if (other->partition->native_state && other->partition->native_state->has_late_command)
        native_state_expect_late_command(core, entry->partition->native_state,
                                         other->partition->native_state->late_command_until -
                                             core->clock->now_ms);
}

bool native_state_is_stuck(const struct entry *entry)
{
    return entry->partition->native_state &&
           op_failures_are_persistent(&entry->partition->native_state->failures);
}

bool native_state_is_frozen(struct core *core, const struct entry *entry)
{
    if (core->clock->host == core->clock->now)
        return false;
    bool is_disputed = false;
    for (const struct claim *claim = entry->partition->claims; claim; claim = claim->next)
        is_disputed |= clock_disputes(core, claim->occupant.end);
    const Inventory *have = native_state_believed(core, entry);
    PB_EACH (Native, native, have, natives)
        is_disputed |= clock_disputes(core, native->end);
    return is_disputed;
}

bool native_state_distrusts_poll(struct core *core, const struct entry *entry)
{
    const struct native_state *native_state = entry->partition->native_state;
    return native_state &&
           (native_state->pass || native_state->trusted_poll > core->partition->scheduler.polls ||
            native_state_is_frozen(core, entry));
}

void native_state_poll_first(struct core *core, struct entry *entry)
{
    native_state_track(core, entry);
    entry->partition->native_state->needs_poll = true;
    entry->partition->native_state->trusted_poll = core->partition->scheduler.polls + 1;
    polling_refresh(core);
}

const Native *native_state_native(struct core *core, const struct entry *entry, const char *tag)
{
    return native_with_tag(native_state_believed(core, entry), tag);
}

bool native_state_has_name(struct core *core, const struct entry *entry, const char *name)
{
    const Inventory *have = native_state_believed(core, entry);
    bool has = entry->partition->native_state && entry->partition->native_state->pass;
    PB_EACH (Native, native, have, natives)
        has |= text_equal(native->name, name);
    return has;
}

bool native_state_awaits_audit(struct core *core, struct entry *entry)
{
    if (!core->identity->replaces_lost || !entry->partition->has_natives ||
        audit_has_passed(entry) || entry->partition->is_final)
        return false;
    for (const struct claim *claim = entry->partition->claims; claim; claim = claim->next)
        if (claim->incarnation == core->identity->incarnation)
            return false;
    const Record *record = register_chosen(core, entry);
    return !record || record_is_open(record);
}

bool native_state_is_busy(const struct entry *entry)
{
    const struct native_state *native_state = entry->partition->native_state;
    return native_state &&
           (native_state->pass || (!op_failures_are_persistent(&native_state->failures) &&
                                   (native_state->needs_poll || native_state->failures.count)));
}

bool native_state_is_clear(struct core *core, const struct entry *entry)
{
    return !entry->partition->has_natives || core->config->calendar_only ||
           (!entry->partition->native_state && core->partition->scheduler.seen &&
            !core->partition->scheduler.error.text[0]);
}

char *native_state_last_refusal(struct core *core, const struct entry *entry)
{
    return arena_strdup(core->arena,
                        entry->partition->native_state
                            ? text_or_empty(entry->partition->native_state->failures.message)
                            : "");
}

char *native_state_failure(struct core *core, const struct entry *entry, const char *tag)
{
    const struct op_failures *failures =
        entry->partition->native_state ? &entry->partition->native_state->failures : NULL;
    if (!failures || !op_failures_concern(core, failures, tag))
        return "";
    return arena_printf(core->arena, "the scheduler refuses it: %s",
                        text_or_empty(failures->message));
}

int64_t native_state_last_job_at(const struct entry *entry)
{
    return entry->partition->native_state ? entry->partition->native_state->last_job_at : 0;
}
