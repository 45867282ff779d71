#include "partition/inventory_update.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/hostset.h"
#include "base/moment.h"
#include "partition/accounting.h"
#include "partition/claims.h"
#include "partition/freed.h"
#include "partition/inventory.h"
#include "partition/names.h"
#include "partition/native_state.h"
#include "partition/polling.h"
#include "partition/reconcile.h"
#include "partition/recovery.h"
#include "partition/state.h"
#include "plan/counts.h"
#include "runtime/identity.h"
#include "runtime/peers.h"
#include "runtime/persist.h"

/* A job that is past its limit still has its nodes. */
#define LATE_JOB_SECONDS 60

/* The calendar's item for a job, or for a reservation that resv did not make. */
struct foreign_occupant {
    struct occupant occupant;
    UT_hash_handle hh;
    uint64_t key; /* a hash of all its fields, so that an unchanged one is cheap to find */
    uint64_t seen_in;
    char holder[ID_LENGTH_MAX + 1];
    struct running_job job;
    char texts[]; /* its label, native and job */
};

/* Finds or adds the index item for the tag's id. Returns NULL if the tag contains no id. */
static struct natives_by_id *natives_for_tag(struct core *core, const char *tag)
{
    char id[ID_LENGTH_MAX + 1];
    if (!id_of_native(tag, id))
        return NULL;
    struct natives_by_id *named = inventory_find_by_id(core, id);
    if (!named) {
        named = ARENA_NEW(core->partition->scheduler.arena, struct natives_by_id);
        named->inventory = PB_NEW(core->partition->scheduler.arena, inventory);
        memcpy(named->id, id, sizeof id);
        HASH_ADD_STR(core->partition->scheduler.natives_by_id, id, named);
    }
    return named;
}

/* `native` is NULL for a job. */
static void place_foreign(struct core *core, struct occupant model, const char *nodes,
                          const char *amount, const Native *native)
{
    int64_t recurs = native ? native->recurrence : 0;
    model.shares = native && ((native->overlaps && !native->maintenance) ||
                              recurs == NATIVE__RECURRENCE__FLOATING);
    /* A floating reservation has a new window at every poll, so its times are rounded. */
    int64_t grain = recurs == NATIVE__RECURRENCE__FLOATING ? MINUTE : 1;
    struct running_job running = model.job ? *model.job : (struct running_job){"", 0, 0};
    int64_t facts[] = {model.start / grain,  model.end / grain, model.use, model.maintenance,
                       model.slot,           model.shares,      recurs,    running.began,
                       running.covered_until};
    const char *job = running.id;
    uint64_t key = hash_text(
        hash_text(hash_text(hash_numbers(hash_text(0, model.native), facts, COUNT_OF(facts)),
                            model.label),
                  model.holder),
        nodes);
    key = hash_text(hash_text(key, amount), text_or_empty(model.licenses));
    struct foreign_occupant *foreign;
    HASH_FIND(hh, core->partition->scheduler.foreign_occupants, &key, sizeof key, foreign);
    if (!foreign && model.start < model.end) {
        foreign = must_alloc(sizeof *foreign + strlen(model.label) + strlen(model.native) +
                             strlen(job) + 3);
        foreign->key = key;
        foreign->occupant = model;
        char *native_name = stpcpy(foreign->texts, model.label) + 1,
             *job_id = stpcpy(native_name, model.native) + 1;
        foreign->occupant.label = foreign->texts;
        foreign->occupant.native = native_name;
        foreign->job = running;
        foreign->job.id = memcpy(job_id, job, strlen(job) + 1);
        foreign->occupant.job = model.job ? &foreign->job : NULL;
        const struct amount *part = amount_read(core->arena, amount);
        foreign->occupant.amount = part ? must_memdup(part, sizeof *part) : NULL;
        foreign->occupant.licenses = model.licenses ? must_strdup(model.licenses) : NULL;
        foreign->occupant.holder = memcpy(foreign->holder, model.holder, strlen(model.holder));
        foreign->occupant.nodes =
            nodeset_keep(machine_enrol(core->arena, core->partition->machine, nodes));
        if (recurs) {
            foreign->occupant.recurrence = recurrence_create(native, core->clock->now);
            foreign->occupant.end = TIME_MAX;
        }
        HASH_ADD(hh, core->partition->scheduler.foreign_occupants, key, sizeof key, foreign);
        calendar_add(core->partition->calendar, &foreign->occupant);
        claims_review_under(core, &foreign->occupant);
    }
    if (foreign)
        foreign->seen_in = core->partition->scheduler.polls;
}

