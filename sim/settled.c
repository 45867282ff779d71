#include "sim/settled.h"

#include "base/invariant.h"
#include "sim/cloud.h"
#include "sim/health_model.h"
#include "sim/ledger.h"
#include "sim/resources.h"
#include "sim/scheduler.h"
#include "sim/selection.h"

#define PROBLEM(world, ...) arena_printf((world)->scratch, __VA_ARGS__)

static bool is_under_maintenance(struct world *world, const struct host *host,
                                 const struct kept_claim *claim)
{
    for (const struct tracked_id *other = world->checker->ids; other; other = other->hh.next)
        for (size_t k = 0; k < other->replica_count; k++)
            for (size_t i = 0;
                 other->replicas[k]->host == host && i < other->replicas[k]->claims.count; i++) {
                const struct kept_claim *maintenance = &other->replicas[k]->claims.items[i];
                if ((other->id[0] == 'M' || (maintenance->is_urgent && !claim->is_urgent)) &&
                    (maintenance->nodes & claim->nodes) && maintenance->start < claim->end &&
                    maintenance->end > MAX(claim->start, host_now(host)))
                    return true;
            }
    for (size_t i = 0; i < host->scheduler->natives.count; i++) {
        const struct native *native = &host->scheduler->natives.items[i];
        if ((native->is_longer ||
             (native->maintenance && scheduler_is_orphan(host->scheduler, native))) &&
            (native->nodes & claim->nodes) && native->start < claim->end &&
            native->end > MAX(claim->start, host_now(host)))
            return true;
    }
    return false;
}

/* Of a series' natives in one scheduler, only the first has the name. */
static bool has_its_name(const struct host *host, const struct native *native, const Record *newest,
                         const Slot *slot, const Shard *shard)
{
    PB_EACH (Slot, earlier, newest, slots)
        PB_EACH (Shard, other, earlier, shards)
            if (earlier->start < slot->start && earlier->end > host_now(host) - 1 &&
                text_equal(other->partition, host->name) && text_equal(native->name, native->tag))
                return true;
    return text_equal(native->name, shard->native);
}

static bool has_its_window(const struct host *host, const struct native *native, const Slot *slot)
{
    return (native->end == slot->end || (native->is_longer && native->end > slot->end)) &&
           (native->start == slot->start || MAX(native->start, slot->start) <= host_now(host) + 1);
}

static bool is_as_recorded(const struct host *host, const struct native *native,
                           const Record *newest, const Slot *slot, const Shard *shard)
{
    /* PBS gets a cloud node only once it is up. */
    nodemask late = host->is_like_pbs && newest->id[0] != 'M' && slot->start + 5 > host_now(host)
                        ? host->pool_nodes
                        : 0;
    nodemask nodes = host_mask(host, shard->nodes) & ~late;
    bool has_nothing = !nodes && (shard->nodes[0] || !shard->licenses[0]);
    if (has_nothing || !native)
        return has_nothing;
    return (native->nodes & ~late) == nodes && native->seats == resources_seats(shard->licenses) &&
           resources_counted(native->cpus) == resources_counted(resources_cpus(shard->amount)) &&
           has_its_name(host, native, newest, slot, shard) &&
           native->ahead == newest->spec->floats_ahead &&
           (native->ahead || has_its_window(host, native, slot)) &&
           text_equal(native->users, newest->spec->access->users[0]) &&
           native->magnetic == newest->spec->access->magnetic &&
           native->flex == newest->spec->access->flex &&
           (!host->has_queues || native->foreign || !shard->n_queues ||
            text_equal(native->queue, shard->queues[0]));
}

/* A job that was queued in an occurrence must wait in a later one, if there is one there. */
static const char *check_queued_jobs(struct world *world, struct host *host, const Record *newest)
{
    const struct native *later = NULL;
    PB_EACH (Slot, slot, newest, slots)
        if (!later && slot->number > 1 && slot->end > host_now(host) + 5)
            later =
                scheduler_find(host->scheduler, PROBLEM(world, "%s.%u", newest->id, slot->number));
    const struct job *jobs = host->scheduler->jobs;
    for (const struct job *job = jobs; later && job < jobs + SCHEDULER_JOBS_MAX; job++)
        if (job->is_stranded && job->end &&
            (text_starts(job->native, PROBLEM(world, "%s.", newest->id)) ||
             text_equal(job->native, later->name)))
            return PROBLEM(world, "%s has left a job of %s behind", host->name, newest->id);
    return NULL;
}

