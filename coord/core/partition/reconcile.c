#include "partition/reconcile.h"

#include <stdlib.h>

#include "partition/adoption.h"
#include "partition/inventory.h"
#include "partition/native_state.h"
#include "partition/observe.h"
#include "partition/op_failures.h"
#include "partition/op_plan.h"
#include "partition/pass.h"
#include "partition/polling.h"
#include "partition/state.h"
#include "runtime/deferred.h"
#include "runtime/review.h"

void reconcile_track(struct core *core, struct entry *entry)
{
    if (core->config->calendar_only)
        return;
    entry->partition->has_natives = true;
    native_state_track(core, entry);
    entry->partition->native_state->holds_applied = false;
    pass_outdate(entry->partition->native_state);
}

void reconcile_discard(struct core *core, struct entry *entry)
{
    struct native_state *native_state = entry->partition->native_state;
    if (!native_state)
        return;
    pass_discard(native_state);
    link_remove(&native_state->link);
    timer_cancel(core, &native_state->timer);
    op_failures_clear(&native_state->failures);
    free(native_state->have.data);
    free(native_state);
    entry->partition->native_state = NULL;
}

void reconcile_list_observed(struct core *core, struct words *lines, size_t limit)
{
    LIST_EACH (struct native_state, native_state, &core->partition->scheduler.native_states, link) {
        if (!native_state->observed_hash || lines->count >= limit)
            continue;
        struct op_plan plan =
            op_plan_make(core, core->arena, native_state->entry,
                         native_state_believed(core, native_state->entry), JOB_VIEW_NONE);
        for (size_t i = 0; i < plan.count && lines->count < limit; i++)
            words_add(core->arena, lines, observe_describe(core->arena, plan.items[i].op));
    }
}

void reconcile(struct core *core, struct entry *entry)
{
    if (entry->partition->has_natives && !core->config->calendar_only) {
        native_state_track(core, entry);
        core->partition->scheduler.is_awaited |= entry->partition->kind == KIND__MAINTENANCE;
        pass_renew(core, entry->partition->native_state);
    }
    deferred_resume(core, &entry->partition->deferred, 0);
}

bool reconcile_has_held(struct core *core, struct entry *entry, const Access *access)
{
    if (core->config->calendar_only)
        return true;
    native_state_track(core, entry);
    struct native_state *native_state = entry->partition->native_state;
    for (struct claim *claim = entry->partition->claims; claim; claim = claim->next) {
        if (claim_is_committed(claim) || claim->checked || claim->verdict != HELD__VERDICT__YES)
            continue;
        if (pass_check(core, native_state, claim, access))
            return false;
        claim->checked = true;
    }
    if (!native_state->holds_applied && pass_can_begin(core, native_state))
        pass_begin(core, native_state);
    return native_state->holds_applied && !native_state->needs_poll;
}

void reconcile_on_op_done(struct core *core, const struct event *event)
{
    const struct entry *entry = entry_find(core, event->name);
    if (entry && entry->partition->native_state && entry->partition->native_state->pass)
        pass_on_op_done(core, entry->partition->native_state, event);
}

static void take_poll(struct core *core, struct native_state *native_state)
{
    struct entry *entry = native_state->entry;
    adoption_review(core, entry, inventory_natives_of(core, entry->id));
    Bytes seen = native_state_natives_seen(core, entry->id);
    bool changed = native_state->needs_poll || !pb_bytes_equal(seen, native_state->have);
    if (native_state->has_late_command &&
        core->partition->scheduler.seen_as_of > native_state->late_command_until) {
        native_state->has_late_command = false;
        native_state->due = true;
    }
    native_state->needs_poll = false;
    if (changed)
        native_state_set_have(native_state, seen);
    if (changed && entry->partition->claims)
        review_in_background(core, entry); /* The record may need the natives' new names. */
    if (changed || native_state->due || native_state->drift_repeats ||
        inventory_stranded_in(core, entry->id).count)
        reconcile(core, entry);
    if (!entry->partition->claims && !native_state->have.len && !native_state->pass &&
        !native_state->has_late_command) {
        reconcile_discard(core, entry);
        entry->partition->clear_until = 0;
        review_in_background(core, entry);
    }
}

void reconcile_on_inventory(struct core *core)
{
    LIST_EACH (struct native_state, native_state, &core->partition->scheduler.native_states, link) {
        size_t job_count;
        Job **jobs = inventory_jobs_of(core, native_state->entry->id, &job_count);
        if (job_count)
            native_state->last_job_at = core->clock->now;
        for (size_t i = 0; i < job_count; i++)
            native_state->due |= jobs[i]->needs_its_time;
        bool is_stale = native_state_distrusts_poll(core, native_state->entry);
        /* A pass may have read its natives before the scheduler restarted. */
        if (core->partition->scheduler.has_restarted && is_stale)
            native_state_expect_late_command(core, native_state, 0);
        if (!is_stale)
            take_poll(core, native_state);
    }
}

void reconcile_resume(struct core *core)
{
    if (core->partition->scheduler.seen &&
        !list_is_empty(&core->partition->scheduler.native_states))
        polling_refresh(core);
}

void reconcile_on_time_changed(struct core *core)
{
    LIST_EACH (struct native_state, native_state, &core->partition->scheduler.native_states, link) {
        native_state->due = true;
        pass_outdate(native_state);
        native_state_poll_first(core, native_state->entry);
    }
}
