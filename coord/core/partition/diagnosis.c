#include "partition/diagnosis.h"

#include "partition/adoption.h"
#include "partition/inventory.h"
#include "partition/native_state.h"
#include "partition/offers.h"
#include "partition/op_evict.h"
#include "paxos/register.h"
#include "plan/counts.h"
#include "plan/load.h"

/* A job that ends a little late is no reason to move a reservation. */
#define JOB_OVERRUN_SECONDS 180
#define CAUSES_NAMED_MAX 3

enum cause {
    CAUSE_TEMPORARY,
    CAUSE_LASTING,
    CAUSE_SHARED, /* the overlap is deliberate, so the nodes are not replaced */
};

struct diagnosis {
    struct core *core;
    const struct claim *claim;
    nodeset *impaired;
    struct words causes;
    bool lasting, is_displaced;
};

static void note(struct diagnosis *diagnosis, const nodeset *nodes, enum cause cause,
                 const char *what)
{
    struct core *core = diagnosis->core;
    if (nodeset_is_empty(nodes))
        return;
    if (cause != CAUSE_SHARED)
        nodeset_add_all(diagnosis->impaired, nodes);
    diagnosis->lasting |= cause == CAUSE_LASTING;
    words_add(
        core->arena, &diagnosis->causes,
        arena_printf(core->arena, "%s %s",
                     text_shorten(core->arena,
                                  machine_fold(core->arena, core->partition->machine, nodes), 80),
                     what));
}

static void check_condition(struct diagnosis *diagnosis)
{
    struct core *core = diagnosis->core;
    struct arena *arena = core->arena;
    const struct occupant *own = &diagnosis->claim->occupant;
    struct words queues = claim_queues(arena, diagnosis->claim);
    if (!queues.count &&
        roaring_bitmap_is_subset(own->nodes, machine_usable(core->partition->machine)))
        return;
    const nodeset *present =
        nodeset_and(arena, own->nodes, machine_present(core->partition->machine));
    const nodeset *queued =
        queues.count ? queues_nodes(arena, core->partition->machine, queues, false) : NULL;
    const nodeset *stopped =
        queued ? nodeset_minus(arena, queued,
                               queues_nodes(arena, core->partition->machine, queues, true))
               : NULL;
    struct view view = offers_view(core, "", KIND__ADVANCE, NULL, NULL);
    const nodeset *out =
        nodeset_minus(arena, own->nodes, vacancy_usable(arena, &view, stopped, own->start));
    const nodeset *broken = nodeset_minus(arena, out, machine_usable(core->partition->machine));
    if (!nodeset_is_empty(broken))
        words_add(arena, &diagnosis->causes,
                  machine_explain(arena, core->partition->machine, broken));
    nodeset_add_all(diagnosis->impaired, broken);
    diagnosis->lasting |= nodeset_count(present) < nodeset_count(own->nodes);
    if (!queued)
        return;
    note(diagnosis, nodeset_minus(arena, out, broken), CAUSE_TEMPORARY,
         "in a queue that is not up");
    note(diagnosis, nodeset_minus(arena, present, queued), CAUSE_LASTING,
         arena_printf(arena, "no longer in queue %s", diagnosis->claim->queues));
}

/* The site's rules and NoSchedule taints only keep new reservations off a node, so they are not
 * checked here. */
static void check_request(struct diagnosis *diagnosis, struct filter_memo *memo)
{
    struct core *core = diagnosis->core;
    struct arena *arena = core->arena;
    const struct occupant *own = &diagnosis->claim->occupant;
    const Record *record = claim_is_committed(diagnosis->claim)
                               ? register_chosen(core, diagnosis->claim->entry)
                               : NULL;
    const Slot *slot = record ? record_slot(record, own->slot) : NULL;
    if (!slot)
        return;
    const Filter *filter = slot_need(record, slot)->filter;
    if (memo->filter != filter)
        *memo = (struct filter_memo){filter};
    if (roaring_bitmap_intersect(own->nodes, machine_tainted(core->partition->machine))) {
        if (!memo->evicted)
            memo->evicted = fit_find(arena, core->partition->machine, core->config->policy, filter,
                                     record->spec->kind)
                                .evicted;
        note(diagnosis, nodeset_and(arena, own->nodes, memo->evicted), CAUSE_LASTING,
             "tainted NoExecute");
    }
    if (!protobuf_c_message_get_packed_size(&filter->base))
        return;
    if (!memo->fitting)
        memo->fitting = fit_find(arena, core->partition->machine, NULL, filter, KIND__JOB).nodes;
    nodeset *unfit = nodeset_and(arena, own->nodes, machine_present(core->partition->machine));
    nodeset_remove_all(unfit, diagnosis->impaired);
    nodeset_remove_all(unfit, memo->fitting);
    if (!nodeset_is_empty(unfit))
        note(diagnosis, unfit, CAUSE_LASTING,
             arena_printf(
                 arena, "changed (%s)",
                 fit_explain(arena, core->partition->machine, NULL, filter, KIND__JOB, unfit)));
}

