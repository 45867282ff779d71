#include "sim/faults.h"

#include "base/id.h"
#include "base/invariant.h"
#include "sim/checker.h"
#include "sim/cloud.h"
#include "sim/host.h"
#include "sim/ledger.h"
#include "sim/network.h"
#include "sim/outsiders.h"
#include "sim/scheduler.h"

#define UNUSED_DATA (void)data, (void)size
#define LOSSES_MAX 3
#define YEAR_MS (INT64_C(366) * 24 * 3600 * 1000)

struct cut_link {
    size_t from, to;
};

static struct host *any_host(struct world *world)
{
    return &world->hosts[world_between(world, 0, (int64_t)world->host_count - 1)];
}

/* Draws a duration around the time that peers take to notice a failure, or well below it. */
static int64_t draw_duration_ms(struct world *world)
{
    return world_chance(world, 400) ? world_between(world, 1, 200)
                                    : world_between(world, 200, 2800);
}

static void on_restart(struct world *world, struct host *host, const void *data, size_t size)
{
    UNUSED_DATA;
    (void)world;
    host_start(host);
}

static void crash(struct world *world, struct host *host, const void *data, size_t size)
{
    UNUSED_DATA;
    host_crash(host, world_chance(world, 300));
    world_schedule(world, draw_duration_ms(world), on_restart, host, NULL, 0);
}

static void on_cut_ended(struct world *world, struct host *host, const void *data, size_t size)
{
    (void)host;
    (void)size;
    const struct cut_link *cut_link = data;
    network_cut(&world->hosts[cut_link->from], &world->hosts[cut_link->to], -1);
}

static void cut_for(struct host *from, struct host *to, int64_t duration_ms)
{
    network_cut(from, to, 1);
    world_schedule(from->world, duration_ms, on_cut_ended, NULL,
                   &(struct cut_link){from->index, to->index}, sizeof(struct cut_link));
}

static void split(struct world *world, const struct host *one, const struct host *another)
{
    int64_t duration_ms = draw_duration_ms(world);
    TRACE(world, one, "is cut off for %d ms%s%s", (int)duration_ms,
          another == one ? "" : ", together with ", another == one ? "" : another->name);
    for (struct host *other = world->hosts; other < world->hosts + world->host_count; other++) {
        for (int i = 0; other != one && other != another && i <= (one != another); i++) {
            cut_for(&world->hosts[(i ? another : one)->index], other, duration_ms);
            cut_for(other, &world->hosts[(i ? another : one)->index], duration_ms);
        }
    }
}

static void on_flap(struct world *world, struct host *host, const void *data, size_t size)
{
    (void)size;
    struct host *other = &world->hosts[*(const size_t *)data];
    cut_for(host, other, 150);
    cut_for(other, host, 150);
}

/* Faults at random times seldom fall between two messages of one exchange, so these are triggered
 * by messages. */
static bool watch_messages(void *context, const struct host *from, const struct host *to,
                           const Message *message)
{
    struct faults *faults = context;
    struct world *world = from->world;
    if (faults->trigger && message->body_case == faults->trigger && world_chance(world, 600)) {
        struct host *victim = &world->hosts[(world_chance(world, 600) ? from : to)->index];
        faults->trigger = 0;
        if (world_chance(world, 600))
            world_schedule(world, world_between(world, 0, 4), crash, victim, NULL, 0);
        else
            split(world, victim, victim);
    }
    bool muted = world->now_ms < faults->muted_until && message->body_case == faults->muted &&
                 (!faults->muted_host || faults->muted_host == to);
    if (!faults->trigger && world->now_ms >= faults->muted_until)
        world->filter = NULL;
    return !muted;
}

static Message__BodyCase any_protocol_message(struct world *world)
{
    static const Message__BodyCase kinds[] = {
        MESSAGE__BODY_HOLD,   MESSAGE__BODY_HELD,  MESSAGE__BODY_PREPARE,  MESSAGE__BODY_PROMISE,
        MESSAGE__BODY_WRITE,  MESSAGE__BODY_WRITE, MESSAGE__BODY_ACCEPTED, MESSAGE__BODY_CHOSEN,
        MESSAGE__BODY_CHOSEN, MESSAGE__BODY_FINAL};
    return kinds[world_between(world, 0, COUNT_OF(kinds) - 1)];
}

static void on_retirement_known(struct world *world, struct host *host, const void *data,
                                size_t size)
{
    UNUSED_DATA;
    (void)world;
    if (host->knows_retirement)
        return;
    host->knows_retirement = true;
    if (host->retired)
        host_crash(host, false);
    else
        host_reconfigure(host);
}

