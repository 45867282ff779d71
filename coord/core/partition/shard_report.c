#include "partition/shard_report.h"

#include "base/moment.h"
#include "partition/adoption.h"
#include "partition/claims.h"
#include "partition/drift.h"
#include "partition/names.h"
#include "partition/native_state.h"
#include "plan/native.h"
#include "plan/queues.h"
#include "runtime/peers.h"

static void name_natives(struct core *core, const struct claim *claim, const char *tag,
                         const Native *native, Shard *shard)
{
    const char *adopted =
        claim->entry->partition->adoption ? claim->entry->partition->adoption->name : claim->adopts;
    if (!core->config->capabilities.chooses_names) {
        /* Every occurrence reports the series' name, which it gets when it is the next one. */
        const char *name = adopted ? adopted : claim->entry->partition->native_name;
        name = native && !(name && claim->occupant.slot) ? native->name : name ? name : tag;
        shard->native = arena_strdup(core->arena, name);
        return;
    }
    shard->native = native ? native->name : arena_strdup(core->arena, text_or_empty(adopted));
    shard->largest_job = 0;
    for (size_t i = 0; native && native->n_pieces > 1 && i < native->n_pieces; i++) {
        const Piece *piece = native->pieces[i];
        PB_ADD(core->arena, shard, natives, piece->name);
        shard->largest_job =
            MAX(shard->largest_job,
                nodeset_count(machine_parse(core->arena, core->partition->machine, piece->nodes)));
    }
    /* In such a scheduler each reservation is also a queue. */
    struct words only = text_split(core->arena, shard->native, ",");
    PB_SET_WORDS(shard, queues, shard->n_natives ? PB_WORDS(shard, natives) : only);
}

void shard_report_resources(struct core *core, const struct amount *amount, const nodeset *nodes,
                            Shard *shard)
{
    shard->amount = amount_write(core->arena, amount);
    shard->weight = amount ? amount_footprint(amount, core->partition->machine, nodes).weight : 0;
}

Shard *shard_report_of(struct core *core, const struct claim *claim, struct filter_memo *memo)
{
    Shard *shard = PB_NEW(core->arena, shard);
    shard->partition = pb_text(core->self->name);
    shard->nodes = machine_fold(core->arena, core->partition->machine, claim->occupant.nodes);
    shard->node_count = nodeset_count(claim->occupant.nodes);
    shard->claim = stamp_message(core->arena, claim->stamp);
    shard->incarnation = claim->incarnation;
    shard_report_resources(core, claim->occupant.amount, claim->occupant.nodes, shard);
    shard->licenses = text_or_empty(claim->occupant.licenses);
    char *tag = record_native_tag(core->arena, claim->entry->id, claim->occupant.slot);
    PB_SET_WORDS(shard, queues, claim_queues(core->arena, claim));
    shard->largest_job = queues_largest_job(core->partition->machine, PB_WORDS(shard, queues),
                                            claim->occupant.nodes);
    const Native *native = native_state_native(core, claim->entry, tag);
    name_natives(core, claim, tag, native, shard);
    if (!claim->occupant.maintenance) {
        shard->price = machine_total(core->partition->machine, claim->occupant.nodes).price;
        diagnose(core, claim, memo, shard);
    }
    const char *differs =
        claim_is_committed(claim) ? native_state_failure(core, claim->entry, tag) : "";
    if (!differs[0] && native && names_is_extended(core, native))
        differs = arena_printf(core->arena, "extended by hand in the scheduler, until %s UTC",
                               moment_short(core->arena, native->end));
    if (!differs[0] && native && native->additions[0])
        differs =
            arena_printf(core->arena, "%s was added by hand in the scheduler", native->additions);
    if (!differs[0] && native && native->overlaps && !claim->occupant.is_urgent &&
        !native_floats(native))
        differs = "Flags=OVERLAP was added by hand in the scheduler";
    if (differs[0])
        shard->trouble = arena_printf(core->arena, "%s%s%s", shard->trouble,
                                      shard->trouble[0] ? ", " : "", differs);
    return shard;
}

Trouble *shard_report_trouble(struct core *core, struct entry *entry, const Record *chosen,
                              bool of_all)
{
    const struct peer *owner = peers_find(core, chosen->owner);
    bool is_current = owner && owner->protocol >= PROTOCOL_WITH_QUEUES;
    Trouble *trouble =
        entry->partition->undone.len && is_current ? drift_unrecorded(core, entry, chosen) : NULL;
    trouble = trouble && trouble->n_undone ? trouble : NULL;
    struct filter_memo memo = {0};
    for (struct claim *claim = entry->partition->claims; claim && core->partition->scheduler.seen;
         claim = claim->next) {
        const Shard *recorded = claims_find_shard(core, chosen, claim);
        if (!recorded || claim->occupant.end <= core->clock->now)
            continue;
        Shard *seen = shard_report_of(core, claim, &memo);
        claim->has_its_licenses = !seen->lacks_licenses;
        Shard renamed = *recorded;
        if (!of_all && !shard_take_names(&renamed, seen) &&
            text_equal(seen->trouble, recorded->trouble) &&
            text_equal(seen->impaired, recorded->impaired) &&
            (!is_current || shard_has_same_assurance(seen, recorded)) &&
            text_equal(seen->busy, recorded->busy) && text_equal(seen->nodes, recorded->nodes))
            continue;
        trouble = trouble ? trouble : PB_NEW(core->arena, trouble);
        SlotTrouble *item = PB_NEW(core->arena, slot_trouble);
        item->slot = claim->occupant.slot;
        item->shard = seen;
        PB_ADD(core->arena, trouble, slots, item);
    }
    if (trouble)
        trouble->known = chosen->stamp;
    return trouble;
}
