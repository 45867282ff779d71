#include "sim/resources.h"

#include <stdlib.h>

#include "base/invariant.h"
#include "sim/outsiders.h"

#define ALL_CORES ((1U << NODE_CPUS) - 1)

static uint32_t number_after(const char *text, char sign)
{
    return strrchr(text, sign) ? (uint32_t)strtoul(strrchr(text, sign) + 1, NULL, 10) : 0;
}

uint32_t resources_cpus(const char *amount)
{
    return number_after(amount, '=');
}

uint32_t resources_seats(const char *licenses)
{
    return number_after(licenses, ':');
}

char *resources_amount(struct arena *arena, const struct host *host, uint32_t cpus)
{
    return cpus ? arena_printf(arena, "%s=%u", host->is_like_pbs ? "cpus" : "cores", cpus) : "";
}

char *resources_licenses(struct arena *arena, uint32_t seats)
{
    return seats ? arena_printf(arena, LICENSE ":%u", seats) : "";
}

static char *draw_amount(struct world *world)
{
    return arena_printf(world->arena, "cpus=%d", (int)world_between(world, 1, NODE_CPUS));
}

static char *draw_licenses(struct world *world)
{
    return resources_licenses(world->arena, (uint32_t)world_between(world, 1, LICENSE_COUNT + 1));
}

static void on_job_due(struct world *world, struct host *host, const void *data, size_t size)
{
    (void)data;
    (void)size;
    if (host->has_scheduler && host->node_count)
        outsiders_start_job(host->scheduler, world_between(world, 3, 30));
}

/* It is small and runs soon, and jobs come for it. */
static void draw_replacing(struct world *world, Create *create)
{
    Need *need = create->spec->need;
    create->spec->replaces_busy = true;
    need->n_shares = 0;
    need->min_nodes = need->max_nodes = (uint32_t)world_between(world, 1, 2);
    for (size_t i = 0; i < 4 * world->host_count; i++)
        world_schedule(world, world_between(world, 500, 3500), on_job_due, &world->hosts[i / 4],
                       NULL, 0);
}

void resources_draw(struct world *world, Create *create)
{
    Spec *spec = create->spec;
    if (world->shares && spec->kind == KIND__MAINTENANCE && world_chance(world, 200))
        spec->floats_ahead = 60;
    if (!world->shares || spec->kind >= KIND__MAINTENANCE)
        return;
    int64_t dice = world_between(world, 0, 99);
    if (dice < 12) {
        spec->need = PB_NEW(world->arena, need);
    } else if (dice < 60) {
        spec->need->filter->amount = draw_amount(world);
    } else if (dice < 80 && spec->kind == KIND__ADVANCE && !create->earliest) {
        spec->over_jobs = dice < 77;
        spec->over_reservations = dice > 62;
        spec->eviction = spec->over_jobs ? (Eviction)world_between(world, 0, 2) : EVICTION__LET_RUN;
    } else if (dice >= 88) {
        draw_replacing(world, create);
    }
    if (dice < 12 || world_chance(world, 200))
        spec->need->licenses = draw_licenses(world);
}

void resources_draw_change(struct world *world, Spec *spec, Need *need)
{
    if (!world->shares || spec->kind >= KIND__MAINTENANCE)
        return;
    if (world_chance(world, 250))
        need->filter->amount = world_chance(world, 800) ? draw_amount(world) : "";
    if (world_chance(world, 150))
        need->licenses = world_chance(world, 700) ? draw_licenses(world) : "";
}

void resources_add_to_inventory(const struct scheduler *scheduler, Inventory *inventory)
{
    struct host *host = scheduler->host;
    if (!host->world->shares || !host->node_count)
        return;
    PB_EACH (NodeGroup, group, inventory, groups) {
        group->cpus = NODE_CPUS;
        group->threads = host->has_scheduler && !host->is_like_pbs;
    }
    inventory->licenses =
        resources_licenses(host->world->scratch, scheduler->down & 1 ? 1 : LICENSE_COUNT);
    /* Its licences may go elsewhere, and take nodes with them. */
    for (size_t i = 0; scheduler->down & 1 && i < host->world->host_count; i++)
        host->world->hosts[i].ever_impaired = UINT64_MAX;
    Unsupported *unsupported = inventory->unsupported;
    if (host->is_like_pbs)
        unsupported->bare_licenses = unsupported->urgent_licenses = unsupported->replacing =
            unsupported->floating = "not here";
}