/* A host whose disk was rolled back relies on the others' disks until it has found that out. */
static bool can_lose_another(const struct world *world, const struct faults *faults)
{
    size_t active = 0;
    for (size_t i = 0; i < world->host_count; i++) {
        if (world->hosts[i].old_incarnation)
            return false;
        active += !world->hosts[i].retired;
    }
    return faults->losses < LOSSES_MAX && active > 1 && !faults->has_stopped;
}

static void lose_disk(struct world *world, struct faults *faults, struct host *host,
                      enum replacement replacement)
{
    faults->losses++;
    host_crash(host, false);
    host_replace_disk(host, replacement);
    host->step_ms = host->has_time ? host->step_ms : 0;
    world_schedule(world, draw_duration_ms(world), on_restart, host, NULL, 0);
}

/* The cluster file is copied by hand, so each host learns at another time, the retired one too. */
static void retire(struct world *world, struct faults *faults, struct host *host)
{
    faults->losses++;
    faults->has_retired = true;
    if (world_chance(world, 500))
        host_crash(host, false);
    TRACE(world, host, "gets retired");
    host->retired = true;
    checker_on_disk_lost(host);
    for (size_t i = 0; i < world->host_count; i++)
        world_schedule(world, draw_duration_ms(world) * world_between(world, 1, 3),
                       on_retirement_known, &world->hosts[i], NULL, 0);
}

/* Every host is a neighbour of every other only in a small site. */
static void on_rollback(struct world *world, struct host *host, const void *data, size_t size)
{
    (void)size;
    struct faults *faults = *(struct faults *const *)data;
    bool is_known = false;
    if (host->retired || world->host_count > 7 || !can_lose_another(world, faults))
        return;
    for (struct host *other = world->hosts; other < world->hosts + world->host_count; other++)
        is_known |= other->knows_rollback = other != host && host_has_seen_past_backup(other, host);
    if (!is_known)
        return;
    lose_disk(world, faults, host, DISK_ROLLED_BACK);
    if (world_chance(world, 500))
        split(world, host, host);
}

static void on_clock_right(struct world *world, struct host *host, const void *data, size_t size)
{
    UNUSED_DATA;
    if (host->step_ms)
        TRACE(world, host, "has its clock set right");
    host->step_ms = 0;
}

/* One clock at a time is wrong, by seconds or by years. A peer with no time in its store has only
 * its clock to go by until another answers, so its clock is right. */
static void step_clock(struct world *world, struct host *host)
{
    for (size_t i = 0; i < world->host_count; i++)
        if (world->hosts[i].step_ms || !host->has_time)
            return;
    int64_t most_ms = world_chance(world, 600) ? 3 * YEAR_MS : 300000;
    host->step_ms = world_between(world, -most_ms, most_ms);
    TRACE(world, host, "has its clock stepped by %+.0f s", (double)host->step_ms / 1000);
    world_schedule(world, 3 * draw_duration_ms(world), on_clock_right, host, NULL, 0);
}

/* The name or the id of a reservation that may be asked for soon. */
static const char *coming_name(struct world *world)
{
    if (world_chance(world, 500))
        return arena_printf(world->scratch, "name-%zu", world->call_count + 1);
    const char *issuer = any_host(world)->name;
    for (unsigned number = 1;; number++) {
        const char *id = arena_printf(world->scratch, "R%u.%s", number, issuer);
        const struct tracked_id *tracked;
        HASH_FIND_STR(world->checker->ids, id, tracked);
        if (!tracked)
            return id;
    }
}

static void disturb_native(struct world *world, struct scheduler *scheduler, enum fault fault,
                           struct native *native)
{
    struct host *host = scheduler->host;
    nodemask nodes = native->nodes;
    if (fault == FAULT_OUTSIDER_EDITS) {
        outsiders_edit(scheduler, native, world_between(world, -1, 2) * 7);
    } else if (fault == FAULT_JOB_WAITS) {
        outsiders_queue_job(scheduler, native,
                            (uint32_t)world_between(world, 1, MAX(__builtin_popcountll(nodes), 1)));
    } else if (fault == FAULT_OUTSIDER_DELETES ||
               (fault == FAULT_BAN && !scheduler->banned[0] && id_parse(native->tag, NULL))) {
        TRACE(world, host, "has an outsider who deletes %s%s", native->tag,
              fault == FAULT_BAN ? ", for good" : "");
        if (fault == FAULT_BAN)
            memcpy(scheduler->banned, native->tag, sizeof scheduler->banned);
        scheduler_remove(scheduler, native);
        if (world_chance(world, 400))
            outsiders_book(scheduler, NULL, nodes & -nodes, host_now(host), host_now(host) + 400);
    }
}

