#include "core/inventory.h"

#include "base/hash.h"
#include "base/hostlist.h"
#include "base/moment.h"
#include "core/claims.h"
#include "core/entry.h"
#include "core/health.h"
#include "core/names.h"
#include "core/offers.h"
#include "core/persist.h"
#include "core/reconcile.h"
#include "core/takeback.h"
#include "core/upkeep.h"

/* A job that is past its limit still has its nodes. */
#define LATE_JOB_SECONDS 60

/* A job, or a reservation that is not ours, as it stands in the calendar. */
struct stranger {
    struct occupant occupant;
    UT_hash_handle hh;
    uint64_t key; /* a hash of all that it is, so that an unchanged one costs little */
    uint64_t seen_in;
    char holder[ID_LENGTH_MAX + 1];
    char label[]; /* and after it, the native */
};

/* The natives and jobs that are named after one id. */
struct namesake {
    UT_hash_handle hh;
    Inventory *things;
    struct words stranded; /* the reservations that have ended under queued jobs */
    char id[ID_LENGTH_MAX + 1];
};

static struct namesake *find_namesake(struct core *core, const char *id)
{
    struct namesake *found;
    HASH_FIND_STR(core->scheduler.namesakes, id, found);
    return found;
}

/* NULL if the tag is not named after an id. */
static struct namesake *namesake_of(struct core *core, const char *tag)
{
    char id[ID_LENGTH_MAX + 1];
    if (!id_of_native(tag, id))
        return NULL;
    struct namesake *namesake = find_namesake(core, id);
    if (!namesake) {
        namesake = ARENA_NEW(core->scheduler.arena, struct namesake);
        namesake->things = PB_NEW(core->scheduler.arena, inventory);
        memcpy(namesake->id, id, sizeof id);
        HASH_ADD_STR(core->scheduler.namesakes, id, namesake);
    }
    return namesake;
}

static bool is_ours(struct core *core, const struct namesake *namesake)
{
    const struct entry *entry = namesake ? entry_find(core, namesake->id) : NULL;
    return entry && entry->has_natives;
}

/* `native` is NULL for a job. */
static void place_stranger(struct core *core, struct occupant model, const char *nodes,
                           const Native *native)
{
    int64_t recurs = native ? native->recurrence : 0;
    model.shares = native && ((native->overlaps && !native->maintenance) ||
                              recurs == NATIVE__RECURRENCE__FLOATING);
    /* One that floats has another window at every look. */
    int64_t grain = recurs == NATIVE__RECURRENCE__FLOATING ? MINUTE : 1;
    int64_t facts[] = {model.start / grain, model.end / grain, model.use, model.maintenance,
                       model.slot,          model.shares,      recurs};
    uint64_t key = hash_text(
        hash_text(hash_text(hash_numbers(hash_text(0, model.native), facts, COUNT_OF(facts)),
                            model.label),
                  model.holder),
        nodes);
    struct stranger *stranger;
    HASH_FIND(hh, core->scheduler.strangers, &key, sizeof key, stranger);
    if (!stranger && model.start < model.end) {
        stranger = must_alloc(sizeof *stranger + strlen(model.label) + strlen(model.native) + 2);
        stranger->key = key;
        stranger->occupant = model;
        stranger->occupant.label = memcpy(stranger->label, model.label, strlen(model.label));
        stranger->occupant.native =
            memcpy(stranger->label + strlen(model.label) + 1, model.native, strlen(model.native));
        stranger->occupant.holder = memcpy(stranger->holder, model.holder, strlen(model.holder));
        stranger->occupant.nodes = nodeset_keep(machine_enrol(core->arena, core->machine, nodes));
        if (recurs) {
            stranger->occupant.recurrence = recurrence_create(native, core->now);
            stranger->occupant.end = TIME_MAX;
        }
        HASH_ADD(hh, core->scheduler.strangers, key, sizeof key, stranger);
        calendar_add(core->calendar, &stranger->occupant);
        claims_review_under(core, &stranger->occupant);
    }
    if (stranger)
        stranger->seen_in = core->scheduler.polls;
}

static void remove_strangers(struct core *core, bool all)
{
    struct stranger *stranger, *next;
    HASH_ITER (hh, core->scheduler.strangers, stranger, next) {
        if (!all && stranger->seen_in == core->scheduler.polls)
            continue;
        calendar_remove(core->calendar, &stranger->occupant);
        claims_review_under(core, &stranger->occupant);
        offers_note_freed(core);
        HASH_DEL(core->scheduler.strangers, stranger);
        nodeset_free(stranger->occupant.nodes);
        free(stranger->occupant.recurrence);
        free(stranger);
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
                             .native = native->name};
    place_stranger(core, model, native->nodes, native);
}

static void take_own_native(struct core *core, Native *native)
{
    struct scheduler *scheduler = &core->scheduler;
    struct namesake *namesake = namesake_of(core, native->tag);
    native->description = "";
    PB_ADD(scheduler->arena, namesake->things, natives, native);
    if (!names_is_extended(core, native))
        return;
    place_native(core, native, namesake->id);
    words_add(scheduler->arena, &scheduler->extended,
              arena_printf(scheduler->arena, "%s was extended by hand, until %s UTC; that stands",
                           native->name, moment_short(core->arena, native->end)));
}

