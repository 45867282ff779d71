#include "sim/workload.h"

#include "base/invariant.h"
#include "sim/approvals.h"
#include "sim/host.h"
#include "sim/ledger.h"
#include "sim/requests.h"
#include "sim/resources.h"
#include "sim/scheduler.h"
#include "sim/selection.h"
#include "sim/users.h"
#include "sim/views.h"

#define RETRIES_MAX 400

static struct host *any_host(struct world *world)
{
    return &world->hosts[world_between(world, 0, (int64_t)world->host_count - 1)];
}

static uint32_t any_count(struct world *world, uint32_t most)
{
    return (uint32_t)world_between(world, 1, MAX(most, 1));
}

static int64_t seconds_now(const struct world *world)
{
    return world->now_ms / 1000;
}

static void choose_shares(struct world *world, Need *need, bool by_name)
{
    need->n_shares = need->n_partitions = 0;
    size_t first = any_host(world)->index,
           count = any_count(world, (uint32_t)MIN(3, world->host_count));
    for (size_t i = 0; i < count; i++) {
        const struct host *host = &world->hosts[(first + i) % world->host_count];
        nodemask nodes = (nodemask)any_count(world, 7)
                             << world_between(world, 0, MAX(host->node_count, 2) - 2) &
                         host_all_nodes(host);
        if (by_name && (nodes || !need->n_shares))
            request_add_share(world, need, count == 1 ? "" : host->name, 0,
                              host_nodes(world->arena, host, nodes ? nodes : 1));
        else if (!by_name)
            request_add_share(world, need, host->name, any_count(world, 2), "");
    }
}

static void choose_need(struct world *world, Need *need)
{
    int64_t dice = world_between(world, 0, 9);
    if (dice < 5) {
        choose_shares(world, need, dice < 2);
        return;
    }
    need->n_shares = 0;
    need->min_nodes = need->max_nodes =
        any_count(world, any_host(world)->node_count * (dice < 8 ? 1 : 2));
    need->max_nodes += dice == 9 ? 2 : 0;
    need->spread = dice == 7;
}

static void make_series(struct world *world, Create *create)
{
    Series *series = create->spec->series;
    Slot *first = create->slots[0];
    series->endless = world_chance(world, 400);
    int64_t period = series->endless ? world_between(world, 3, 6) : world_between(world, 2, 30);
    series->rule = arena_printf(world->arena, "EVERY=%d", (int)period);
    series->first_start = first->start;
    series->duration = world_between(world, 1, period);
    first->end = first->start + series->duration;
    for (int64_t i = 1, count = world_between(world, 2, 3); i < count; i++) {
        Slot *slot = pb_copy(world->arena, first);
        slot->start += i * period;
        slot->end += i * period;
        PB_ADD(world->arena, create, slots, slot);
    }
    series->booked_until = series->endless ? create->slots[create->n_slots - 1]->start + 1 : 0;
}

static void make_maintenance(struct world *world, Create *create)
{
    Spec *spec = create->spec;
    spec->kind = KIND__MAINTENANCE;
    spec->need = PB_NEW(world->arena, need);
    spec->need->whole = true;
    if (world_chance(world, 600))
        choose_shares(world, spec->need, true);
    else if (world_chance(world, 500) || world->host_count > 8)
        PB_ADD(world->arena, spec->need, partitions, any_host(world)->name);
    spec->allow_absent = world_chance(world, 500);
    if (!spec->allow_absent && !spec->series->rule[0] && world_chance(world, 400))
        spec->rolling = spec->need->whole ? 8 : 2;
}

static void retry_if_unknown(struct world *world, struct call *call);

static void on_retry_due(struct world *world, struct host *host, const void *data, size_t size)
{
    (void)size;
    if (host->core && !world->clients_left)
        host_call(host, world->calls[*(const uint64_t *)data]->request)->then = retry_if_unknown;
}

static void retry_if_unknown(struct world *world, struct call *call)
{
    if (call->reply->failure->status == FAILURE__STATUS__UNKNOWN &&
        world->call_count < RETRIES_MAX && world_chance(world, 700))
        world_schedule(world, world_between(world, 1, 600), on_retry_due, call->host, &call->ticket,
                       sizeof call->ticket);
}

static void create(struct world *world)
{
    int64_t start =
        seconds_now(world) +
        (world_chance(world, 600) ? world_between(world, 0, 3) : 100 * world_between(world, 1, 3));
    Request *request = request_create(world, 1, start,
                                      world_chance(world, 300) ? world_between(world, 1, 4)
                                                               : 100 * world_between(world, 1, 3));
    Create *asked = request->create;
    Spec *spec = asked->spec;
    int64_t dice = world_between(world, 0, 99);
    choose_need(world, spec->need);
    const struct host *cloudy = any_host(world);
    if (cloudy->pool_nodes && world_chance(world, 700)) {
        spec->need->n_shares = 0;
        request_add_share(world, spec->need, cloudy->name, 0,
                          host_nodes(world->arena, cloudy, cloudy->pool_nodes));
    }
    if (dice < 12 || dice == 99) {
        make_series(world, asked);
        spec->kind = KIND__STANDING;
    }
    if (dice >= 86) {
        make_maintenance(world, asked);
    } else if (dice >= 82) {
        spec->kind = KIND__JOB;
        spec->need = PB_NEW(world->arena, need);
        request_add_share(world, spec->need, any_host(world)->name, 0, "")->job =
            arena_printf(world->arena, "%u", any_count(world, SCHEDULER_JOBS_MAX) - 1);
    }
    asked->earliest = dice >= 72 && dice < 82;
    spec->remind = world_chance(world, 300);
    spec->release_idle = world_chance(world, 50) ? 2 : 0;
    if (world_chance(world, 20))
        PB_ADD(world->arena, spec->access, users, "nobody");
    else if (world_chance(world, 150))
        PB_ADD(world->arena, spec->access, users, "bob");
    else if (world_chance(world, 20))
        PB_ADD(world->arena, spec->access, users, "-bob");
    spec->access->magnetic = world_chance(world, 30);
    spec->access->flex = world_chance(world, 30);
    selection_draw(world, spec);
    resources_draw(world, asked);
    approvals_draw(world, request);
    updates_draw(world, asked);
    request->dry_run = world_chance(world, 30);
    users_draw(world, request, NULL);
    host_call(any_host(world), request)->then = retry_if_unknown;
}