static void disturb_scheduler(struct world *world, struct host *host, enum fault fault)
{
    struct scheduler *scheduler = host->scheduler;
    nodemask node = UINT64_C(1) << world_between(world, 0, host->node_count - 1);
    int64_t start = host_now(host) + world_between(world, 0, 2) * 100;
    if (fault == FAULT_NODE) {
        scheduler->down ^= node;
        host->ever_impaired |= node;
        TRACE(world, host, "has %s %s", host_nodes(world->scratch, host, node),
              scheduler->down & node ? "go down" : "come up");
    } else if (fault == FAULT_NEW_NODE) {
        host->node_count += host->node_count < SIM_NODES_MAX;
        TRACE(world, host, "gets a new node");
    } else if (fault == FAULT_SICK && host->has_checks) {
        host->sick ^= world_chance(world, 200) ? host_all_nodes(host) : node;
        host->ever_impaired |= host->sick;
        TRACE(world, host, "has sick nodes: %s", host_nodes(world->scratch, host, host->sick));
    } else if (fault == FAULT_CLOUD_FULL) {
        host->cloud->full_until = world->now_ms + 3 * draw_duration_ms(world);
    } else if (fault == FAULT_CLOUD_BLIND) {
        host->cloud->blind_until = world->now_ms + 3 * draw_duration_ms(world);
    } else if (fault == FAULT_CLOUD_DEAD) {
        host->cloud->dead_until = world->now_ms + 3 * draw_duration_ms(world);
    } else if (fault == FAULT_INSTANCE_LOST) {
        cloud_take_one_away(host->cloud);
    }
    if (!host->has_scheduler) {
        if (fault == FAULT_NODE || fault == FAULT_NEW_NODE)
            host_reconfigure(host);
    } else if (fault == FAULT_FORGET) {
        scheduler_forget(scheduler);
    } else if (fault == FAULT_PERSON_DRAINS) {
        scheduler->drains[__builtin_ctzll(node)] = NODE_GROUP__DRAIN__OTHER;
        scheduler->update_drains[__builtin_ctzll(node)] = NODE_GROUP__UPDATE_DRAIN__NO_UPDATE;
        host->ever_impaired |= node;
    } else if (fault == FAULT_JOB) {
        outsiders_start_job(scheduler, world_chance(world, 500) ? 3 : 400);
    } else if (fault == FAULT_OUTSIDER_BOOKS) {
        outsiders_book(scheduler, NULL, node, start, start + 200);
    } else if (fault == FAULT_LOOKALIKE && !world->checker->disk_was_lost) {
        outsiders_book(scheduler, coming_name(world), node, start + 1000, start + 1001);
    } else if (scheduler->natives.count) {
        disturb_native(world, scheduler, fault,
                       &scheduler->natives
                            .items[world_between(world, 0, (int64_t)scheduler->natives.count - 1)]);
    }
}

static void inject(struct world *world, struct faults *faults, enum fault fault, struct host *host)
{
    struct host *other = any_host(world);
    switch (fault) {
    case FAULT_CRASH:
        crash(world, host, NULL, 0);
        break;
    case FAULT_CRASH_ALL:
        for (size_t i = 0; i < MIN(world->host_count, 16); i++)
            crash(world, &world->hosts[i], NULL, 0);
        break;
    case FAULT_AT_MESSAGE:
        faults->trigger = any_protocol_message(world);
        world->filter = watch_messages;
        break;
    case FAULT_MESSAGE_KIND_LOST:
        faults->muted = any_protocol_message(world);
        faults->muted_host = world_chance(world, 600) ? host : NULL;
        faults->muted_until = world->now_ms + draw_duration_ms(world);
        world->filter = watch_messages;
        break;
    case FAULT_PAUSE:
        host->paused_until = world->now_ms + draw_duration_ms(world);
        TRACE(world, host, "is paused for %d ms", (int)(host->paused_until - world->now_ms));
        break;
    case FAULT_SPLIT:
        split(world, host, other);
        break;
    case FAULT_ONE_WAY:
        TRACE(world, host, "cannot reach %s for a while", other->name);
        cut_for(host, other, draw_duration_ms(world));
        break;
    case FAULT_FLAP:
        for (int64_t i = 0; i < 5; i++)
            world_schedule(world, i * 250, on_flap, host, &other->index, sizeof other->index);
        break;
    case FAULT_FULL_DISK:
        TRACE(world, host, "has a full disk");
        host->disk_full_until = world->now_ms + draw_duration_ms(world);
        break;
    case FAULT_LOST_DISK:
        if (!host->backup && world_chance(world, 500))
            for (size_t i = 0; i < world->host_count; i++)
                host_back_up(&world->hosts[i]);
        else if (can_lose_another(world, faults))
            lose_disk(world, faults, host,
                      host->backup && world_chance(world, 600) ? DISK_FROM_BACKUP
                                                               : DISK_DECLARED_LOST);
        break;
    case FAULT_RETIREMENT:
        if (!faults->has_retired && can_lose_another(world, faults))
            retire(world, faults, host);
        break;
    case FAULT_ROLLBACK:
        if (!host->backup)
            host_back_up(host);
        world_schedule(world, draw_duration_ms(world), on_rollback, host, &faults,
                       sizeof(struct faults *));
        break;
    case FAULT_CLOCK:
        host->skew_ms = world_between(world, -3000, 3000);
        TRACE(world, host, "has its clock set %+.1f s off", (double)host->skew_ms / 1000);
        break;
    case FAULT_CLOCK_STEP:
        step_clock(world, host);
        break;
    case FAULT_SLOW:
        TRACE(world, host, "is slow for a while");
        host->slow_until = world->now_ms + 2 * draw_duration_ms(world);
        break;
    case FAULT_EXPANSION:
        host->fails_expansions = !host->fails_expansions;
        break;
    default:
        if (host->node_count)
            disturb_scheduler(world, host, fault);
    }
}

