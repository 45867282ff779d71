#include "plan/delegation.h"

#include "base/hostset.h"
#include "plan/counts.h"
#include "plan/membership.h"
#include "plan/record.h"

bool delegation_looks_after(const Record *record, const Caller *caller)
{
    return record->spec->kind != KIND__MAINTENANCE && caller->user[0] &&
           (text_equal(record->creator, caller->user) ||
            membership_is_listed(PB_WORDS(record->spec, managers), caller->user,
                                 PB_WORDS(caller, groups)));
}

static bool share_is_within(struct arena *scratch, const Share *share, const Slot *slot)
{
    const Shard *own = slot_shard(slot, share->partition);
    if (share->count)
        return own && share->count <= own->node_count;
    struct hostset others = hostset_parse(scratch, share->hosts);
    PB_EACH (Shard, shard, slot, shards)
        if (shard == own || !share->partition[0])
            others = hostset_minus(scratch, others, hostset_parse(scratch, shard->nodes));
    return !others.count;
}

/* Whether they differ in nothing but their counts and shares, and it has no more licences. */
static bool has_same_demands(struct arena *scratch, const Need *need, const Need *old)
{
    Need rest = *need;
    rest.min_nodes = old->min_nodes;
    rest.max_nodes = old->max_nodes;
    PB_SHARE(&rest, old, shares);
    rest.licenses = old->licenses;
    return pb_equal(scratch, &rest, old) && counts_cover(scratch, old->licenses, need->licenses);
}

bool delegation_keeps_nodes(struct arena *scratch, const Need *need, const Record *current,
                            const Slot *slot)
{
    const Need *old = slot_need(current, slot);
    if (pb_equal(scratch, need, old))
        return true;
    bool is_within =
        has_same_demands(scratch, need, old) && need->max_nodes <= slot_node_count(slot);
    PB_EACH (Share, share, need, shares)
        is_within = is_within && share_is_within(scratch, share, slot);
    return is_within;
}

static bool covers_spec(struct arena *scratch, const Spec *spec, const Spec *old, bool is_creator)
{
    Spec rest = *spec;
    Access access = *spec->access;
    Series series = *spec->series;
    rest.access = &access;
    rest.series = &series;
    rest.need = old->need;
    rest.keeps_end = old->keeps_end;
    PB_SHARE(&access, old->access, users);
    series.duration =
        series.duration <= old->series->duration ? old->series->duration : series.duration;
    if (is_creator) {
        rest.name = old->name;
        rest.reason = old->reason;
        rest.remind = old->remind;
        rest.release_idle = old->release_idle;
        PB_SHARE(&rest, old, mail);
        PB_SHARE(&rest, old, managers);
    }
    return pb_equal(scratch, &rest, old);
}

/* The occurrences of an endless series that are not booked yet get this need. */
static bool covers_usual_need(struct arena *scratch, const Need *need, const Record *current)
{
    const Need *old = current->spec->need;
    return !current->spec->series->endless || pb_equal(scratch, need, old) ||
           (need->max_nodes && need->max_nodes <= old->max_nodes &&
            has_same_demands(scratch, need, old));
}

bool delegation_covers(struct arena *scratch, const Alter *alter, const Record *current,
                       const Caller *caller)
{
    if (alter->earliest || alter->answer ||
        !covers_spec(scratch, alter->spec, current->spec,
                     text_equal(current->creator, caller->user)) ||
        !covers_usual_need(scratch, alter->spec->need, current))
        return false;
    PB_EACH (Slot, slot, alter, slots) {
        const Slot *old = record_slot(current, slot->number);
        if (!old || slot->start < old->start || slot->end > old->end ||
            !delegation_keeps_nodes(
                scratch, slot->has_own_need ? slot->own_need : alter->spec->need, current, old))
            return false;
    }
    return true;
}