static const char *check_shard(struct world *world, struct tracked_id *tracked, const Slot *slot,
                               const Shard *shard)
{
    const Record *newest = tracked->newest;
    struct host *host = world_host(world, shard->partition);
    if (!ledger_shard_counts(world, newest, slot, shard))
        return shard->trouble[0]
                   ? NULL
                   : PROBLEM(world, "%s has not taken up its shard of %s", host->name, newest->id);
    const struct kept_claim *claim =
        ledger_claim(ledger_replica(world->checker, tracked, host), slot, shard);
    if (!claim || !claim->committed)
        return PROBLEM(world, "%s has not committed its claim of %s", host->name, newest->id);
    const Need *need = slot->has_own_need ? slot->own_need : newest->spec->need;
    if (need->whole && ((claim->nodes != host_all_nodes(host) && !need->filter->queue[0]) ||
                        claim->nodes != host_mask(host, shard->nodes)))
        return PROBLEM(world, "%s does not cover all nodes of %s", newest->id, host->name);
    const char *tag = slot->number ? PROBLEM(world, "%s.%u", newest->id, slot->number) : newest->id;
    const struct native *native = scheduler_find(host->scheduler, tag);
    bool differs = host->has_scheduler && !is_as_recorded(host, native, newest, slot, shard);
    bool is_banned = text_equal(tag, host->scheduler->banned);
    if (differs && !is_banned)
        return PROBLEM(world, "%s's scheduler does not have %s as recorded", host->name, tag);
    bool impaired = differs || (native && !native->ahead && native->end > slot->end) ||
                    (newest->id[0] != 'M' && ((claim->nodes & host->scheduler->down) ||
                                              is_under_maintenance(world, host, claim)));
    bool may_boot = claim->nodes & host->pool_nodes && slot->start <= host_now(host) &&
                    slot->start + 10 > host_now(host);
    if (impaired != (shard->trouble[0] != '\0') && (impaired || !(is_banned || may_boot)))
        return PROBLEM(world, "%s is %sdegraded in %s (%s)", newest->id,
                       impaired ? "not " : "needlessly ", host->name, shard->trouble);
    bool is_soon = slot->start < host_now(host) + 40 && newest->id[0] != 'M';
    bool may_be_refused = host->cloud->reserves &&
                          claim->nodes & cloud_nodes_outside(host->cloud) &&
                          shard->assurance == SHARD__ASSURANCE__REFUSED;
    if (is_soon && !may_be_refused && claim->nodes & host->pool_nodes &&
        !newest->spec->series->endless &&
        shard->assurance !=
            (host->cloud->reserves ? SHARD__ASSURANCE__ASSURED : SHARD__ASSURANCE__NOT_RESERVED))
        return PROBLEM(world, "%s says wrongly whether %s has its capacity", newest->id,
                       host->name);
    const char *problem = resources_busy_problem(host, newest, slot, shard, native);
    return problem ? problem : selection_problem(host, newest, slot, claim->nodes);
}

static const char *check_jury(struct world *world, const Record *newest)
{
    bool spans = false, owner_seated = false;
    const char *first = NULL;
    size_t members = 0;
    PB_EACH (Slot, slot, newest, slots) {
        PB_EACH (Shard, shard, slot, shards) {
            if (!shard->claim->version)
                continue;
            spans |= !slot->released && first && !text_equal(first, shard->partition);
            first = first || slot->released ? first : shard->partition;
        }
    }
    for (size_t i = 0; i < world->host_count; i++)
        members += !world->hosts[i].retired;
    PB_EACH (Seat, seat, newest, jury) {
        owner_seated |= text_equal(seat->peer, newest->owner);
        if (ledger_seat_is_lost(world, seat))
            return PROBLEM(world, "promise 4: %s still has a seat of %s's lost disk", newest->id,
                           seat->peer);
    }
    if (newest->n_next_jury || !owner_seated ||
        ((spans || newest->phase == PHASE__REQUESTED || newest->spec->when_idle) &&
         newest->n_jury < MIN(members, world->settings.jury_size)))
        return PROBLEM(world, "promise 4: %s does not have a whole jury with its owner on it",
                       newest->id);
    return NULL;
}