void faults_inject(struct world *world, struct faults *faults)
{
    int total = 0;
    for (size_t i = 0; i < FAULT_COUNT; i++)
        total += faults->weights[i];
    struct host *host = any_host(world);
    if (!total || host->retired)
        return;
    enum fault fault = 0;
    for (int64_t dice = world_between(world, 0, total - 1); (dice -= faults->weights[fault]) >= 0;)
        fault++;
    /* Few hosts have a cloud or checks, so these faults pick a host that does. */
    for (size_t i = 0;
         fault >= FAULT_SICK && i < world->host_count && !host->pool_nodes && !host->has_checks;
         i++)
        host = world->hosts[i].retired ? host : &world->hosts[i];
    faults->counts[fault]++;
    inject(world, faults, fault, host);
}

static int sometimes(struct world *world, int most)
{
    return world_chance(world, 400) ? (int)world_between(world, 1, most) : 0;
}

void faults_draw(struct world *world, struct faults *faults)
{
    *faults = (struct faults){0};
    for (size_t i = 0; i < FAULT_COUNT; i++)
        faults->weights[i] = sometimes(
            world, i == FAULT_CRASH_ALL || i == FAULT_RETIREMENT || i == FAULT_NEW_NODE ? 2
                   : i == FAULT_AT_MESSAGE                                              ? 30
                                                                                        : 10);
    struct fault_rates *fault_rates = &world->fault_rates;
    fault_rates->loss = sometimes(world, 200);
    fault_rates->duplication = sometimes(world, 200);
    fault_rates->delay = sometimes(world, 200);
    fault_rates->slow_disk = sometimes(world, 100);
    fault_rates->scheduler_hang = sometimes(world, 30);
    fault_rates->scheduler_refusal = sometimes(world, 150);
    fault_rates->scheduler_timeout = sometimes(world, 150);
    fault_rates->cloud_lag = (int)world_between(world, 0, 900);
    fault_rates->cloud_failure = (int)world_between(world, 0, 500);
    fault_rates->action_failure = sometimes(world, 700);
    world->filter_context = faults;
}

void faults_stop(struct world *world, struct faults *faults)
{
    TRACE(world, NULL, "the faults stop");
    faults->trigger = 0;
    faults->has_stopped = true;
    world->filter = NULL;
    world->fault_rates = (struct fault_rates){0};
    network_heal(world);
    for (struct host *host = world->hosts; host < world->hosts + world->host_count; host++) {
        bool had_down_nodes = host->scheduler->down, observed = host->observes;
        host->observes = false;
        host->sick = 0;
        host->cloud->full_until = host->cloud->blind_until = host->cloud->dead_until = 0;
        host->skew_ms = host->step_ms = host->paused_until = host->slow_until =
            host->disk_full_until = 0;
        host->fails_expansions = false;
        if (faults->has_retired)
            on_retirement_known(world, host, NULL, 0);
        scheduler_end_faults(host->scheduler);
        if (observed || (had_down_nodes && !host->has_scheduler))
            host_reconfigure(host);
        host_start(host);
    }
}
