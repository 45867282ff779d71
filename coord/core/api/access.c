#include "api/access.h"

#include "base/quantity.h"
#include "partition/partition.h"
#include "plan/spec.h"
#include "runtime/peers.h"
#include "runtime/reply.h"

#define DENY(core, ...) reply_failure(core, FAILURE__STATUS__REFUSED, "not_allowed", __VA_ARGS__)

Reply *access_check_size(struct core *core, const Caller *caller, uint32_t nodes, int64_t duration)
{
    const struct self_service *limits = &core->config->self_service;
    if (caller->is_operator)
        return NULL;
    if (limits->max_nodes && nodes > limits->max_nodes)
        return DENY(core,
                    "%s may book at most %u nodes (self_service max_nodes); ask for fewer, or ask "
                    "an operator",
                    caller->user, limits->max_nodes);
    if (limits->max_duration && duration > limits->max_duration)
        return DENY(core,
                    "%s may book for at most %s (self_service max_duration); ask for less, or ask "
                    "an operator",
                    caller->user, duration_format(core->arena, limits->max_duration));
    return NULL;
}

Reply *access_check_booking(struct core *core, const Caller *caller, const Spec *spec,
                            Slot *const *slots, size_t count)
{
    const struct self_service *limits = &core->config->self_service;
    if (caller->is_operator)
        return NULL;
    if (spec->kind == KIND__MAINTENANCE)
        return DENY(core, "only operators book maintenance, and %s is none on %s", caller->user,
                    core->self->name);
    PB_EACH (Share, share, spec->need, shares)
        if (share->native[0] && !share->job[0])
            return DENY(core, "only operators adopt reservations, and %s is none on %s",
                        caller->user, core->self->name);
    if (!limits->allowed)
        return DENY(
            core,
            "only operators book on %s, and %s is none; ask one, or have self_service turned on",
            core->self->name, caller->user);
    if (spec->series->endless)
        return DENY(core,
                    "only operators book a series that never ends; add COUNT or UNTIL to the rule");
    uint32_t usual_nodes = spec_most_nodes(core->arena, spec->need);
    for (size_t i = 0; i < count; i++) {
        const Slot *slot = slots[i];
        if (limits->max_ahead && slot->start > core->clock->now + limits->max_ahead)
            return DENY(core,
                        "%s may book at most %s ahead (self_service max_ahead); start sooner, or "
                        "ask an operator",
                        caller->user, duration_format(core->arena, limits->max_ahead));
        Reply *refusal = access_check_size(
            core, caller,
            slot->has_own_need ? spec_most_nodes(core->arena, slot->own_need) : usual_nodes,
            slot->end - slot->start);
        if (refusal)
            return refusal;
    }
    return NULL;
}

Reply *access_check_change(struct core *core, const Request *request, const Record *record)
{
    const Caller *caller = request->caller;
    if (caller->is_operator)
        return NULL;
    if (!text_equal(record->creator, caller->user) || record->spec->kind == KIND__MAINTENANCE)
        return DENY(core, "%s may not change %s: only operators and the user who booked it may",
                    caller->user, record->id);
    if (request->body_case != REQUEST__BODY_ALTER)
        return NULL;
    const Alter *alter = request->alter;
    int64_t ahead = core->config->self_service.max_ahead;
    if (alter->earliest && ahead &&
        (!alter->before || alter->before > core->clock->now + ahead + 1))
        return DENY(core, "%s may book at most %s ahead (self_service max_ahead); add --before",
                    caller->user, duration_format(core->arena, ahead));
    size_t booked = 0;
    PB_EACH (Slot, slot, record, slots)
        booked += !slot->ended;
    if (alter->n_slots > booked && core->config->self_service.max_active)
        return DENY(core, "only operators add occurrences to a series; book a new one");
    return access_check_booking(core, caller, alter->spec, alter->slots, alter->n_slots);
}

static Reply *check_partition(struct core *core, const char *name)
{
    struct words known = peers_active(core);
    if (words_have(known.items, known.count, name))
        return NULL;
    const nodeset *nodes;
    for (size_t i = 0; i < machine_queue_count(partition_machine(core)); i++)
        if (text_equal(machine_queue(partition_machine(core), i, &nodes)->name, name))
            return reply_failure(core, FAILURE__STATUS__REFUSED, "unknown_partition",
                                 "%s is a queue of %s, and resv's partitions are whole clusters; "
                                 "use --queue %s, or name its nodes for maintenance",
                                 name, core->self->name, name);
    return reply_failure(core, FAILURE__STATUS__REFUSED, "unknown_partition",
                         "there is no partition '%s'; did you mean %s? See 'resv status'. For a "
                         "Slurm partition, use --queue",
                         text_shorten(core->arena, name, 60),
                         text_nearest(name, (const char *const *)known.items, known.count));
}

Reply *access_check_partitions(struct core *core, const Need *need)
{
    Reply *refusal = NULL;
    PB_EACH (char, name, need, partitions)
        refusal = refusal ? refusal : check_partition(core, name);
    PB_EACH (Share, share, need, shares)
        refusal =
            refusal || !share->partition[0] ? refusal : check_partition(core, share->partition);
    return refusal;
}
