#include "sim/settled.h"

#include "base/invariant.h"
#include "sim/cloud.h"
#include "sim/health_model.h"
#include "sim/ledger.h"
#include "sim/scheduler.h"
#include "sim/selection.h"

#define COMPLAINT(world, ...) arena_printf((world)->scratch, __VA_ARGS__)

static bool is_under_maintenance(struct world *world, const struct host *host,
                                 const struct kept_claim *claim)
{
    for (const struct account *other = world->checker->accounts; other; other = other->hh.next)
        for (size_t k = 0; other->id[0] == 'M' && k < other->holding_count; k++)
            for (size_t i = 0;
                 other->holdings[k]->host == host && i < other->holdings[k]->claims.count; i++) {
                const struct kept_claim *maintenance = &other->holdings[k]->claims.items[i];
                if ((maintenance->nodes & claim->nodes) && maintenance->start < claim->end &&
                    maintenance->end > MAX(claim->start, host_now(host)))
                    return true;
            }
    for (size_t i = 0; i < host->scheduler->natives.count; i++) {
        const struct native *native = &host->scheduler->natives.items[i];
        if (native->is_longer && (native->nodes & claim->nodes) && native->start < claim->end &&
            native->end > MAX(claim->start, host_now(host)))
            return true;
    }
    return false;
}

/* Of a series' natives in one scheduler, only the first has the name. */
static bool has_its_name(const struct host *host, const struct native *native, const Record *top,
                         const Slot *slot, const Shard *shard)
{
    PB_EACH (Slot, earlier, top, slots)
        PB_EACH (Shard, other, earlier, shards)
            if (earlier->start < slot->start && earlier->end > host_now(host) - 1 &&
                text_equal(other->partition, host->name) && text_equal(native->name, native->tag))
                return true;
    return text_equal(native->name, shard->native);
}

static bool is_as_recorded(const struct host *host, const struct native *native, const Record *top,
                           const Slot *slot, const Shard *shard)
{
    /* PBS gets a cloud node only once it is up. */
    nodemask late = host->is_like_pbs && top->id[0] != 'M' && slot->start + 5 > host_now(host)
                        ? host->pool_nodes
                        : 0;
    nodemask nodes = host_mask(host, shard->nodes) & ~late;
    if (!nodes || !native)
        return !nodes;
    return (native->nodes & ~late) == nodes && has_its_name(host, native, top, slot, shard) &&
           (native->end == slot->end || (native->is_longer && native->end > slot->end)) &&
           text_equal(native->users, top->spec->access->users[0]) &&
           (native->start == slot->start ||
            MAX(native->start, slot->start) <= host_now(host) + 1) &&
           (!host->has_queues || native->foreign || !shard->n_queues ||
            text_equal(native->queue, shard->queues[0]));
}

/* A job that was queued in an occurrence must wait in a later one, if there is one there. */
static const char *check_queued_jobs(struct world *world, struct host *host, const Record *top)
{
    const struct native *later = NULL;
    PB_EACH (Slot, slot, top, slots)
        if (!later && slot->number > 1 && slot->end > host_now(host) + 5)
            later =
                scheduler_find(host->scheduler, COMPLAINT(world, "%s.%u", top->id, slot->number));
    const struct job *jobs = host->scheduler->jobs;
    for (const struct job *job = jobs; later && job < jobs + SCHEDULER_JOBS_MAX; job++)
        if (job->is_stranded && job->end &&
            (text_starts(job->native, COMPLAINT(world, "%s.", top->id)) ||
             text_equal(job->native, later->name)))
            return COMPLAINT(world, "%s has left a job of %s behind", host->name, top->id);
    return NULL;
}