static const char *check_record(struct world *world, struct tracked_id *tracked)
{
    const Record *newest = tracked->newest;
    int64_t now = world_time_ms(world) / 1000;
    if (newest->n_pending_events || newest->event_count != tracked->event_count)
        return PROBLEM(world, "events of %s have not run", newest->id);
    if (!ledger_is_open(newest))
        return NULL;
    const char *problem = check_jury(world, newest);
    if (newest->phase == PHASE__REQUESTED)
        return newest->petition->lapses_at < now - 1
                   ? PROBLEM(world, "%s has not lapsed", newest->id)
                   : problem;
    problem = problem ? problem : updates_progress_problem(world, newest);
    if (newest->spec->series->endless &&
        newest->spec->series->booked_until < now + world->settings.horizon / 2)
        return PROBLEM(world, "%s is not booked up to its horizon", newest->id);
    for (size_t i = 0; !problem && newest->spec->series->rule[0] && i < world->host_count; i++)
        problem =
            world->hosts[i].retired ? NULL : check_queued_jobs(world, &world->hosts[i], newest);
    PB_EACH (Slot, slot, newest, slots) {
        if (slot->end < now - 1 && !slot->released)
            return PROBLEM(world, "%s has not ended", newest->id);
        if (slot->start < now - 1 && slot->n_shards && !slot->begun && !slot->ended)
            return PROBLEM(world, "%s has not begun", newest->id);
        problem = problem || slot->ended ? problem : resources_problem(newest, slot);
        PB_EACH (Shard, shard, slot, shards)
            if (!problem && !slot->ended && slot->end > now + 2)
                problem = check_shard(world, tracked, slot, shard);
    }
    return problem;
}

static bool is_named(const Record *newest, const struct replica *replica,
                     const struct kept_claim *claim)
{
    if (newest && newest->phase == PHASE__LIVE)
        PB_EACH (Slot, slot, newest, slots)
            PB_EACH (Shard, shard, slot, shards)
                if (!slot->released && text_equal(shard->partition, replica->host->name) &&
                    ledger_claim(replica, slot, shard) == claim)
                    return true;
    return false;
}

static bool ever_had_part(const struct tracked_id *tracked, const struct replica *replica)
{
    for (size_t i = 0; i < tracked->version_count; i++) {
        const Record *record = tracked->versions[i]->record;
        for (size_t k = 0; k < record->n_jury + record->n_next_jury; k++)
            if (text_equal(
                    (k < record->n_jury ? record->jury[k] : record->next_jury[k - record->n_jury])
                        ->peer,
                    replica->host->name))
                return true;
        PB_EACH (UpdatePart, part, record->update, parts)
            if (text_equal(part->partition, replica->host->name))
                return true;
        PB_EACH (Slot, slot, record, slots)
            PB_EACH (Shard, shard, slot, shards)
                if (text_equal(shard->partition, replica->host->name))
                    return true;
    }
    return replica->has_part;
}

static const Record *record_at(const struct tracked_id *tracked, const Stamp *stamp)
{
    for (size_t i = 0; stamp && i < tracked->version_count; i++)
        if (tracked->versions[i]->record->stamp == stamp)
            return tracked->versions[i]->record;
    return NULL;
}

static const char *check_replica(struct world *world, const struct tracked_id *tracked,
                                 const struct replica *replica)
{
    const Record *known = record_at(tracked, replica->known);
    for (size_t i = 0; i < replica->claims.count; i++)
        if (!replica->claims.items[i].committed ||
            (!tracked->jury_was_lost &&
             !is_named(tracked->newest, replica, &replica->claims.items[i])))
            return PROBLEM(world, "promise 7: %s has a claim of %s that no record names",
                           replica->host->name, tracked->id);
    /* After a lost disk, the whole site may have acted as the jury. */
    if (known && known->phase == PHASE__LIVE && !world->checker->disk_was_lost &&
        !ever_had_part(tracked, replica))
        return PROBLEM(world, "promise 6: %s stores %s, but has no part in it", replica->host->name,
                       tracked->id);
    return NULL;
}

/* A partition that was absent for a change keeps its old native until it can take the change up. */
static bool awaits_take_up(const Record *newest, const struct host *host)
{
    if (newest && newest->phase == PHASE__LIVE)
        PB_EACH (Slot, slot, newest, slots)
            PB_EACH (Shard, shard, slot, shards)
                if (!shard->claim->version && text_equal(shard->partition, host->name))
                    return true;
    return false;
}

