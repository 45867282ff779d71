#include "core/natives.h"

#include <inttypes.h>

#include "base/hash.h"
#include "core/claims.h"
#include "core/cloud.h"
#include "core/entry.h"
#include "plan/native.h"

struct area {
    int64_t start, end;
    const nodeset *nodes;
    bool continues; /* it extends time that the reservation already has on these nodes */
};

struct areas {
    struct area *items;
    size_t count;
};

struct wish {
    Native *native;
    const nodeset *nodes;
    const struct claim *claim;
    UT_hash_handle hh;
    const Native *have;
};

struct planner {
    struct core *core;
    struct arena *arena;
    struct entry *entry;
    const Record *record;
    struct wish *wishes; /* by tag */
    struct areas covered;
    struct moves moves;
};

static void add_area(struct planner *planner, struct areas *areas, struct area area)
{
    if (area.start < area.end && area.end > planner->core->now + NATIVE_MARGIN_SECONDS &&
        !nodeset_is_empty(area.nodes))
        ARENA_PUSH(planner->core->arena, areas->items, areas->count, area);
}

static struct areas subtract(struct planner *planner, struct areas areas, const struct area *cut)
{
    struct arena *arena = planner->core->arena;
    struct areas rest = {0};
    for (const struct area *area = areas.items; area && area < areas.items + areas.count; area++) {
        if (area->start >= cut->end || area->end <= cut->start) {
            bool touches =
                area->start == cut->end && roaring_bitmap_is_subset(area->nodes, cut->nodes);
            add_area(
                planner, &rest,
                (struct area){area->start, area->end, area->nodes, area->continues || touches});
            continue;
        }
        const nodeset *common = nodeset_and(arena, area->nodes, cut->nodes);
        add_area(planner, &rest,
                 (struct area){area->start, area->end,
                               nodeset_minus(arena, area->nodes, cut->nodes), area->continues});
        add_area(planner, &rest, (struct area){area->start, cut->start, common, area->continues});
        add_area(planner, &rest, (struct area){cut->end, area->end, common, true});
    }
    return rest;
}

static struct wish *find_wish(struct planner *planner, const char *tag)
{
    struct wish *wish;
    HASH_FIND_STR(planner->wishes, tag, wish);
    return wish;
}

/* Without a tag it is a side native, named after what it is so that it never needs changing. */
static void add_wish(struct planner *planner, const struct claim *claim, struct area area,
                     char *tag)
{
    struct arena *arena = planner->arena;
    Native *native = PB_NEW(arena, native);
    native->nodes = machine_fold(arena, planner->core->machine, area.nodes);
    native->start = area.start;
    native->end = area.end;
    int64_t window[] = {area.start, area.end};
    uint64_t hash = hash_text(hash_numbers(0, window, COUNT_OF(window)), native->nodes);
    native->tag =
        tag ? tag : arena_printf(arena, "%s.h%010" PRIx64, planner->entry->id, hash >> 24);
    native->name = native->tag;
    struct words queues = claim_queues(arena, claim);
    native->queue = queues.count ? queues.items[0] : "";
    native->maintenance = claim->occupant.maintenance;
    native->over_jobs = native->maintenance || area.continues || claim_is_committed(claim) ||
                        planner->entry->id[0] == 'J';
    if (claim_is_committed(claim) && planner->record)
        native->access = pb_copy(arena, planner->record->spec->access);
    struct wish *wish = ARENA_NEW(planner->core->arena, struct wish);
    *wish = (struct wish){.native = native, .nodes = area.nodes, .claim = claim};
    HASH_ADD_KEYPTR(hh, planner->wishes, native->tag, strlen(native->tag), wish);
}

/* Cloud nodes join together once all are up for this reservation, or one by one after its start. */
static const nodeset *live_nodes(struct planner *planner, const struct claim *claim)
{
    struct core *core = planner->core;
    const nodeset *nodes = claim->occupant.nodes,
                  *off = cloud_not_ready(core, nodes, claim->occupant.start);
    if (nodeset_is_empty(off))
        return nodes;
    planner->moves.is_partial = true;
    return nodeset_minus(core->arena, nodes,
                         claim->occupant.start <= core->now ? off
                                                            : cloud_not_ready(core, nodes, NEVER));
}

static void wish_for(struct planner *planner, const struct claim *claim)
{
    const struct occupant *occupant = &claim->occupant;
    const struct scheduler_habits *habits = &planner->core->config.habits;
    if (!claim_is_committed(claim) &&
        (claim->adopts || (occupant->maintenance && habits->maintenance_evicts)))
        return;
    struct area whole = {occupant->start, occupant->end,
                         habits->books_only_live_nodes && !occupant->maintenance
                             ? live_nodes(planner, claim)
                             : occupant->nodes,
                         false};
    struct areas rest = {0};
    add_area(planner, &rest, whole);
    bool cut = false;
    for (size_t i = 0; i < planner->covered.count && !claim_is_committed(claim); i++) {
        const struct area *other = &planner->covered.items[i];
        if (other->start < whole.end && other->end > whole.start &&
            roaring_bitmap_intersect(other->nodes, whole.nodes)) {
            rest = subtract(planner, rest, other);
            cut = true;
        }
    }
    char *tag = record_native_tag(planner->arena, planner->entry->id, occupant->slot);
    for (size_t i = 0; i < rest.count; i++)
        add_wish(planner, claim, rest.items[i], cut || find_wish(planner, tag) ? NULL : tag);
    add_area(planner, &planner->covered, whole);
}