static const char *check_shard(struct world *world, struct account *account, const Slot *slot,
                               const Shard *shard)
{
    const Record *top = account->top;
    struct host *host = world_host(world, shard->partition);
    if (!ledger_shard_counts(world, top, slot, shard))
        return shard->trouble[0]
                   ? NULL
                   : COMPLAINT(world, "%s has not taken up its shard of %s", host->name, top->id);
    const struct kept_claim *claim =
        ledger_claim(ledger_holding(world->checker, account, host), slot, shard);
    if (!claim || !claim->committed)
        return COMPLAINT(world, "%s has not committed its claim of %s", host->name, top->id);
    const Need *need = slot->has_own_need ? slot->own_need : top->spec->need;
    if (need->whole &&
        (claim->nodes != host_all_nodes(host) || claim->nodes != host_mask(host, shard->nodes)))
        return COMPLAINT(world, "%s does not cover all nodes of %s", top->id, host->name);
    const char *tag = slot->number ? COMPLAINT(world, "%s.%u", top->id, slot->number) : top->id;
    const struct native *native = scheduler_find(host->scheduler, tag);
    bool differs = host->has_scheduler && !is_as_recorded(host, native, top, slot, shard);
    bool is_banned = text_equal(tag, host->scheduler->banned);
    if (differs && !is_banned)
        return COMPLAINT(world, "%s's scheduler does not have %s as recorded", host->name, tag);
    bool impaired = differs || (native && native->end > slot->end) ||
                    (top->id[0] != 'M' && ((claim->nodes & host->scheduler->down) ||
                                           is_under_maintenance(world, host, claim)));
    if (impaired != (shard->trouble[0] != '\0') && (impaired || !is_banned))
        return COMPLAINT(world, "%s is %sdegraded in %s (%s)", top->id,
                         impaired ? "not " : "needlessly ", host->name, shard->trouble);
    return selection_complaint(host, top, slot, claim->nodes);
}

static const char *check_jury(struct world *world, const Record *top)
{
    bool spans = false, owner_seated = false;
    const char *first = NULL;
    size_t members = 0;
    PB_EACH (Slot, slot, top, slots) {
        PB_EACH (Shard, shard, slot, shards) {
            if (!shard->claim->version)
                continue;
            spans |= !slot->released && first && !text_equal(first, shard->partition);
            first = first || slot->released ? first : shard->partition;
        }
    }
    for (size_t i = 0; i < world->host_count; i++)
        members += !world->hosts[i].retired;
    PB_EACH (Seat, seat, top, jury) {
        owner_seated |= text_equal(seat->peer, top->owner);
        if (ledger_seat_is_lost(world, seat))
            return COMPLAINT(world, "promise 4: %s still has a seat of %s's lost disk", top->id,
                             seat->peer);
    }
    if (top->n_next_jury || !owner_seated ||
        (spans && top->n_jury < MIN(members, world->settings.jury_size)))
        return COMPLAINT(world, "promise 4: %s does not have a whole jury with its owner on it",
                         top->id);
    return NULL;
}

static const char *check_record(struct world *world, struct account *account)
{
    const Record *top = account->top;
    int64_t now = (SIM_EPOCH_MS + world->now_ms) / 1000;
    if (top->n_pending_events || top->event_count != account->event_count)
        return COMPLAINT(world, "events of %s have not run", top->id);
    if (top->phase != PHASE__LIVE)
        return NULL;
    const char *complaint = check_jury(world, top);
    if (top->spec->series->endless &&
        top->spec->series->booked_until < now + world->settings.horizon / 2)
        return COMPLAINT(world, "%s is not booked up to its horizon", top->id);
    for (size_t i = 0; !complaint && top->spec->series->rule[0] && i < world->host_count; i++)
        complaint =
            world->hosts[i].retired ? NULL : check_queued_jobs(world, &world->hosts[i], top);
    PB_EACH (Slot, slot, top, slots) {
        if (slot->end < now - 1 && !slot->released)
            return COMPLAINT(world, "%s has not ended", top->id);
        if (slot->start < now - 1 && slot->n_shards && !slot->begun && !slot->ended)
            return COMPLAINT(world, "%s has not begun", top->id);
        PB_EACH (Shard, shard, slot, shards)
            if (!complaint && !slot->ended && slot->end > now + 2)
                complaint = check_shard(world, account, slot, shard);
    }
    return complaint;
}

static bool is_named(const Record *top, const struct holding *holding,
                     const struct kept_claim *claim)
{
    if (top && top->phase == PHASE__LIVE)
        PB_EACH (Slot, slot, top, slots)
            PB_EACH (Shard, shard, slot, shards)
                if (!slot->released && text_equal(shard->partition, holding->host->name) &&
                    ledger_claim(holding, slot, shard) == claim)
                    return true;
    return false;
}

static bool ever_had_part(const struct account *account, const struct holding *holding)
{
    for (size_t i = 0; i < account->version_count; i++) {
        const Record *record = account->versions[i]->record;
        for (size_t k = 0; k < record->n_jury + record->n_next_jury; k++)
            if (text_equal(
                    (k < record->n_jury ? record->jury[k] : record->next_jury[k - record->n_jury])
                        ->peer,
                    holding->host->name))
                return true;
        PB_EACH (Slot, slot, record, slots)
            PB_EACH (Shard, shard, slot, shards)
                if (text_equal(shard->partition, holding->host->name))
                    return true;
    }
    return holding->has_part;
}