/* The node may have left the job's reservation, which can then be extended without it. */
static bool runs_within_claim(struct core *core, const struct occupant *job)
{
    const struct entry *entry = job->holder[0] ? entry_find(core, job->holder) : NULL;
    const struct claim *claim = entry ? entry->partition->claims : NULL;
    while (claim && !(claim->occupant.slot == job->slot &&
                      roaring_bitmap_is_subset(job->nodes, claim->occupant.nodes)))
        claim = claim->next;
    return claim || (entry && !entry->partition->claims);
}

static bool impairs(struct core *core, const struct occupant *obstacle, const struct claim *claim)
{
    const char *adopted =
        claim->entry->partition->adoption ? claim->entry->partition->adoption->name : claim->adopts;
    if (obstacle->use == USE_HELD || text_equal(obstacle->holder, claim->entry->id) ||
        (adopted && text_equal(text_or_empty(obstacle->native), adopted)))
        return false;
    if (obstacle->use != USE_JOB)
        return true;
    if (claim->occupant.is_urgent)
        return false;
    /* A job in another reservation ends with it, unless the scheduler lets jobs overrun. */
    return claim->entry->partition->kind != KIND__JOB &&
           obstacle->end > MAX(core->clock->now, claim->occupant.start) + JOB_OVERRUN_SECONDS &&
           (inventory_foreign(core)->overrun || !runs_within_claim(core, obstacle));
}

static void check_obstacles(struct diagnosis *diagnosis)
{
    struct core *core = diagnosis->core;
    struct arena *arena = core->arena;
    const struct occupant *own = &diagnosis->claim->occupant;
    struct occupants obstacles = calendar_obstacles(arena, core->partition->calendar,
                                                    MAX(own->start, core->clock->now), own->end);
    for (size_t i = 0; i < obstacles.count; i++) {
        const struct occupant *obstacle = obstacles.items[i];
        if (!roaring_bitmap_intersect(obstacle->nodes, own->nodes) ||
            (own->amount && obstacle->amount) || !impairs(core, obstacle, diagnosis->claim))
            continue;
        bool is_booked =
            obstacle->maintenance || obstacle->is_urgent || obstacle->use == USE_FOREIGN;
        diagnosis->is_displaced |= obstacle->is_urgent;
        note(diagnosis, nodeset_and(arena, obstacle->nodes, own->nodes),
             obstacle->shares ? CAUSE_SHARED
             : is_booked      ? CAUSE_LASTING
                              : CAUSE_TEMPORARY,
             arena_printf(arena, "%s %s",
                          obstacle->maintenance           ? "under maintenance"
                          : obstacle->is_urgent           ? "taken by the urgent reservation"
                          : obstacle->shares              ? "overlapped by"
                          : obstacle->use == USE_SHORTAGE ? "cannot start:"
                                                          : "taken by",
                          occupant_label(obstacle, peers_are_private(core))));
    }
}

/* Those of `around` that count against the claim from now on. It reuses their array. */
static struct occupants others_among(const struct diagnosis *diagnosis, struct occupants around)
{
    struct core *core = diagnosis->core;
    const struct occupant *own = &diagnosis->claim->occupant;
    struct occupants others = {around.items, 0};
    for (size_t i = 0; i < around.count; i++)
        if (around.items[i]->start < own->end &&
            around.items[i]->end > MAX(own->start, core->clock->now) &&
            !occupant_is_undecided(around.items[i]) &&
            load_counts_before(around.items[i], own->end) &&
            impairs(core, around.items[i], diagnosis->claim))
            others.items[others.count++] = around.items[i];
    return others;
}