static void take_others_native(struct core *core, Native *native)
{
    struct scheduler *scheduler = &core->scheduler;
    struct namesake *namesake = namesake_of(core, native->tag);
    if (native->tag[0] || native->of_other_site)
        words_add(scheduler->arena, &scheduler->taken, names_key(core, native));
    if (namesake || native->of_other_site)
        words_add(scheduler->arena, &scheduler->lookalikes, native->name);
    if (!namesake)
        PB_ADD(scheduler->arena, scheduler->all, natives, native);
    /* It may be the lost store's, and must not block that reservation from holding it again. */
    bool maybe_ours = namesake && !is_ours(core, namesake);
    if (maybe_ours)
        PB_ADD(scheduler->arena, namesake->things, natives, native);
    place_native(core, native, maybe_ours && core->identity.replaces_lost ? namesake->id : "");
}

static void take_natives(struct core *core, const Inventory *inventory)
{
    struct scheduler *scheduler = &core->scheduler;
    PB_EACH (Native, listed, inventory, natives) {
        Native *native = pb_copy(scheduler->arena, listed);
        const char *tag = names_recognise(core, native);
        native->tag = tag ? arena_strdup(scheduler->arena, tag) : native->tag;
        (tag ? take_own_native : take_others_native)(core, native);
    }
    words_sort(&scheduler->taken);
}

/* Gives the job the tag of its native. NULL if it is in none of resv's. */
static struct namesake *file_job(struct core *core, Job *job)
{
    struct arena *arena = core->scheduler.arena;
    const char *tag = names_tag_of(core, job->native);
    struct namesake *namesake = namesake_of(core, tag ? tag : job->native);
    if (!namesake || (inventory_is_name_taken(core, job->native) && is_ours(core, namesake)))
        return NULL;
    if (job->stranded) {
        if (!words_have(namesake->stranded.items, namesake->stranded.count, job->native))
            words_add(arena, &namesake->stranded, job->native);
        return NULL;
    }
    job->native = tag ? arena_strdup(arena, tag) : job->native;
    PB_ADD(arena, namesake->things, jobs, job);
    return namesake;
}

/* A scheduler ends a job with its reservation, or a set time later, whatever the job's limit. */
static int64_t end_of(struct core *core, const struct namesake *namesake, const Job *job)
{
    int64_t end = 0;
    PB_EACH (Native, native, namesake->things, natives)
        end = text_equal(native->tag, job->native) ? MAX(end, native->end) : end;
    if (!end || end + core->scheduler.all->overrun >= job->end)
        return job->end;
    nodeset_add_all(core->scheduler.overlong,
                    machine_parse(core->arena, core->machine, job->nodes));
    return end + core->scheduler.all->overrun;
}

static void take_jobs(struct core *core, const Inventory *inventory)
{
    struct scheduler *scheduler = &core->scheduler;
    PB_EACH (Job, listed, inventory, jobs) {
        Job *job = pb_copy(scheduler->arena, listed);
        job->partition = core->self->name;
        PB_ADD(scheduler->arena, scheduler->all, jobs, job);
        const struct namesake *namesake = file_job(core, job);
        if (!job->running)
            continue;
        bool inside = namesake && (is_ours(core, namesake) || core->identity.replaces_lost);
        int64_t soon = (core->now / LATE_JOB_SECONDS + 1) * LATE_JOB_SECONDS,
                end = inside ? end_of(core, namesake, job) : job->end;
        struct occupant model = {
            0,
            end > core->now ? end : soon,
            .use = USE_JOB,
            .holder = inside ? namesake->id : "",
            .label = arena_printf(core->arena, "job %s", text_shorten(core->arena, job->id, 60)),
            .slot = inside ? record_slot_of_tag(job->native, namesake->id) : 0,
            .native = job->native};
        place_stranger(core, model, job->nodes, NULL);
    }
}

/* A scheduler that has just started has heard from no node. Those that were usable a moment ago,
 * or at this peer's own start are booked, stay so. */
static NodeGroup *never_heard_overlay(struct core *core, const Inventory *inventory)
{
    struct arena *arena = core->arena;
    NodeGroup *overlay = PB_NEW(arena, node_group);
    struct words unheard = {0};
    PB_EACH (NodeGroup, group, inventory, groups)
        if (group->unheard)
            words_add_copies(arena, &unheard, hostlist_names(arena, group->nodes));
    if (!unheard.count)
        return overlay;
    nodeset *known = nodeset_copy(arena, machine_usable(core->machine));
    struct occupants booked = nodeset_is_empty(machine_present(core->machine))
                                  ? calendar_during(arena, core->calendar, core->now, TIME_FOREVER)
                                  : (struct occupants){0};
    for (size_t i = 0; i < booked.count; i++)
        nodeset_add_all(known, booked.items[i]->nodes);
    unheard = hostlist_subtract(arena, unheard,
                                hostlist_names(arena, machine_fold(arena, core->machine, known)));
    overlay->nodes = hostlist_fold(arena, unheard, HOSTLIST_SHORT);
    overlay->unusable = "not responding";
    return overlay;
}

