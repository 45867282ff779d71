#include "partition/diagnosis.h"

#include "partition/adoption.h"
#include "partition/inventory.h"
#include "partition/offers.h"
#include "paxos/register.h"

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
    bool lasting;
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

static bool impairs(struct core *core, const struct occupant *obstacle, const struct claim *claim)
{
    const char *adopted =
        claim->entry->partition->adoption ? claim->entry->partition->adoption->name : claim->adopts;
    if (obstacle->use == USE_HELD || text_equal(obstacle->holder, claim->entry->id) ||
        (adopted && text_equal(text_or_empty(obstacle->native), adopted)))
        return false;
    if (obstacle->use != USE_JOB)
        return true;
    /* A job in another reservation ends with it, unless the scheduler lets jobs overrun. */
    return claim->entry->partition->kind != KIND__JOB &&
           (!obstacle->holder[0] || inventory_foreign(core)->overrun) &&
           obstacle->end > MAX(core->clock->now, claim->occupant.start) + JOB_OVERRUN_SECONDS;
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
            !impairs(core, obstacle, diagnosis->claim))
            continue;
        bool is_booked = obstacle->maintenance || obstacle->use == USE_FOREIGN;
        note(diagnosis, nodeset_and(arena, obstacle->nodes, own->nodes),
             obstacle->shares ? CAUSE_SHARED
             : is_booked      ? CAUSE_LASTING
                              : CAUSE_TEMPORARY,
             arena_printf(arena, "%s %s",
                          obstacle->maintenance           ? "under maintenance"
                          : obstacle->shares              ? "overlapped by"
                          : obstacle->use == USE_SHORTAGE ? "cannot start:"
                                                          : "taken by",
                          occupant_label(obstacle, peers_are_private(core))));
    }
}

void diagnose(struct core *core, const struct claim *claim, struct filter_memo *memo, Shard *shard)
{
    struct diagnosis diagnosis = {core, claim, nodeset_new(core->arena), {0}, false};
    check_condition(&diagnosis);
    check_request(&diagnosis, memo);
    check_obstacles(&diagnosis);
    words_sort(&diagnosis.causes);
    shard->impaired = machine_fold(core->arena, core->partition->machine, diagnosis.impaired);
    shard->trouble = text_join(core->arena, diagnosis.causes.items,
                               MIN(diagnosis.causes.count, CAUSES_NAMED_MAX), ", ");
    shard->lasting = diagnosis.lasting;
}
