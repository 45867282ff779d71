#include "partition/natives.h"

#include <inttypes.h>

#include "base/hash.h"
#include "partition/adoption.h"
#include "partition/names.h"
#include "paxos/register.h"
#include "plan/fit.h"
#include "plan/native.h"
#include "runtime/peers.h"

struct area {
    int64_t start, end;
    const nodeset *nodes;
    bool continues; /* it extends time that the reservation already has on these nodes */
};

struct areas {
    struct area *items;
    size_t count;
};

struct planner {
    struct core *core;
    struct arena *arena;
    struct entry *entry;
    const Record *record;
    struct desired_set desired_set;
    struct areas covered;
};

static void add_area(struct planner *planner, struct areas *areas, struct area area)
{
    if (area.start < area.end && area.end > planner->core->clock->host + NATIVE_MARGIN_SECONDS &&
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

struct desired_native *natives_find_desired(const struct desired_set *desired_set, const char *tag)
{
    struct desired_native *desired;
    HASH_FIND_STR(desired_set->by_tag, tag, desired);
    return desired;
}

/* A scheduler that reserves cores shows all the cores of a node as the whole node. */
static char *native_amount(struct planner *planner, const struct amount *claimed,
                           const nodeset *nodes)
{
    if (!claimed || !claimed->cores)
        return amount_write(planner->arena, claimed);
    const struct machine *machine = planner->core->partition->machine;
    struct amount amount = *claimed;
    bool is_whole = !amount.gpus;
    for (size_t i = 0; i < machine_group_count(machine); i++) {
        const nodeset *members;
        const NodeGroup *group = machine_group(machine, i, &members);
        is_whole &= !roaring_bitmap_intersect(members, nodes) ||
                    amount_cpus_on(&amount, group) + group->system_cpus >= group->cpus;
    }
    amount.cpus = 0;
    return is_whole ? "" : amount_write(planner->arena, &amount);
}

/* With a NULL tag this adds a side native. Its tag is a hash of its window and nodes, so it is
 * never updated, only replaced. */
static void add_desired(struct planner *planner, struct claim *claim, struct area area, char *tag)
{
    struct core *core = planner->core;
    struct arena *arena = planner->arena;
    bool is_held = claim && !claim_is_committed(claim);
    Native *native = PB_NEW(arena, native);
    native->nodes = machine_fold(arena, core->partition->machine, area.nodes);
    native->start = area.start;
    native->end = area.end;
    int64_t window[] = {area.start, area.end};
    uint64_t hash = hash_text(hash_numbers(0, window, COUNT_OF(window)), native->nodes);
    native->tag =
        tag ? tag : arena_printf(arena, "%s.h%010" PRIx64, planner->entry->id, hash >> 24);
    native->name = native->tag;
    if (claim && claim->queues && !core->config->capabilities.chooses_names)
        native->queue = claim_queues(arena, claim).items[0];
    bool is_urgent = claim && claim->occupant.is_urgent;
    native->maintenance = !claim || claim->occupant.maintenance ||
                          (is_urgent && core->config->capabilities.maintenance_evicts);
    native->overlaps = is_urgent && !native->maintenance;
    native->amount = claim ? native_amount(planner, claim->occupant.amount, area.nodes) : "";
    native->licenses =
        claim && tag ? arena_strdup(arena, text_or_empty(claim->occupant.licenses)) : "";
    native->over_jobs = native->maintenance || is_urgent || area.continues || !is_held ||
                        planner->entry->partition->kind == KIND__JOB ||
                        roaring_bitmap_intersect(area.nodes, core->partition->scheduler.overlong);
    if (planner->record)
        native_float_as(native, planner->record->spec, core->clock->host);
    if (!is_held && planner->record) {
        native->access = pb_copy(arena, planner->record->spec->access);
        native->access_optional = record_access_is_optional(planner->record);
    }

    struct desired_native *desired = ARENA_NEW(core->arena, struct desired_native);
    *desired = (struct desired_native){
        .native = native, .nodes = area.nodes, .claim = claim, .is_held = is_held, .is_side = !tag};
    HASH_ADD_KEYPTR(hh, planner->desired_set.by_tag, native->tag, strlen(native->tag), desired);
}

/* Before the start, cloud nodes join the native together, once all are up. After the start they
 * join one by one. */
static const nodeset *live_nodes(struct planner *planner, const struct claim *claim)
{
    struct core *core = planner->core;
    const nodeset *nodes = claim->occupant.nodes,
                  *off =
                      core->partition->hooks->nodes_not_ready(core, nodes, claim->occupant.start);
    if (nodeset_is_empty(off))
        return nodes;
    planner->desired_set.is_partial = true;
    return nodeset_minus(core->arena, nodes,
                         claim->occupant.start <= core->clock->host
                             ? off
                             : core->partition->hooks->nodes_not_ready(core, nodes, NEVER));
}

static void add_claim(struct planner *planner, struct claim *claim)
{
    const struct occupant *occupant = &claim->occupant;
    const struct scheduler_capabilities *capabilities = &planner->core->config->capabilities;
    if (!claim_is_committed(claim) &&
        (claim->adopts ||
         ((occupant->maintenance || occupant->is_urgent) && capabilities->maintenance_evicts)))
        return;
    char *tag = record_native_tag(planner->arena, planner->entry->id, occupant->slot);
    if (occupant->licenses && nodeset_is_empty(occupant->nodes)) {
        if (!natives_find_desired(&planner->desired_set, tag) &&
            occupant->end > planner->core->clock->host + NATIVE_MARGIN_SECONDS)
            add_desired(planner, claim,
                        (struct area){occupant->start, occupant->end, occupant->nodes, false}, tag);
        return;
    }
    struct area whole = {occupant->start, occupant->end,
                         capabilities->books_only_live_nodes && !occupant->maintenance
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
    /* A side native that continues a share could be refused for the share's own running jobs. */
    for (size_t i = 0; i < rest.count; i++)
        if (!(occupant->amount && rest.items[i].continues))
            add_desired(planner, claim, rest.items[i],
                        cut || natives_find_desired(&planner->desired_set, tag) ? NULL : tag);
    add_area(planner, &planner->covered, whole);
}

bool natives_awaits_claim(struct core *core, struct entry *entry, const char *tag)
{
    const Record *record = register_chosen(core, entry);
    uint32_t number = record_slot_of_tag(tag, entry->id);
    const Slot *slot = record ? record_slot(record, number) : NULL;
    const Shard *shard =
        slot && slot_is_booked(record, slot) ? slot_shard(slot, core->self->name) : NULL;
    return shard && shard->incarnation != core->identity->incarnation &&
           text_equal(tag, record_native_tag(core->arena, entry->id, number));
}

/* A claim from a backup may be older than its native, which then stays as it is. */
static bool is_outdated(const struct planner *planner, const struct claim *claim,
                        const Inventory *have)
{
    if (claim->incarnation == planner->core->identity->incarnation)
        return false;
    const char *tag =
        record_native_tag(planner->core->arena, planner->entry->id, claim->occupant.slot);
    PB_EACH (Native, native, have, natives)
        if (text_equal(native->tag, tag))
            return natives_awaits_claim(planner->core, planner->entry, tag);
    return false;
}

/* Maintenance that changed while this partition was down is applied without waiting for the owner
 * to hold it again, because a scheduler that is back starts jobs within seconds. */
static void add_absent_maintenance(struct planner *planner)
{
    struct core *core = planner->core;
    const Record *record = planner->record;
    if (!record || record->spec->kind != KIND__MAINTENANCE ||
        (record->spec->floats_ahead && machine_unsupported(core->partition->machine)->floating[0]))
        return;
    PB_EACH (Slot, slot, record, slots) {
        const Shard *shard = slot_shard(slot, core->self->name);
        if (!shard || !shard_is_absent(shard) || !slot_is_booked(record, slot))
            continue;
        const nodeset *nodes = machine_present(core->partition->machine);
        const Need *need = slot_need(record, slot);
        if (need->whole)
            nodes = fit_find(core->arena, core->partition->machine, NULL, need->filter,
                             KIND__MAINTENANCE)
                        .nodes;
        else
            nodes = nodeset_and(core->arena, nodes,
                                machine_parse(core->arena, core->partition->machine, shard->nodes));
        size_t before = planner->covered.count;
        add_area(planner, &planner->covered, (struct area){slot->start, slot->end, nodes, false});
        if (planner->covered.count > before)
            add_desired(planner, NULL, planner->covered.items[before],
                        record_native_tag(planner->arena, record->id, slot->number));
    }
}

static void give_name(struct planner *planner, const Inventory *have)
{
    const struct entry *entry = planner->entry;
    const char *name = entry->partition->adoption ? entry->partition->adoption->name
                                                  : entry->partition->native_name;
    struct desired_native *first = NULL;
    if (!name || planner->core->config->capabilities.chooses_names)
        return;
    for (struct desired_native *desired = planner->desired_set.by_tag; desired;
         desired = desired->hh.next)
        if (!desired->is_side && (!first || (desired->is_held == first->is_held &&
                                             desired->native->start < first->native->start)))
            first = desired;
    bool is_free = first && !names_refusal(planner->core, entry->id, name);
    PB_EACH (Native, native, have, natives)
        if (first && text_equal(native->name, name))
            is_free = text_equal(native->tag, first->native->tag);
    if (is_free)
        first->native->name = arena_strdup(planner->arena, name);
}

struct desired_set natives_desired(struct core *core, struct arena *arena, struct entry *entry,
                                   const Inventory *have)
{
    struct planner planner = {core, arena, entry, register_chosen(core, entry), .desired_set = {0}};
    for (struct claim *claim = entry->partition->claims; claim; claim = claim->next)
        if (claim_is_committed(claim) && !is_outdated(&planner, claim, have))
            add_claim(&planner, claim);
    add_absent_maintenance(&planner);
    for (struct claim *claim = entry->partition->claims; claim; claim = claim->next)
        if (!claim_is_committed(claim) && claim->verdict == HELD__VERDICT__YES)
            add_claim(&planner, claim);
    give_name(&planner, have);
    return planner.desired_set;
}