static void remove_foreign(struct core *core, bool all)
{
    struct foreign_occupant *foreign, *next;
    HASH_ITER (hh, core->partition->scheduler.foreign_occupants, foreign, next) {
        if (!all && foreign->seen_in == core->partition->scheduler.polls)
            continue;
        calendar_remove(core->partition->calendar, &foreign->occupant);
        claims_review_under(core, &foreign->occupant);
        freed_note(core, &foreign->occupant);
        HASH_DEL(core->partition->scheduler.foreign_occupants, foreign);
        nodeset_free(foreign->occupant.nodes);
        free(foreign->occupant.recurrence);
        free(foreign->occupant.amount);
        free(foreign->occupant.licenses);
        free(foreign);
    }
}

static void place_native(struct core *core, const Native *native, const char *holder)
{
    struct occupant model = {native->start,
                             native->end,
                             .use = USE_FOREIGN,
                             .holder = holder,
                             .label = arena_printf(core->arena, "%s%s",
                                                   native->maintenance ? "" : "reservation ",
                                                   text_shorten(core->arena, native->name, 60)),
                             .maintenance = native->maintenance,
                             .native = native->name,
                             .licenses = native->licenses[0] ? native->licenses : NULL};
    place_foreign(core, model, native->nodes, native->amount, native);
}

/* Earlier releases adopted a part of a host as the whole, and let people add licences by hand. So
 * in a reservation of whole nodes neither is a difference. Such licences count as someone else's.
 */
static void leave_unbooked_resources(struct core *core, Native *native, const char *id)
{
    const struct entry *entry = entry_find(core, id);
    if (!entry || !entry->partition->claims || entry->partition->has_had_resources)
        return;
    Native added = *native;
    added.nodes = native->amount = native->licenses = "";
    if (!added.licenses[0])
        return;
    place_native(core, &added, id);
    if (!core->config->capabilities.chooses_names)
        native->additions =
            arena_printf(core->partition->scheduler.arena, "%s%sLicenses=%s", native->additions,
                         native->additions[0] ? " " : "", added.licenses);
}

static void take_own_native(struct core *core, Native *native)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    struct natives_by_id *named = natives_for_tag(core, native->tag);
    native->description = "";
    PB_ADD(scheduler->arena, named->inventory, natives, native);
    if (native->amount[0] || native->licenses[0])
        leave_unbooked_resources(core, native, named->id);
    if (!names_is_extended(core, native))
        return;
    place_native(core, native, named->id);
    words_add(scheduler->arena, &scheduler->extended,
              arena_printf(scheduler->arena,
                           "%s was extended by hand, until %s UTC; resv leaves it so", native->name,
                           moment_short(core->arena, native->end)));
}

static void take_foreign_native(struct core *core, Native *native)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    struct natives_by_id *named = natives_for_tag(core, native->tag);
    if (native->tag[0] || native->of_other_site)
        words_add(scheduler->arena, &scheduler->foreign_names, names_key(core, native));
    if (named || native->of_other_site)
        words_add(scheduler->arena, &scheduler->lookalikes, native->name);
    if (!named)
        PB_ADD(scheduler->arena, scheduler->all, natives, native);
    /* It may belong to a reservation of the lost store, and must not keep that one from holding its
     * nodes again. */
    bool maybe_ours = named && !inventory_is_ours(core, named);
    if (maybe_ours)
        PB_ADD(scheduler->arena, named->inventory, natives, native);
    place_native(core, native, maybe_ours && core->identity->replaces_lost ? named->id : "");
}

static void take_natives(struct core *core, const Inventory *inventory)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    PB_EACH (Native, listed, inventory, natives) {
        Native *native = pb_copy(scheduler->arena, listed);
        const char *tag = names_recognise(core, native);
        native->tag = tag ? arena_strdup(scheduler->arena, tag) : native->tag;
        (tag ? take_own_native : take_foreign_native)(core, native);
    }
    words_sort(&scheduler->foreign_names);
}

/* Indexes the job under its reservation, and gives it its native's tag. Returns NULL if it is in
 * none of resv's natives. */
static struct natives_by_id *index_job(struct core *core, Job *job)
{
    struct arena *arena = core->partition->scheduler.arena;
    const char *tag = names_tag_of(core, job->native);
    struct natives_by_id *named = natives_for_tag(core, tag ? tag : job->native);
    if (!named || (inventory_is_name_taken(core, job->native) && inventory_is_ours(core, named)))
        return NULL;
    if (job->stranded) {
        if (!words_have(named->stranded.items, named->stranded.count, job->native))
            words_add(arena, &named->stranded, job->native);
        return NULL;
    }
    job->native = tag ? arena_strdup(arena, tag) : job->native;
    PB_ADD(arena, named->inventory, jobs, job);
    return named;
}