static bool adopt(struct world *world)
{
    struct host *host = any_host(world);
    for (struct native *native = host->scheduler->natives.items;
         native && native < host->scheduler->natives.items + host->scheduler->natives.count;
         native++) {
        if (!native->foreign || native->first_poll || native->start < SIM_EPOCH_MS / 1000)
            continue;
        Request *request = request_create(world, 1, native->start - SIM_EPOCH_MS / 1000,
                                          native->end - native->start);
        Need *need = request->create->spec->need;
        request_add_share(world, need, host->name, 0, host_nodes(world->arena, host, native->nodes))
            ->native = arena_strdup(world->arena, native->tag);
        need->filter->amount = resources_amount(world->arena, host, native->cpus);
        need->licenses = resources_licenses(world->arena, native->seats);
        PB_ADD(world->arena, need->filter, tolerate, "*");
        users_draw(world, request, NULL);
        host_call(any_host(world), request)->then = retry_if_unknown;
        return true;
    }
    return false;
}

static void edit(struct world *world, Alter *alter)
{
    Slot *slot = alter->slots[world_between(world, 0, (int64_t)alter->n_slots - 1)];
    Need *need = slot->has_own_need ? slot->own_need : alter->spec->need;
    int64_t dice = world_between(world, 0, 9),
            shift = world_between(world, -2, 3) * (world_chance(world, 500) ? 1 : 50);
    if (dice < 2) {
        slot->end += shift;
    } else if (dice < 3) {
        slot->start += shift;
        slot->end += shift;
    } else if (dice < 4 && alter->n_slots > 1) {
        alter->n_slots--;
    } else if (dice < 5 && world_chance(world, 200)) {
        alter->spec->access->magnetic = world_chance(world, 500);
        alter->spec->access->flex = world_chance(world, 500);
    } else if (dice < 5) {
        alter->spec->access->users[0] = world_chance(world, 200) ? "nobody" : "bob";
    } else if (alter->spec->kind == KIND__MAINTENANCE) {
        choose_shares(world, need, true);
    } else if (dice < 7) {
        need->n_shares = need->n_partitions = 0;
        need->min_nodes = need->max_nodes = any_count(world, 3);
        PB_ADD(world->arena, need, partitions, any_host(world)->name);
    } else {
        choose_need(world, need);
    }
    resources_draw_change(world, alter->spec, need);
    alter->earliest = dice >= 7 && world_chance(world, 200);
    if (world_chance(world, 100))
        alter->spec->name = alter->spec->reason;
    alter->allow_absent = alter->spec->kind == KIND__MAINTENANCE && world_chance(world, 300);
    alter->refuses_harm = world_chance(world, 100);
    alter->job_policy = (JobPolicy)world_between(world, 0, 2);
}

/* Two at once make one of them meet a record that has changed meanwhile. */
static void extend(struct world *world, const Record *record)
{
    for (int64_t i = world_between(world, 1, 2); i > 0; i--) {
        Request *request = request_extend(world, record->id, world_between(world, 1, 60));
        users_draw(world, request, record);
        host_call(any_host(world), request)->then = retry_if_unknown;
    }
}

/* Picks mostly a live record. Newer ones are likelier, to cause races. */
static const Record *any_record(struct world *world)
{
    const Record *chosen = NULL;
    int64_t seen = 0;
    for (const struct tracked_id *tracked = world->checker->ids; tracked;
         tracked = tracked->hh.next) {
        if (!tracked->newest || (!ledger_is_open(tracked->newest) && !world_chance(world, 100)))
            continue;
        if (world_between(world, 0, MIN(seen, 2)) == 0)
            chosen = tracked->newest;
        seen++;
    }
    return chosen;
}

void workload_act(struct world *world)
{
    const Record *record = any_record(world);
    int64_t dice = world_between(world, 0, 99);
    if ((dice % 3 == 0 && adopt(world)) || approvals_act(world, record, retry_if_unknown))
        return;
    if (!record || dice < 35) {
        create(world);
    } else if (dice < 42 && !record->last_slot_number) {
        extend(world, record);
    } else if (dice < 72) {
        Request *request = request_alter(world, record);
        if (request->alter->n_slots && request->alter->spec->access->n_users &&
            (!record->spec->when_idle || world_chance(world, 300)))
            edit(world, request->alter);
        updates_draw_change(world, request->alter, record);
        users_draw(world, request, record);
        host_call(any_host(world), request);
    } else if (dice < 84) {
        Request *request = request_delete(world, record->id);
        users_draw(world, request, record);
        host_call(any_host(world), request);
    } else {
        Request *request = dice < 95   ? request_read(world, REQUEST__BODY_SHOW, record->id)
                           : dice < 97 ? views_draw_request(world, record)
                                       : request_read(world, REQUEST__BODY_LIST, "");
        users_draw(world, request, NULL);
        host_call(any_host(world), request);
    }
}