/* How much a job has of each of several nodes is only an estimate, so such a job does not count. */
static void check_shared_nodes(struct diagnosis *diagnosis)
{
    struct core *core = diagnosis->core;
    struct arena *arena = core->arena;
    const struct occupant *own = &diagnosis->claim->occupant;
    struct occupants others =
                         others_among(diagnosis, calendar_on_nodes(arena, core->partition->calendar,
                                                                   own->nodes)),
                     sharers = {others.items, 0};
    for (size_t i = 0; i < others.count; i++)
        if (others.items[i]->amount &&
            (!others.items[i]->job || nodeset_count(others.items[i]->nodes) == 1))
            sharers.items[sharers.count++] = others.items[i];
    struct crowds crowds = load_by_node(arena, sharers, own->nodes);
    nodeset *overbooked = nodeset_new(arena);
    const char *lacking = "", *tag = record_native_tag(arena, own->holder, own->slot);
    bool finds_no_cores = core->config->capabilities.fixes_cores &&
                          native_state_failure(core, diagnosis->claim->entry, tag)[0] &&
                          !native_state_native(core, diagnosis->claim->entry, tag);
    for (const struct crowd *crowd = crowds.items; crowd && crowd < crowds.items + crowds.count;
         crowd++) {
        const NodeGroup *group = machine_group_of(core->partition->machine, crowd->node);
        const char *here =
            group ? load_shortage(arena, group, crowd->occupants, own->amount, finds_no_cores)
                  : NULL;
        if (here)
            roaring_bitmap_add(overbooked, crowd->node);
        lacking = here ? here : lacking;
    }
    note(diagnosis, overbooked, CAUSE_LASTING, arena_printf(arena, "short of %s", lacking));
}

/* Jobs give their licences back by themselves, and the scheduler keeps new ones from taking these.
 */
static bool lacks_licenses(struct diagnosis *diagnosis)
{
    struct core *core = diagnosis->core;
    struct arena *arena = core->arena;
    struct occupants others = others_among(
                         diagnosis, calendar_with_licenses(arena, core->partition->calendar)),
                     booked = {others.items, 0};
    for (size_t i = 0; i < others.count; i++)
        if (others.items[i]->licenses && !others.items[i]->job)
            booked.items[booked.count++] = others.items[i];
    struct counts own = counts_read(arena, diagnosis->claim->occupant.licenses);
    size_t before = diagnosis->causes.count;
    for (size_t i = 0; i < own.count; i++) {
        const struct counted *item = &own.items[i];
        uint64_t all = counts_of(machine_licenses(core->partition->machine), item->name),
                 left = all - MIN(all, load_of_license(arena, booked, item->name));
        if (left < item->count)
            words_add(arena, &diagnosis->causes,
                      arena_printf(arena, "%u of its %u %s licences are left", (unsigned)left,
                                   item->count, item->name));
    }
    return diagnosis->causes.count > before;
}

/* The nodes stay, since the operator has chosen them. */
static void check_evictions(struct diagnosis *diagnosis)
{
    struct core *core = diagnosis->core;
    const struct claim *claim = diagnosis->claim;
    if (!op_evict_has_failed(claim))
        return;
    struct occupants jobs = op_evict_jobs(core, claim);
    for (size_t i = 0; i < jobs.count; i++)
        note(diagnosis, nodeset_and(core->arena, jobs.items[i]->nodes, claim->occupant.nodes),
             CAUSE_SHARED,
             arena_printf(core->arena, "still runs %s, which the scheduler would not end",
                          occupant_label(jobs.items[i], peers_are_private(core))));
}

static char *busy_nodes(struct core *core, const struct claim *claim)
{
    const struct occupant *own = &claim->occupant;
    const Record *record =
        own->start <= core->clock->now ? register_chosen(core, claim->entry) : NULL;
    const Slot *slot = record ? record_slot(record, own->slot) : NULL;
    if (!slot || !slot_replaces_busy(record, slot))
        return "";
    struct view view = offers_view(core, own->holder, record->spec->kind, NULL, NULL);
    return machine_fold(
        core->arena, view.machine,
        nodeset_and(core->arena, own->nodes, view_busy_nodes(core->arena, &view, own->slot)));
}

void diagnose(struct core *core, const struct claim *claim, struct filter_memo *memo, Shard *shard)
{
    struct diagnosis diagnosis = {core, claim, nodeset_new(core->arena), .lasting = false};
    check_condition(&diagnosis);
    check_request(&diagnosis, memo);
    check_obstacles(&diagnosis);
    if (claim->occupant.amount)
        check_shared_nodes(&diagnosis);
    check_evictions(&diagnosis);
    shard->lacks_licenses = claim->occupant.licenses && lacks_licenses(&diagnosis);
    shard->is_displaced = diagnosis.is_displaced;
    shard->busy = busy_nodes(core, claim);
    words_add_copies(core->arena, &diagnosis.causes,
                     core->partition->hooks->describe_cloud(core, &claim->occupant, shard));
    words_sort(&diagnosis.causes);
    shard->impaired = machine_fold(core->arena, core->partition->machine, diagnosis.impaired);
    shard->trouble = text_join(core->arena, diagnosis.causes.items,
                               MIN(diagnosis.causes.count, CAUSES_NAMED_MAX), ", ");
    shard->lasting = diagnosis.lasting || shard->lacks_licenses;
}