/* A scheduler ends a job with its reservation, or a set time later, whatever the job's limit. In a
 * flexible one it does not. */
static int64_t end_of(struct core *core, const struct natives_by_id *named, const Job *job)
{
    int64_t end = 0;
    PB_EACH (Native, native, named->inventory, natives)
        end = text_equal(native->tag, job->native) && !native->access->flex ? MAX(end, native->end)
                                                                            : end;
    if (!end || end + core->partition->scheduler.all->overrun >= job->end)
        return job->end;
    nodeset_add_all(core->partition->scheduler.overlong,
                    machine_parse(core->arena, core->partition->machine, job->nodes));
    return end + core->partition->scheduler.all->overrun;
}

/* Returns the reservation that the job runs within; NULL if there is none, or if it may go beyond.
 */
static const Native *enclosing_native(struct core *core, const struct natives_by_id *named,
                                      const Job *job)
{
    const Inventory *natives = named ? named->inventory : core->partition->scheduler.all;
    for (size_t i = 0; job->native[0] && i < natives->n_natives; i++) {
        const Native *native = natives->natives[i];
        if (text_equal(named ? native->tag : native->name, job->native) &&
            native->start <= core->clock->now)
            return native->access->flex ? NULL : native;
    }
    return NULL;
}

/* A job's licences are an occupant of their own, since its reservation may not have them. */
static void place_job(struct core *core, struct occupant model, const Job *job,
                      const Native *within)
{
    /* Only a share stands for the job's CPUs. A whole node keeps everyone off by itself, and may
     * leave the reservation while the job runs. */
    struct running_job running = {job->id, job->start,
                                  within && within->amount[0] ? within->end : 0};
    model.job = &running;
    place_foreign(core, model, job->nodes, job->amount, NULL);
    if (!job->licenses[0])
        return;
    running.covered_until =
        within && counts_cover(core->arena, within->licenses, job->licenses) ? within->end : 0;
    model.licenses = job->licenses;
    place_foreign(core, model, "", "", NULL);
}

static void take_jobs(struct core *core, const Inventory *inventory)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    PB_EACH (Job, listed, inventory, jobs) {
        Job *job = pb_copy(scheduler->arena, listed);
        job->partition = pb_text(core->self->name);
        PB_ADD(scheduler->arena, scheduler->all, jobs, job);
        const struct natives_by_id *named = index_job(core, job);
        if (!job->running)
            continue;
        bool inside = named && (inventory_is_ours(core, named) || core->identity->replaces_lost);
        int64_t soon = (core->clock->now / LATE_JOB_SECONDS + 1) * LATE_JOB_SECONDS,
                end = inside ? end_of(core, named, job) : job->end;
        struct occupant model = {
            0,
            end > core->clock->now ? end : soon,
            .use = USE_JOB,
            .holder = inside ? named->id : "",
            .label = arena_printf(core->arena, "job %s", text_shorten(core->arena, job->id, 60)),
            .slot = inside ? record_slot_of_tag(job->native, named->id) : 0,
            .native = job->native};
        place_job(core, model, job,
                  job->amount[0] || job->licenses[0] ? enclosing_native(core, named, job) : NULL);
    }
}

/* A scheduler that has just started has heard from no node yet. Nodes that were usable at the last
 * poll stay usable, and so do booked nodes if this is the first poll. */
static NodeGroup *never_heard_overlay(struct core *core, const Inventory *inventory)
{
    struct arena *arena = core->arena;
    NodeGroup *overlay = PB_NEW(arena, node_group);
    struct hostset unheard = {0};
    PB_EACH (NodeGroup, group, inventory, groups)
        if (group->unheard)
            unheard = hostset_union(arena, unheard, hostset_parse(arena, group->nodes));
    if (!unheard.count)
        return overlay;
    nodeset *trusted = nodeset_copy(arena, machine_usable(core->partition->machine));
    struct occupants booked =
        nodeset_is_empty(machine_present(core->partition->machine))
            ? calendar_during(arena, core->partition->calendar, core->clock->now, TIME_FOREVER)
            : (struct occupants){0};
    for (size_t i = 0; i < booked.count; i++)
        nodeset_add_all(trusted, booked.items[i]->nodes);
    unheard =
        hostset_minus(arena, unheard,
                      hostset_parse(arena, machine_fold(arena, core->partition->machine, trusted)));
    overlay->nodes = hostset_fold(arena, unheard);
    overlay->unusable = "not responding";
    return overlay;
}

