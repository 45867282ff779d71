#include "partition/reconcile.h"

#include <stdlib.h>

#include "partition/adoption.h"
#include "partition/backing.h"
#include "partition/inventory.h"
#include "partition/observe.h"
#include "partition/op_failures.h"
#include "partition/op_plan.h"
#include "partition/pass.h"
#include "partition/state.h"
#include "plan/native.h"
#include "runtime/deferred.h"
#include "runtime/review.h"

void reconcile_adopt(struct core *core, struct entry *entry)
{
    if (core->config->calendar_only)
        return;
    entry->partition->has_natives = true;
    backing_track(core, entry);
    entry->partition->backing->holds_backed = false;
    pass_outdate(entry->partition->backing);
}

void reconcile_discard(struct core *core, struct entry *entry)
{
    struct backing *backing = entry->partition->backing;
    if (!backing)
        return;
    pass_discard(backing);
    link_remove(&backing->link);
    timer_cancel(core, &backing->timer);
    op_failures_clear(&backing->failures);
    free(backing->have.data);
    free(backing);
    entry->partition->backing = NULL;
}

void reconcile_list_would(struct core *core, struct words *lines, size_t limit)
{
    LIST_EACH (struct backing, backing, &core->partition->scheduler.backed, link) {
        if (!backing->would_hash || lines->count >= limit)
            continue;
        struct op_plan plan = op_plan_make(core, core->arena, backing->entry,
                                           backing_believed(core, backing->entry), JOB_VIEW_NONE);
        for (size_t i = 0; i < plan.count && lines->count < limit; i++)
            words_add(core->arena, lines, observe_describe(core->arena, plan.items[i].op));
    }
}

void reconcile(struct core *core, struct entry *entry)
{
    if (entry->partition->has_natives && !core->config->calendar_only) {
        backing_track(core, entry);
        core->partition->scheduler.is_awaited |= entry->partition->kind == KIND__MAINTENANCE;
        pass_renew(core, entry->partition->backing);
    }
    deferred_resume(core, &entry->partition->deferred, 0);
}

bool reconcile_has_held(struct core *core, struct entry *entry, const Access *access)
{
    if (core->config->calendar_only)
        return true;
    backing_track(core, entry);
    struct backing *backing = entry->partition->backing;
    for (struct claim *claim = entry->partition->claims; claim; claim = claim->next) {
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

void reconcile_on_op_done(struct core *core, const struct event *event)
{
    const struct entry *entry = entry_find(core, event->name);
    if (entry && entry->partition->backing && entry->partition->backing->pass)
        pass_on_op_done(core, entry->partition->backing, event);
}

static void take_poll(struct core *core, struct backing *backing)
{
    struct entry *entry = backing->entry;
    adoption_review(core, entry, inventory_natives_of(core, entry->id));
    Bytes seen = backing_natives_seen(core, entry->id);
    bool changed = backing->unsure || !pb_bytes_equal(seen, backing->have);
    if (backing->doubts && core->partition->scheduler.seen_as_of > backing->doubts_until) {
        backing->doubts = false;
        backing->due = true;
    }
    backing->unsure = false;
    if (changed)
        backing_set_have(backing, seen);
    if (changed && entry->partition->claims)
        review_in_turn(core, entry); /* Its natives may have other names. */
    if (changed || backing->due || backing->relapses ||
        inventory_stranded_in(core, entry->id).count)
        reconcile(core, entry);
    if (!entry->partition->claims && !backing->have.len && !backing->pass && !backing->doubts) {
        reconcile_discard(core, entry);
        entry->partition->clear_until = 0;
        review_in_turn(core, entry);
    }
}

void reconcile_on_inventory(struct core *core)
{
    LIST_EACH (struct backing, backing, &core->partition->scheduler.backed, link) {
        size_t job_count;
        Job **jobs = inventory_jobs_of(core, backing->entry->id, &job_count);
        if (job_count)
            backing->last_job_at = core->clock->now;
        for (size_t i = 0; i < job_count; i++)
            backing->due |= jobs[i]->needs_its_time;
        bool is_stale = backing_distrusts_poll(core, backing->entry);
        /* What a pass believes may be from before the restart. */
        if (core->partition->scheduler.has_restarted && is_stale)
            backing_doubt(core, backing, 0);
        if (!is_stale)
            take_poll(core, backing);
    }
}