static const Record *record_at(const struct account *account, const Stamp *stamp)
{
    for (size_t i = 0; stamp && i < account->version_count; i++)
        if (account->versions[i]->record->stamp == stamp)
            return account->versions[i]->record;
    return NULL;
}

static const char *check_holding(struct world *world, const struct account *account,
                                 const struct holding *holding)
{
    const Record *known = record_at(account, holding->known);
    for (size_t i = 0; i < holding->claims.count; i++)
        if (!holding->claims.items[i].committed ||
            (!account->forgiven && !is_named(account->top, holding, &holding->claims.items[i])))
            return COMPLAINT(world, "promise 7: %s has a claim of %s that no record names",
                             holding->host->name, account->id);
    /* After a lost disk the whole site may have had to stand in for a jury. */
    if (known && known->phase == PHASE__LIVE && !world->checker->disk_was_lost &&
        !ever_had_part(account, holding))
        return COMPLAINT(world, "promise 6: %s stores %s, but has no part in it",
                         holding->host->name, account->id);
    return NULL;
}

/* A partition that was absent for a change keeps its old native until it can take the change up. */
static bool awaits_take_up(const Record *top, const struct host *host)
{
    if (top && top->phase == PHASE__LIVE)
        PB_EACH (Slot, slot, top, slots)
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
            return COMPLAINT(world, "promise 7: %s's scheduler still has what %s adopted",
                             host->name, native->adopter);
        if (native->foreign || native->end <= host_now(host) + 1 ||
            scheduler_is_orphan(host->scheduler, native))
            continue;
        const char *second_dot = strchr(strchr(native->tag, '.') + 1, '.');
        char *id = second_dot ? arena_strndup(world->scratch, native->tag,
                                              (size_t)(second_dot - native->tag))
                              : (char *)native->tag;
        const struct kept_claims *claims =
            &ledger_holding(world->checker, ledger_account(world->checker, id), host)->claims;
        const struct account *account = ledger_account(world->checker, id);
        bool claimed = host->world->checker->disk_was_lost &&
                       (account->forgiven || (account->top && account->top->phase == PHASE__LIVE));
        claimed |= awaits_take_up(account->top, host);
        for (size_t k = 0; k < claims->count; k++)
            claimed |=
                claims->items[k].slot == (second_dot ? strtoul(second_dot + 1, NULL, 10) : 0) &&
                !(second_dot && second_dot[1] == 'h');
        if (!claimed || none_allowed)
            return COMPLAINT(world, "promise 7: %s's scheduler has %s, which has no claim",
                             host->name, native->tag);
    }
    return NULL;
}

static const char *check_host(struct world *world, struct host *host, bool none_allowed)
{
    const char *complaint = check_natives(world, host, none_allowed);
    complaint = complaint ? complaint : cloud_complaint(host->cloud, none_allowed);
    return complaint ? complaint : health_model_complaint(host, none_allowed);
}

const char *settled_in_agreement(struct world *world)
{
    const char *complaint = world->open_calls ? "a request has no answer" : NULL;
    for (struct account *account = world->checker->accounts; account && !complaint;
         account = account->hh.next) {
        complaint = account->top && !account->forgiven ? check_record(world, account) : NULL;
        for (size_t i = 0; i < account->holding_count && !complaint; i++)
            if (!account->holdings[i]->host->retired)
                complaint = check_holding(world, account, account->holdings[i]);
    }
    for (size_t i = 0; i < world->host_count && !complaint; i++)
        complaint = check_host(world, &world->hosts[i], false);
    return complaint;
}

const char *settled_empty(struct world *world)
{
    const char *complaint = NULL;
    for (const struct account *account = world->checker->accounts; account;
         account = account->hh.next)
        for (size_t i = 0; i < account->holding_count; i++)
            if (account->holdings[i]->stored && !account->holdings[i]->host->retired)
                return COMPLAINT(world, "promise 7: %s has not forgotten %s",
                                 account->holdings[i]->host->name, account->id);
    for (size_t i = 0; i < world->host_count && !complaint; i++)
        complaint = check_host(world, &world->hosts[i], true);
    return complaint;
}

struct words settled_live_ids(struct world *world)
{
    struct words ids = {0};
    for (const struct account *account = world->checker->accounts; account;
         account = account->hh.next) {
        bool live = false;
        for (size_t i = 0; i < account->holding_count; i++) {
            const Record *known = record_at(account, account->holdings[i]->known);
            live |= known && known->phase == PHASE__LIVE && !account->holdings[i]->host->retired &&
                    (account->forgiven || known == account->top);
        }
        if (live)
            words_add(world->arena, &ids, account->id);
    }
    return ids;
}
