#include "core/reconcile.h"

#include "core/adoption.h"
#include "core/claims.h"
#include "core/entry.h"
#include "core/holds.h"
#include "core/inventory.h"
#include "core/names.h"
#include "core/observe.h"
#include "core/pass.h"
#include "core/polling.h"
#include "core/review.h"
#include "plan/native.h"

static Bytes natives_seen(struct core *core, const char *id)
{
    const Inventory *seen = inventory_natives_of(core, id);
    Inventory natives = INVENTORY__INIT;
    if (seen)
        PB_SHARE(&natives, seen, natives);
    return pb_pack(core->arena, &natives);
}

void reconcile_track(struct core *core, struct entry *entry)
{
    if (entry->backing)
        return;
    struct backing *backing = entry->backing = must_alloc(sizeof *backing);
    backing->entry = entry;
    backing->due = true;
    backing->unsure = !core->scheduler.seen;
    backing_set_have(backing, natives_seen(core, entry->id));
    list_append(&core->scheduler.backed, &backing->link);
}

void reconcile_adopt(struct core *core, struct entry *entry)
{
    if (core->config.calendar_only)
        return;
    entry->has_natives = true;
    reconcile_track(core, entry);
    entry->backing->holds_backed = false;
    pass_outdate(entry->backing);
}

void reconcile_later(struct core *core, struct entry *entry)
{
    if (entry->has_natives && !core->config.calendar_only) {
        reconcile_track(core, entry);
        entry->backing->due = true;
        core->scheduler.is_awaited |= entry->id[0] == 'M' && entry->claims;
    }
}

void reconcile_after_restart(struct core *core, struct entry *entry)
{
    bool may_have_natives = entry->claims || !entry->lists_names;
    for (const struct name *name = entry->names; name; name = name->next)
        may_have_natives |= !name->gone;
    if (may_have_natives)
        reconcile_later(core, entry);
    if (entry->backing)
        backing_doubt(core, entry->backing, core->config.command_ms);
}

void reconcile_share_doubt(struct core *core, struct entry *entry, const struct entry *other)
{
    if (other->backing && other->backing->doubts)
        backing_doubt(core, entry->backing, other->backing->doubts_until - core->now_ms);
}

bool reconcile_is_stuck(const struct entry *entry)
{
    return entry->backing && complaint_stands(&entry->backing->complaint);
}

bool reconcile_distrusts_look(const struct core *core, const struct entry *entry)
{
    const struct backing *backing = entry->backing;
    return backing && (backing->pass || backing->trusted_poll > core->scheduler.polls);
}

void reconcile_look_first(struct core *core, struct entry *entry)
{
    reconcile_track(core, entry);
    entry->backing->unsure = true;
    entry->backing->trusted_poll = core->scheduler.polls + 1;
    polling_refresh(core);
}

/* In the step's arena. */
static const Inventory *believed(struct core *core, const struct entry *entry)
{
    struct backing *backing = entry->backing;
    if (!backing)
        return PB_NEW(core->arena, inventory);
    if (backing->decoded_in != core->step) {
        backing->decoded = PB_UNPACK(core->arena, inventory, backing->have);
        backing->decoded_in = core->step;
    }
    return backing->decoded;
}

const Native *reconcile_native(struct core *core, const struct entry *entry, const char *tag)
{
    return native_with_tag(believed(core, entry), tag);
}

bool reconcile_has_name(struct core *core, const struct entry *entry, const char *name)
{
    const Inventory *have = believed(core, entry);
    bool has = entry->backing && entry->backing->pass;
    PB_EACH (Native, native, have, natives)
        has |= text_equal(native->name, name);
    return has;
}

void reconcile_discard(struct core *core, struct entry *entry)
{
    struct backing *backing = entry->backing;
    if (!backing)
        return;
    pass_discard(backing);
    link_remove(&backing->link);
    timer_cancel(core, &backing->timer);
    complaint_clear(&backing->complaint);
    free(backing->have.data);
    free(backing);
    entry->backing = NULL;
}

bool reconcile_awaits_audit(struct core *core, struct entry *entry)
{
    if (!core->identity.replaces_lost || !entry->has_natives || entry->audited || entry->is_final)
        return false;
    for (const struct claim *claim = entry->claims; claim; claim = claim->next)
        if (claim->incarnation == core->identity.incarnation)
            return false;
    const Record *record = entry_record(core, entry);
    return !record || record->phase == PHASE__LIVE;
}