void resources_float(struct scheduler *scheduler)
{
    for (size_t i = 0; i < scheduler->natives.count; i++) {
        struct native *native = &scheduler->natives.items[i];
        int64_t shift =
            native->ahead ? host_now(scheduler->host) + native->ahead - native->start : 0;
        native->start += shift;
        native->end += shift;
    }
}

bool resources_collide(const struct host *host, const struct native *a, const struct native *b)
{
    nodemask common = a->nodes & b->nodes;
    if (!a->cpus || !b->cpus)
        return common;
    for (; common && !host->is_like_pbs; common &= common - 1)
        if (a->cores[__builtin_ctzll(common)] & b->cores[__builtin_ctzll(common)])
            return true;
    return false;
}

static bool is_beside(const struct host *host, const struct native *other, const struct native *own)
{
    return !other->maintenance && !text_equal(native_key(host, other), native_key(host, own)) &&
           other->start < own->end && other->end > MAX(own->start, host_now(host));
}

static bool has_seats(const struct scheduler *scheduler, const struct native *wanted)
{
    const struct natives *natives = &scheduler->natives;
    for (size_t i = 0; wanted->seats && i < natives->count; i++) {
        int64_t moment = MAX(natives->items[i].start, wanted->start);
        uint32_t seats = wanted->seats;
        for (const struct native *other = natives->items; other < natives->items + natives->count;
             other++)
            if (is_beside(scheduler->host, other, wanted) && other->start <= moment &&
                moment < MIN(other->end, wanted->end))
                seats += other->seats;
        if (seats > LICENSE_COUNT)
            return false;
    }
    return true;
}

static unsigned taken_cores(const struct scheduler *scheduler, const struct native *wanted,
                            int node)
{
    unsigned taken = 0;
    for (size_t i = 0; i < scheduler->natives.count; i++) {
        const struct native *other = &scheduler->natives.items[i];
        if (other->nodes >> node & 1 && is_beside(scheduler->host, other, wanted))
            taken |= other->cores[node];
    }
    for (const struct job *job = scheduler->jobs; job < scheduler->jobs + SCHEDULER_JOBS_MAX; job++)
        if (job->nodes >> node & 1 && job->end > MAX(wanted->start, host_now(scheduler->host)))
            taken |= job->cores;
    return taken;
}

bool resources_allot(const struct scheduler *scheduler, struct native *wanted)
{
    for (nodemask rest = wanted->cpus && !scheduler->host->is_like_pbs ? wanted->nodes : 0; rest;
         rest &= rest - 1) {
        int node = __builtin_ctzll(rest);
        unsigned free = ALL_CORES & ~taken_cores(scheduler, wanted, node);
        if (__builtin_popcount(free) < (int)wanted->cpus)
            return false;
        while (__builtin_popcount(free) > (int)wanted->cpus)
            free &= free - 1;
        wanted->cores[node] = (uint8_t)free;
    }
    return has_seats(scheduler, wanted);
}

bool resources_keep(struct scheduler *scheduler, const struct native *old, struct native *wanted)
{
    if (!scheduler->host->is_like_pbs && (old->cpus || wanted->cpus) &&
        (old->cpus != wanted->cpus || old->nodes != wanted->nodes))
        return false;
    memcpy(wanted->cores, old->cores, sizeof old->cores);
    return has_seats(scheduler, wanted);
}

/* The most that any one claim of the reservation has then: CPUs of the node, or with -1 seats. */
static uint32_t held_at(const struct kept_claims *claims, int node, int64_t moment)
{
    uint32_t most = 0;
    for (const struct kept_claim *claim = claims->items;
         claim && claim < claims->items + claims->count; claim++)
        if (claim->start <= moment && moment < claim->end)
            most = MAX(most, node < 0 ? claim->seats : claim->nodes >> node & 1 ? claim->cpus : 0);
    return most;
}

static uint32_t held_by_all(struct checker *checker, const struct host *host, int node,
                            int64_t moment)
{
    uint32_t sum = 0;
    for (const struct tracked_id *other = checker->ids; other; other = other->hh.next)
        for (size_t k = 0; k < other->replica_count; k++)
            sum += other->replicas[k]->host == host
                       ? held_at(&other->replicas[k]->claims, node, moment)
                       : 0;
    return sum;
}