static const char *check_natives(struct world *world, struct host *host, bool none_allowed)
{
    const struct natives *natives = &host->scheduler->natives;
    for (size_t i = 0; i < natives->count && !host->retired; i++) {
        const struct native *native = &natives->items[i];
        if (native->adopter[0] && none_allowed && native->end > host_now(host) + 1)
            return PROBLEM(world, "promise 7: %s's scheduler still has what %s adopted", host->name,
                           native->adopter);
        if (native->foreign || native->end <= host_now(host) + 1 ||
            scheduler_is_orphan(host->scheduler, native))
            continue;
        const char *second_dot = strchr(strchr(native->tag, '.') + 1, '.');
        char *id = second_dot ? arena_strndup(world->scratch, native->tag,
                                              (size_t)(second_dot - native->tag))
                              : (char *)native->tag;
        const struct kept_claims *claims =
            &ledger_replica(world->checker, ledger_track(world->checker, id), host)->claims;
        const struct tracked_id *tracked = ledger_track(world->checker, id);
        bool claimed =
            host->world->checker->disk_was_lost &&
            (tracked->jury_was_lost || (tracked->newest && tracked->newest->phase == PHASE__LIVE));
        claimed |= awaits_take_up(tracked->newest, host);
        /* Maintenance that someone has extended by hand stands, even if that was a side native. */
        claimed |= native->is_longer && tracked->newest && tracked->newest->phase == PHASE__LIVE;
        for (size_t k = 0; k < claims->count; k++)
            claimed |=
                claims->items[k].slot == (second_dot ? strtoul(second_dot + 1, NULL, 10) : 0) &&
                !(second_dot && second_dot[1] == 'h');
        if (!claimed || none_allowed)
            return PROBLEM(world, "promise 7: %s's scheduler has %s, which has no claim",
                           host->name, native->tag);
    }
    return NULL;
}

static const char *check_host(struct world *world, struct host *host, bool none_allowed)
{
    const char *problem = check_natives(world, host, none_allowed);
    problem = problem ? problem : cloud_problem(host->cloud, none_allowed);
    problem = problem ? problem : updates_drain_problem(host);
    return problem ? problem : health_model_problem(host, none_allowed);
}

const char *settled_in_agreement(struct world *world)
{
    const char *problem = world->open_calls ? "a request has no answer" : NULL;
    for (struct tracked_id *tracked = world->checker->ids; tracked && !problem;
         tracked = tracked->hh.next) {
        problem = tracked->newest && !tracked->jury_was_lost ? check_record(world, tracked) : NULL;
        for (size_t i = 0; i < tracked->replica_count && !problem; i++)
            if (!tracked->replicas[i]->host->retired)
                problem = check_replica(world, tracked, tracked->replicas[i]);
    }
    for (size_t i = 0; i < world->host_count && !problem; i++)
        problem = check_host(world, &world->hosts[i], false);
    return problem;
}

const char *settled_empty(struct world *world)
{
    const char *problem = NULL;
    for (const struct tracked_id *tracked = world->checker->ids; tracked;
         tracked = tracked->hh.next)
        for (size_t i = 0; i < tracked->replica_count; i++)
            if (tracked->replicas[i]->stored && !tracked->replicas[i]->host->retired)
                return PROBLEM(world, "promise 7: %s has not forgotten %s",
                               tracked->replicas[i]->host->name, tracked->id);
    for (size_t i = 0; i < world->host_count && !problem; i++)
        problem = check_host(world, &world->hosts[i], true);
    return problem;
}

struct words settled_live_ids(struct world *world)
{
    struct words ids = {0};
    for (const struct tracked_id *tracked = world->checker->ids; tracked;
         tracked = tracked->hh.next) {
        bool live = false;
        for (size_t i = 0; i < tracked->replica_count; i++) {
            const Record *known = record_at(tracked, tracked->replicas[i]->known);
            live |= known && ledger_is_open(known) && !tracked->replicas[i]->host->retired &&
                    (tracked->jury_was_lost || known == tracked->newest);
        }
        if (live)
            words_add(world->arena, &ids, tracked->id);
    }
    return ids;
}

const char *settled_running_problem(struct world *world, struct host *host, int64_t since_ms)
{
    int64_t now = world_time_ms(world) / 1000, since = now - (world->now_ms - since_ms) / 1000;
    for (const struct tracked_id *tracked = world->checker->ids; tracked;
         tracked = tracked->hh.next) {
        const Record *record = tracked->newest;
        if (!record || record->phase != PHASE__LIVE || record->spec->kind == KIND__MAINTENANCE ||
            tracked->jury_was_lost)
            continue;
        PB_EACH (Slot, slot, record, slots)
            PB_EACH (Shard, shard, slot, shards)
                if (slot->start < since && slot->end > now &&
                    text_equal(shard->partition, host->name) && !shard->trouble[0] &&
                    cloud_lacks_nodes(host->cloud, host_mask(host, shard->nodes), since_ms))
                    return PROBLEM(world, "%s is running, but its cloud nodes in %s are not up",
                                   record->id, host->name);
    }
    return NULL;
}