void reconcile_list_would(struct core *core, struct words *lines, size_t limit)
{
    LIST_EACH (struct backing, backing, &core->scheduler.backed, link) {
        if (!backing->would_hash || lines->count >= limit)
            continue;
        struct moves moves = moves_plan(core, core->arena, backing->entry,
                                        believed(core, backing->entry), SIGHT_NO_JOBS);
        for (size_t i = 0; i < moves.count && lines->count < limit; i++)
            words_add(core->arena, lines, observe_describe(core->arena, moves.items[i].op));
    }
}

void reconcile(struct core *core, struct entry *entry)
{
    if (entry->has_natives && !core->config.calendar_only) {
        reconcile_track(core, entry);
        core->scheduler.is_awaited |= entry->id[0] == 'M';
        pass_renew(core, entry->backing);
    }
    holds_resume(core, entry);
}

bool reconcile_has_held(struct core *core, struct entry *entry, const Access *access)
{
    if (core->config.calendar_only)
        return true;
    reconcile_track(core, entry);
    struct backing *backing = entry->backing;
    for (struct claim *claim = entry->claims; claim; claim = claim->next) {
        if (claim_is_committed(claim) || claim->checked || claim->verdict != HELD__VERDICT__YES)
            continue;
        if (pass_check(core, backing, claim, access))
            return false;
        claim->checked = true;
    }
    if (!backing->holds_backed && pass_can_begin(core, backing))
        pass_begin(core, backing);
    return backing->holds_backed && !backing->unsure;
}

void reconcile_on_step_done(struct core *core, const struct event *event)
{
    const struct entry *entry = entry_find(core, event->name);
    if (entry && entry->backing && entry->backing->pass)
        pass_on_step_done(core, entry->backing, event);
}

static void take_look(struct core *core, struct backing *backing)
{
    struct entry *entry = backing->entry;
    adoption_review(core, entry, inventory_natives_of(core, entry->id));
    Bytes seen = natives_seen(core, entry->id);
    bool changed = backing->unsure || !pb_bytes_equal(seen, backing->have);
    if (backing->doubts && core->scheduler.seen_as_of > backing->doubts_until) {
        backing->doubts = false;
        backing->due = true;
    }
    backing->unsure = false;
    if (changed)
        backing_set_have(backing, seen);
    if (changed && entry->claims)
        review_in_turn(core, entry); /* Its natives may have other names. */
    if (changed || backing->due || backing->relapses ||
        inventory_stranded_in(core, entry->id).count)
        reconcile(core, entry);
    if (!entry->claims && !backing->have.len && !backing->pass && !backing->doubts) {
        reconcile_discard(core, entry);
        entry->clear_until = 0;
        review_in_turn(core, entry);
    }
}

void reconcile_on_inventory(struct core *core)
{
    LIST_EACH (struct backing, backing, &core->scheduler.backed, link) {
        size_t job_count;
        Job **jobs = inventory_jobs_of(core, backing->entry->id, &job_count);
        if (job_count)
            backing->last_job_at = core->now;
        for (size_t i = 0; i < job_count; i++)
            backing->due |= jobs[i]->needs_its_time;
        bool is_stale = reconcile_distrusts_look(core, backing->entry);
        /* What a pass believes may be from before the restart. */
        if (core->scheduler.has_restarted && is_stale)
            backing_doubt(core, backing, 0);
        if (!is_stale)
            take_look(core, backing);
    }
}

bool reconcile_is_busy(const struct entry *entry)
{
    const struct backing *backing = entry->backing;
    return backing && (backing->pass || (!complaint_stands(&backing->complaint) &&
                                         (backing->unsure || backing->complaint.failures)));
}

bool reconcile_is_clear(struct core *core, const struct entry *entry)
{
    return !entry->has_natives || core->config.calendar_only ||
           (!entry->backing && core->scheduler.seen && !core->scheduler.error.text[0]);
}

char *reconcile_last_refusal(struct core *core, const struct entry *entry)
{
    return arena_strdup(core->arena,
                        entry->backing ? text_or_empty(entry->backing->complaint.words) : "");
}

char *reconcile_complaint(struct core *core, const struct entry *entry, const char *tag)
{
    const struct complaint *complaint = entry->backing ? &entry->backing->complaint : NULL;
    if (!complaint || !complaint_concerns(core, complaint, tag))
        return "";
    return arena_printf(core->arena, "the scheduler refuses it: %s",
                        text_or_empty(complaint->words));
}

int64_t reconcile_last_job_at(const struct entry *entry)
{
    return entry->backing ? entry->backing->last_job_at : 0;
}