static void check_moment(struct checker *checker, const struct tracked_id *tracked,
                         const struct replica *replica, const struct kept_claims *before,
                         const struct kept_claim *claim, int64_t moment)
{
    for (int node = -1; node < (int)replica->host->node_count; node++) {
        uint32_t own = held_at(&(struct kept_claims){(struct kept_claim *)claim, 1}, node, moment);
        if (own > held_at(before, node, moment) &&
            held_by_all(checker, replica->host, node, moment) >
                (node < 0 ? LICENSE_COUNT : NODE_CPUS))
            world_violate(checker->world,
                          "promise 1: with %s, more %s of %s are booked than there are",
                          tracked->id, node < 0 ? "licences" : "CPUs", replica->host->name);
    }
}

void resources_check_claim(struct checker *checker, const struct tracked_id *tracked,
                           const struct replica *replica, const struct kept_claims *before,
                           const struct kept_claim *claim)
{
    for (const struct tracked_id *other = claim->cpus || claim->seats ? checker->ids : NULL; other;
         other = other->hh.next)
        for (size_t k = 0; k < other->replica_count; k++)
            for (size_t i = 0;
                 other->replicas[k]->host == replica->host && i < other->replicas[k]->claims.count;
                 i++)
                check_moment(checker, tracked, replica, before, claim,
                             MAX(claim->start, other->replicas[k]->claims.items[i].start));
}

void resources_check_eviction(struct host *host, const char *id, const NativeOp *op)
{
    struct checker *checker = host->world->checker;
    struct tracked_id *tracked = ledger_track(checker, id);
    const Record *record = tracked->newest;
    if (!record && tracked->jury_was_lost)
        return;
    if (!record || record->phase == PHASE__ABORTED || !record->spec->over_jobs ||
        record->spec->eviction != op->eviction || !op->eviction)
        world_violate(host->world, "urgent: %s ends jobs, though no chosen record of %s says so",
                      host->name, id);
    else if (op->want->start > host_now(host) + SIM_CLOCK_ERROR_MS / 1000 && !host->step_ms)
        world_violate(host->world, "urgent: %s ends jobs before the start of %s", host->name, id);
    /* A cloud node joins a native in PBS only once it is ready. */
    nodemask nodes = host_mask(host, op->want->nodes);
    for (size_t i = 0; record && i < record->slots[0]->n_shards; i++)
        if (text_equal(record->slots[0]->shards[i]->partition, host->name))
            nodes |= host_mask(host, record->slots[0]->shards[i]->nodes) & host->pool_nodes;
    PB_EACH (Job, job, op, jobs)
        if (!(host_mask(host, job->nodes) & nodes) || text_equal(job->native, op->want->tag))
            world_violate(host->world, "urgent: %s ends job %s, which is not in the way of %s",
                          host->name, job->id, id);
}

const char *resources_problem(const Record *record, const Slot *slot)
{
    const Need *need = slot->has_own_need ? slot->own_need : record->spec->need;
    uint32_t seats = 0;
    PB_EACH (Shard, shard, slot, shards) {
        seats += resources_seats(shard->licenses);
        if (resources_cpus(shard->amount) != resources_cpus(need->filter->amount))
            return "a shard has another share than was asked for";
    }
    return slot->n_shards && seats != resources_seats(need->licenses)
               ? "a reservation has other licences than were asked for"
               : NULL;
}

static nodemask nodes_of_jobs(const struct scheduler *scheduler, const char *key, int64_t since)
{
    nodemask nodes = 0;
    for (const struct job *job = scheduler->jobs; job < scheduler->jobs + SCHEDULER_JOBS_MAX; job++)
        nodes |= job->end > since && text_equal(job->native, key) ? job->nodes : 0;
    return nodes;
}

const char *resources_busy_problem(const struct host *host, const Record *record, const Slot *slot,
                                   const Shard *shard, const struct native *native)
{
    const Need *need = slot->has_own_need ? slot->own_need : record->spec->need;
    bool replaces = record->spec->replaces_busy && !need->filter->amount[0] && !shard->trouble[0] &&
                    !(need->n_shares && need->shares[0]->hosts[0]);
    if (!replaces || !native)
        return !record->spec->replaces_busy && shard->busy[0] ? "a node is to be replaced unasked"
                                                              : NULL;
    return nodes_of_jobs(host->scheduler, native_key(host, native), host_now(host)) &
                   native->nodes & ~host_mask(host, shard->busy)
               ? "a busy node has neither been replaced, nor waits for that"
               : NULL;
}