static void add_move(struct planner *planner, Step__Action action, const struct wish *wish,
                     const Native *have)
{
    Step *step = PB_NEW(planner->arena, step);
    step->action = action;
    step->want = wish ? wish->native : step->want;
    step->have = have ? (Native *)have : step->have;
    step->job_policy = planner->record ? planner->record->job_policy : JOB_POLICY__REFUSE;
    struct move move = {step, wish && !claim_is_committed(wish->claim),
                        wish ? wish->claim->stamp : (struct stamp){0}};
    if (action == STEP__ACTION__ATTACH_JOB && wish->have)
        wish->native->name = wish->have->name;
    if (action == STEP__ACTION__ATTACH_JOB)
        step->job = arena_strdup(planner->arena, wish->claim->job);
    ARENA_PUSH(planner->arena, planner->moves.items, planner->moves.count, move);
}

static bool has_started(const struct planner *planner, const Native *native)
{
    return native->start <= planner->core->now + NATIVE_MARGIN_SECONDS;
}

static bool is_as_wished(struct planner *planner, const struct wish *wish)
{
    struct core *core = planner->core;
    const Native *want = wish->native, *have = wish->have;
    return !have->untidy && native_ends_as(have, want) && native_starts_as(have, want, core->now) &&
           (!claim_is_committed(wish->claim) ||
            pb_equal(core->arena, want->access, have->access)) &&
           (text_equal(want->nodes, have->nodes) ||
            roaring_bitmap_equals(wish->nodes,
                                  machine_parse(core->arena, core->machine, have->nodes)));
}

/* After a lost disk, or a change made while this partition was absent, the record has shards whose
 * claims have yet to be made again. */
static bool awaits_its_claim(const struct planner *planner, const char *tag)
{
    const Record *record = planner->record;
    if (!record)
        return false;
    PB_EACH (Slot, slot, record, slots) {
        const Shard *shard = slot_shard(slot, planner->core->self->name);
        if (shard && slot_is_booked(record, slot) &&
            shard->incarnation != planner->core->identity.incarnation &&
            text_equal(tag, record_native_tag(planner->core->arena, record->id, slot->number)))
            return true;
    }
    return false;
}

/* One whose cloud nodes are all being replaced keeps its queue and its jobs. */
static bool awaits_its_nodes(const struct planner *planner, const Native *native)
{
    for (const struct claim *claim = planner->entry->claims; claim && planner->moves.is_partial;
         claim = claim->next)
        if (claim_is_committed(claim) &&
            text_equal(native->tag, record_native_tag(planner->core->arena, planner->entry->id,
                                                      claim->occupant.slot)))
            return true;
    return false;
}

static void plan_removals(struct planner *planner, const Inventory *have)
{
    PB_EACH (Native, native, have, natives) {
        struct wish *wish = find_wish(planner, native->tag);
        /* A start that has passed cannot be moved, and one that is over cannot be extended. */
        bool is_over = native->end <= planner->core->now;
        bool can_become =
            wish && !is_over && wish->native->maintenance == native->maintenance &&
            (has_started(planner, wish->native) || native->start > planner->core->now ||
             native->start == wish->native->start);
        bool ends_by_itself = native->end <= planner->core->now + NATIVE_MARGIN_SECONDS;
        if (can_become)
            wish->have = native;
        else if (wish || (!ends_by_itself && !awaits_its_nodes(planner, native) &&
                          !awaits_its_claim(planner, native->tag)))
            add_move(planner, STEP__ACTION__REMOVE, NULL, native);
    }
}

struct moves natives_plan(struct core *core, struct arena *arena, struct entry *entry,
                          const Inventory *have)
{
    struct planner planner = {core, arena, entry, entry_record(core, entry), .wishes = NULL};
    for (const struct claim *claim = entry->claims; claim; claim = claim->next)
        if (claim_is_committed(claim))
            wish_for(&planner, claim);
    for (const struct claim *claim = entry->claims; claim; claim = claim->next)
        if (!claim_is_committed(claim) && claim->verdict == HELD__VERDICT__YES)
            wish_for(&planner, claim);
    plan_removals(&planner, have);
    for (struct wish *wish = planner.wishes; wish; wish = wish->hh.next) {
        if (wish->have && !claim_is_committed(wish->claim))
            wish->native->access = wish->have->access; /* A hold closes nothing that is open. */
        if (!wish->have || !is_as_wished(&planner, wish))
            add_move(&planner, wish->have ? STEP__ACTION__UPDATE : STEP__ACTION__CREATE, wish,
                     wish->have);
        if (wish->claim->job && claim_is_committed(wish->claim))
            add_move(&planner, STEP__ACTION__ATTACH_JOB, wish, NULL);
    }
    HASH_CLEAR(hh, planner.wishes);
    return planner.moves;
}