static void take_nodes(struct core *core, const Inventory *inventory)
{
    Policy view = POLICY__INIT;
    PB_EACH (NodeGroup, overlay, core->config->policy, overlays)
        PB_ADD(core->arena, &view, overlays, overlay);
    PB_ADD(core->arena, &view, overlays, core->partition->hooks->unhealthy_nodes(core));
    PB_ADD(core->arena, &view, overlays, never_heard_overlay(core, inventory));
    uint64_t hash = hash_text(0, inventory->default_queue);
    for (size_t i = 0; i < inventory->n_groups + view.n_overlays; i++) {
        Bytes bytes =
            pb_pack(core->arena, i < view.n_overlays ? view.overlays[i]
                                                     : inventory->groups[i - view.n_overlays]);
        hash = hash_bytes(hash, bytes.data, bytes.len);
    }
    PB_EACH (Queue, queue, inventory, queues) {
        Bytes bytes = pb_pack(core->arena, queue);
        hash = hash_bytes(hash, bytes.data, bytes.len);
    }
    Bytes unsupported = pb_pack(core->arena, inventory->unsupported);
    hash = hash_text(hash_bytes(hash, unsupported.data, unsupported.len), inventory->licenses);
    if (hash == core->partition->scheduler.groups_hash)
        return;
    if (!text_equal(inventory->licenses, machine_licenses(core->partition->machine))) {
        claims_review_licensed(core, 0, TIME_FOREVER);
        freed_note_all_times(core);
    }
    core->partition->scheduler.groups_hash = hash;
    const nodeset *before = nodeset_copy(core->arena, machine_present(core->partition->machine));
    const nodeset *changed = machine_update(core->arena, core->partition->machine, inventory,
                                            view.overlays, view.n_overlays);
    /* The order of the nodes is stored, so that a restart gives them the same neighbours. */
    const nodeset *present = machine_present(core->partition->machine);
    if (!roaring_bitmap_equals(before, present))
        persist_text(core, NODES_KEY, machine_fold(core->arena, core->partition->machine, present));
    claims_on_nodes_changed(core, changed);
    if (nodeset_is_empty(changed) ||
        roaring_bitmap_intersect(changed, machine_usable(core->partition->machine)))
        freed_note_all_times(core);
}

static void clear(struct core *core)
{
    HASH_CLEAR(hh, core->partition->scheduler.natives_by_id);
    arena_reset(core->partition->scheduler.arena);
    core->partition->scheduler.all = PB_NEW(core->partition->scheduler.arena, inventory);
    core->partition->scheduler.foreign_names = core->partition->scheduler.lookalikes =
        core->partition->scheduler.extended = (struct words){0};
    core->partition->scheduler.overlong = nodeset_new(core->partition->scheduler.arena);
}

static void take_all(struct core *core, const Inventory *inventory)
{
    struct scheduler *scheduler = &core->partition->scheduler;
    clear(core);
    scheduler->all->idle_limit = inventory->idle_limit;
    scheduler->all->overrun = inventory->overrun;
    scheduler->all->hides = arena_strdup(scheduler->arena, inventory->hides);
    scheduler->all->hides_nodes = inventory->hides_nodes;
    scheduler->has_restarted = identity_note_scheduler_start(core, inventory->started_at);
    core->partition->hooks->on_change(core);
    take_nodes(core, inventory);
    take_natives(core, inventory);
    take_jobs(core, inventory);
    remove_foreign(core, false);

    struct words unknown = {0};
    for (const struct natives_by_id *named = scheduler->natives_by_id; named;
         named = named->hh.next) {
        if (inventory_is_ours(core, named) && named->inventory->n_natives)
            native_state_track(core, entry_find(core, named->id));
        else if (named->inventory->n_natives)
            words_add(core->arena, &unknown, named->id);
    }
    reconcile_on_inventory(core);
    recovery_on_inventory(core, unknown);
    core->partition->accounting.has_accounting = inventory->has_accounting;
    accounting_on_poll(core);
}

void inventory_on_poll(struct core *core, const Inventory *inventory, const char *why)
{
    polling_on_result(core, inventory, why, take_all);
}

void inventory_destroy(struct core *core)
{
    remove_foreign(core, true);
    HASH_CLEAR(hh, core->partition->scheduler.natives_by_id);
    arena_destroy(core->partition->scheduler.arena);
}