static void take_nodes(struct core *core, const Inventory *inventory)
{
    Policy view = POLICY__INIT;
    PB_EACH (NodeGroup, overlay, core->config.policy, overlays)
        PB_ADD(core->arena, &view, overlays, overlay);
    PB_ADD(core->arena, &view, overlays, health_overlay(core));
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
    if (hash == core->scheduler.groups_hash)
        return;
    core->scheduler.groups_hash = hash;
    const nodeset *before = nodeset_copy(core->arena, machine_present(core->machine));
    const nodeset *changed =
        machine_update(core->arena, core->machine, inventory, view.overlays, view.n_overlays);
    if (!roaring_bitmap_equals(before, machine_present(core->machine)))
        persist_nodes(core);
    claims_on_nodes_changed(core, changed);
    offers_note_freed(core);
}

static void clear(struct core *core)
{
    HASH_CLEAR(hh, core->scheduler.namesakes);
    arena_reset(core->scheduler.arena);
    core->scheduler.all = PB_NEW(core->scheduler.arena, inventory);
    core->scheduler.taken = core->scheduler.lookalikes = core->scheduler.extended =
        (struct words){0};
    core->scheduler.overlong = nodeset_new(core->scheduler.arena);
}

void inventory_take(struct core *core, const Inventory *inventory)
{
    struct scheduler *scheduler = &core->scheduler;
    clear(core);
    scheduler->all->idle_limit = inventory->idle_limit;
    scheduler->all->overrun = inventory->overrun;
    scheduler->has_restarted = inventory->started_at != core->identity.scheduler_started_at;
    core->identity.scheduler_started_at = inventory->started_at;
    if (scheduler->has_restarted)
        persist_identity(core);
    upkeep_soon(core);
    take_nodes(core, inventory);
    take_natives(core, inventory);
    take_jobs(core, inventory);
    remove_strangers(core, false);

    struct words unknown = {0};
    for (const struct namesake *namesake = scheduler->namesakes; namesake;
         namesake = namesake->hh.next) {
        if (is_ours(core, namesake) && namesake->things->n_natives)
            reconcile_track(core, entry_find(core, namesake->id));
        else if (namesake->things->n_natives)
            words_add(core->arena, &unknown, namesake->id);
    }
    reconcile_on_inventory(core);
    takeback_on_inventory(core, unknown);
}

void inventory_destroy(struct core *core)
{
    remove_strangers(core, true);
    HASH_CLEAR(hh, core->scheduler.namesakes);
    arena_destroy(core->scheduler.arena);
}

const Job *inventory_find_job(struct core *core, const char *job_id)
{
    if (core->scheduler.all)
        PB_EACH (Job, job, core->scheduler.all, jobs)
            if (text_equal(job->id, job_id) || text_equal(job->alias, job_id))
                return job;
    return NULL;
}

Job **inventory_jobs_of(struct core *core, const char *id, size_t *count)
{
    const struct namesake *namesake = find_namesake(core, id);
    *count = namesake ? namesake->things->n_jobs : 0;
    return namesake ? namesake->things->jobs : NULL;
}

static uint32_t booked_size(struct core *core, const char *id, uint32_t slot)
{
    const struct entry *entry = entry_find(core, id);
    for (const struct claim *claim = entry ? entry->claims : NULL; claim; claim = claim->next)
        if (claim->occupant.slot == slot && claim_is_committed(claim))
            return nodeset_count(claim->occupant.nodes);
    return 0;
}

struct slot_jobs inventory_slot_jobs(struct core *core, const char *id, uint32_t slot)
{
    struct slot_jobs found = {0};
    size_t count;
    Job **jobs = inventory_jobs_of(core, id, &count);
    uint32_t size = count ? booked_size(core, id, slot) : 0;
    for (size_t i = 0; i < count; i++) {
        if (record_slot_of_tag(jobs[i]->native, id) != slot)
            continue;
        found.count++;
        found.waiting += !jobs[i]->running;
        if (!jobs[i]->running && jobs[i]->node_count <= size)
            found.largest_waiting = MAX(found.largest_waiting, jobs[i]->node_count);
    }
    return found;
}

const Inventory *inventory_natives_of(struct core *core, const char *id)
{
    const struct namesake *namesake = find_namesake(core, id);
    return namesake && namesake->things->n_natives ? namesake->things : NULL;
}

struct words inventory_stranded_in(struct core *core, const char *id)
{
    const struct namesake *namesake = find_namesake(core, id);
    return namesake ? namesake->stranded : (struct words){0};
}

bool inventory_is_name_taken(struct core *core, const char *name)
{
    return words_have_sorted(core->scheduler.taken, name);
}

bool inventory_has_stranger(struct core *core, const char *id)
{
    return inventory_is_name_taken(core, id) ||
           (inventory_natives_of(core, id) && !is_ours(core, find_namesake(core, id)));
}

const Inventory *inventory_foreign(struct core *core)
{
    return core->scheduler.all ? core->scheduler.all : PB_NEW(core->arena, inventory);
}
