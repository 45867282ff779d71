#include "partition/self_service.h"

#include "base/invariant.h"
#include "base/quantity.h"
#include "plan/licenses.h"

char *self_service_check_nodes(struct core *core, const char *user, uint32_t nodes)
{
    uint32_t most = core->config->self_service.max_nodes;
    if (!most || nodes <= most)
        return NULL;
    return arena_printf(
        core->arena,
        "%s may book at most %u node%s (self_service max_nodes); ask for fewer, or ask an operator",
        user, most, text_plural(most));
}

char *self_service_check_licenses(struct core *core, const char *user, const char *licenses)
{
    uint32_t most = core->config->self_service.max_licenses;
    struct counts counts =
        counts_read(core->arena, most ? licenses_for(core->arena, licenses, NULL) : "");
    for (size_t i = 0; i < counts.count; i++)
        if (counts.items[i].count > most)
            return arena_printf(core->arena,
                                "%s may book at most %u of %s (self_service max_licenses); ask for "
                                "fewer, or ask an operator",
                                user, most, counts.items[i].name);
    return NULL;
}

char *self_service_check_length(struct core *core, const char *user, int64_t seconds)
{
    int64_t most = core->config->self_service.max_duration;
    if (!most || seconds <= most)
        return NULL;
    return arena_printf(
        core->arena,
        "%s may book for at most %s (self_service max_duration); ask for less, or ask an operator",
        user, duration_format(core->arena, most));
}

char *self_service_check_start(struct core *core, const char *user, int64_t start)
{
    int64_t most = core->config->self_service.max_ahead;
    if (!most || start <= core->clock->now + most)
        return NULL;
    return arena_printf(
        core->arena,
        "%s may book at most %s ahead (self_service max_ahead); start sooner, or ask an operator",
        user, duration_format(core->arena, most));
}

char *self_service_check_active(struct core *core, const char *user, uint64_t booked, uint64_t more)
{
    uint32_t most = core->config->self_service.max_active;
    if (!most || booked + more <= most)
        return NULL;
    return arena_printf(core->arena,
                        "%s may have %u reservations or occurrences at a time (self_service "
                        "max_active), and has %u; %s, or ask an operator",
                        user, most, (unsigned)booked,
                        more > 1 && booked < most ? "ask for fewer occurrences" : "delete one");
}

char *self_service_check_notice(struct core *core, const char *user, struct span asked,
                                struct span had)
{
    int64_t least = core->config->self_service.min_ahead;
    bool starts_within = asked.start >= had.start && asked.start < had.end;
    int64_t first_new = starts_within ? had.end : asked.start;
    /* Someone who types exactly the least notice is a moment late by now. */
    if (!least || first_new >= asked.end ||
        first_new >= core->clock->now + least - MIN(least / 10, MINUTE))
        return NULL;
    return arena_printf(
        core->arena, "%s must book at least %s ahead (self_service min_ahead); %sask an operator",
        user, duration_format(core->arena, least), starts_within ? "" : "start later, or ");
}

Budget *self_service_budget(struct core *core)
{
    Budget *budget = PB_NEW(core->arena, budget);
    budget->node_seconds = core->config->self_service.budget;
    budget->days = core->config->self_service.budget_days;
    return budget;
}
