#include "partition/partition.h"

#include <stdlib.h>

#include "partition/accounting.h"
#include "partition/admission.h"
#include "partition/claims.h"
#include "partition/freed.h"
#include "partition/inventory_update.h"
#include "partition/native_state.h"
#include "partition/offers.h"
#include "partition/polling.h"
#include "partition/spending.h"
#include "partition/state.h"
#include "partition/totals.h"
#include "runtime/deferred.h"

void partition_create(struct core *core, const struct partition_hooks *hooks)
{
    struct partition *partition = core->partition = must_alloc(sizeof *partition);
    partition->hooks = hooks;
    partition->machine = machine_create();
    partition->calendar = calendar_create();
    partition->scheduler.arena = arena_create();
    partition->freed.subscribers = roaring_bitmap_create();
    accounting_create(core);
}

void partition_destroy(struct core *core)
{
    struct partition *partition = core->partition;
    offers_withdraw(core, NULL);
    spending_destroy(core);
    accounting_destroy(core);
    totals_destroy(core);
    admission_destroy(core);
    deferred_discard(&partition->scheduler.deferred);
    deferred_discard(&partition->scheduler.first_tries);
    inventory_destroy(core);
    timer_cancel(core, &partition->freed.timer);
    timer_cancel(core, &partition->scheduler.timer);
    roaring_bitmap_free(partition->freed.subscribers);
    calendar_destroy(partition->calendar);
    machine_destroy(partition->machine);
    free(partition);
}

void partition_start(struct core *core)
{
    polling_refresh(core);
    for (struct entry *entry = entry_first(core); entry; entry = entry_next(entry))
        native_state_after_restart(core, entry);
}

bool partition_load_nodes(struct core *core, const char *name, Bytes value)
{
    machine_enrol(core->arena, core->partition->machine,
                  value.len ? arena_strndup(core->arena, (char *)value.data, value.len) : "");
    return !name[0];
}

const struct machine *partition_machine(const struct core *core)
{
    return core->partition->machine;
}

const struct calendar *partition_calendar(const struct core *core)
{
    return core->partition->calendar;
}

uint32_t partition_node_number(struct core *core, const char *name)
{
    return machine_number(core->partition->machine, name);
}

void partition_add_obstacle(struct core *core, struct occupant *obstacle)
{
    calendar_add(core->partition->calendar, obstacle);
    claims_review_under(core, obstacle);
}

void partition_remove_obstacle(struct core *core, struct occupant *obstacle)
{
    calendar_remove(core->partition->calendar, obstacle);
    claims_review_under(core, obstacle);
    freed_note(core, obstacle);
}

void partition_review_claims(struct core *core, const nodeset *nodes, int64_t start, int64_t end)
{
    claims_review_under(core, &(struct occupant){start, end, (nodeset *)nodes});
}

void partition_count_call(struct core *core)
{
    core->partition->scheduler.calls++;
}
