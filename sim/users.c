#include "sim/users.h"

#include "base/invariant.h"
#include "plan/access.h"
#include "plan/record.h"
#include "sim/requests.h"
#include "sim/resources.h"

#define USER "eve"
#define WEB_SERVER "web"
#define OWN_ACCOUNT "lab"
#define OTHERS_ACCOUNT "theirs"
#define FORBIDDEN_MAIL "forbidden@example.org"
#define NODES_MAX 2
#define DURATION_MAX 250
#define NOTICE 2
#define SHARE 0.5
#define BUDGET 600
#define REQUESTS_MAX 3

static bool has_limits(const struct host *host)
{
    return host->world->has_users && host->index % 2;
}

static bool has_admit_hook(const struct host *host)
{
    return host->world->has_users && host->index % 3 == 2;
}

static bool has_share_and_budget(const struct host *host)
{
    return host->world->has_users && host->index % 4 == 0 && host->world->host_count % 2;
}

static bool is_private(const struct host *host)
{
    return host->world->has_users && host->index == 0 && host->world->host_count % 3 == 0;
}

void users_configure(const struct host *host, struct core_config *config)
{
    config->has_admit_hook = has_admit_hook(host);
    config->self_service.allowed = host->world->has_users;
    if (has_limits(host))
        config->self_service =
            (struct self_service){true, .max_nodes = NODES_MAX, .max_active = 4,
                                  .max_duration = DURATION_MAX, .max_ahead = 1000};
    if (has_share_and_budget(host))
        config->self_service = (struct self_service){true, .min_ahead = NOTICE, .max_share = SHARE,
                                                     .budget = BUDGET, .budget_days = 2};
    config->requests_max = REQUESTS_MAX;
    config->is_private = is_private(host);
}

static void forge_spec(struct world *world, Spec *spec)
{
    const struct host *host =
        &world->hosts[world_between(world, 0, (int64_t)world->host_count - 1)];
    int64_t dice = world_between(world, 0, 5);
    if (dice < 3) {
        spec->kind = dice ? KIND__JOB : spec->kind;
        spec->need->n_shares = spec->need->n_partitions = 0;
        Share *share =
            request_add_share(world, spec->need, host->name, 0,
                              world_chance(world, 700) ? host_nodes(world->arena, host, 1) : "");
        share->job = world_chance(world, 700) ? "1" : "";
        share->native = world_chance(world, 300) ? "theirs" : "";
    } else if (dice == 3) {
        if (!spec->access->n_users)
            PB_ADD(world->arena, spec->access, users, USER);
        spec->access->n_accounts = 0;
        PB_ADD(world->arena, spec->access, accounts, OTHERS_ACCOUNT);
    } else if (dice == 4) {
        PB_ADD(world->arena, spec, mail, FORBIDDEN_MAIL);
    } else {
        spec->series->endless = spec->series->rule[0] != '\0';
        spec->kind = spec->series->endless ? spec->kind : KIND__MAINTENANCE;
    }
}

static void forge_alter(struct world *world, Alter *alter)
{
    int64_t dice = world_between(world, 0, 3);
    if (dice == 0)
        alter->action = "approve";
    else if (dice == 1)
        alter->revision++;
    else
        forge_spec(world, alter->spec);
}

/* Adds a slot that falls between two occurrences of any rule that the workload draws. */
static void add_slot_off_rule(struct world *world, Slot ***slots, size_t *count,
                              const Series *series)
{
    Slot *slot = PB_NEW(world->arena, slot);
    slot->start = series->first_start + 3 * strtoll(series->rule + strlen("EVERY="), NULL, 10) + 1;
    slot->end = slot->start + 1;
    ARENA_PUSH(world->arena, *slots, *count, slot);
}

void users_draw(struct world *world, Request *request, const Record *record)
{
    bool is_own = record && text_equal(record->creator, USER);
    if (!world->has_users || !world_chance(world, is_own ? 850 : record ? 100 : 400))
        return;
    request->caller->only_reads = world_chance(world, 30);
    request->caller->user = request->caller->only_reads ? WEB_SERVER : USER;
    request->caller->is_operator = request->caller->only_reads;
    if (!world_chance(world, 350))
        return;
    Create *create = request->body_case == REQUEST__BODY_CREATE ? request->create : NULL;
    Alter *alter = request->body_case == REQUEST__BODY_ALTER ? request->alter : NULL;
    if (create && create->spec->series->rule[0] && world_chance(world, 500))
        add_slot_off_rule(world, &create->slots, &create->n_slots, create->spec->series);
    else if (alter && alter->spec->series->rule[0] && world_chance(world, 500))
        add_slot_off_rule(world, &alter->slots, &alter->n_slots, alter->spec->series);
    else if (create)
        forge_spec(world, create->spec);
    else if (alter)
        forge_alter(world, alter);
}

void users_add_accounts(const struct host *host, const char *booker, const Access *access,
                        Admission *admission)
{
    if (!booker[0] || !host->has_queues)
        return;
    admission->default_account = OWN_ACCOUNT;
    PB_EACH (char, account, access, accounts)
        if (!text_equal(account, OWN_ACCOUNT))
            PB_ADD(host->world->scratch, admission, foreign_accounts, account);
}

static bool is_forbidden(const Spec *spec)
{
    return words_have(spec->mail, spec->n_mail, FORBIDDEN_MAIL);
}

const char *users_hook_refusal(const AdmitCall *call)
{
    return !call->caller->is_operator && is_forbidden(call->result->spec) ? "not that address"
                                                                          : NULL;
}

/* For a record that only the user and resv have written. */
static const char *check_shard(struct checker *checker, const Record *record, const Slot *slot,
                               const Shard *shard)
{
    struct host *host = world_host(checker->world, shard->partition);
    const Access *access = record->spec->access;
    const HistoryEntry *last = record->history[record->n_history - 1];
    const struct kept_claim *claim =
        ledger_claim(ledger_replica(checker, ledger_track(checker, record->id), host), slot, shard);
    /* A slot that is being ended keeps the claim that it had. */
    if (!claim || slot->ended || slot->end <= MAX(last->at, slot->start + 1))
        return NULL;
    if (access_needs_operator(access))
        return "lets jobs enter as only operators may allow";
    if (has_limits(host) &&
        (shard->node_count > NODES_MAX || claim->end - claim->start > DURATION_MAX))
        return "is beyond a partition's limits";
    bool is_new = ledger_compare(shard->claim, record->stamp) == 0;
    if (is_new && last->user[0] && has_admit_hook(host) && is_forbidden(record->spec))
        return "has nodes that their partition's admit hook refuses";
    if (host->has_queues && words_have(access->accounts, access->n_accounts, OTHERS_ACCOUNT))
        return "uses an account of others";
    return host->has_queues && !claim->has_account ? "counts against no account" : NULL;
}

static const char *check_first_record(const Record *record)
{
    const Series *series = record->spec->series;
    int64_t period = series->rule[0] ? strtoll(series->rule + strlen("EVERY="), NULL, 10) : 0;
    PB_EACH (Slot, slot, record, slots)
        if (period && (slot->start - series->first_start) % period)
            return "has an occurrence that is off its rule";
    return NULL;
}

/* Whether nothing but the user's own bookings and changes has given it nodes. */
static bool is_only_theirs(const Record *record)
{
    static char *const actions[] = {"begin", "end", "jury", "elect", "degrade"};
    PB_EACH (HistoryEntry, item, record, history)
        if (!text_equal(item->user, USER) &&
            (item->user[0] || !words_have(actions, COUNT_OF(actions), item->action)))
            return false;
    return record->phase == PHASE__LIVE && text_equal(record->creator, USER);
}

/* Adds up what the user has on that host: the nodes at one moment, and the node-seconds to come of
 * the bookings that name no account. */
static const char *check_totals(struct checker *checker, struct host *host, int64_t moment)
{
    int64_t now = (world_time_ms(checker->world) + SIM_CLOCK_ERROR_MS) / 1000, cpu_seconds = 0;
    uint32_t cpus = 0;
    for (const struct tracked_id *tracked = checker->ids; tracked; tracked = tracked->hh.next) {
        if (!tracked->newest || !is_only_theirs(tracked->newest))
            continue;
        PB_EACH (Slot, slot, tracked->newest, slots)
            PB_EACH (Shard, shard, slot, shards) {
                if (slot->ended || !text_equal(shard->partition, host->name))
                    continue;
                uint32_t own = shard->node_count * resources_counted(resources_cpus(shard->amount));
                cpus += slot->start <= moment && moment < slot->end ? own : 0;
                if (!tracked->newest->spec->access->n_accounts)
                    cpu_seconds += own * MAX(slot->end - MAX(slot->start, now), 0);
            }
    }
    return cpus > SHARE * host->node_count * NODE_CPUS
               ? "is beyond a partition's share for self-service"
           : cpu_seconds > BUDGET * NODE_CPUS ? "is beyond a partition's budget"
                                              : NULL;
}

static const char *check_share_and_budget(struct checker *checker, const Record *record,
                                          const Slot *slot, const Shard *shard)
{
    struct host *host = world_host(checker->world, shard->partition);
    if (!has_share_and_budget(host) || !is_only_theirs(record))
        return NULL;

    return check_totals(checker, host, slot->start);
}

const char *users_problem(struct checker *checker, const Record *record)
{
    bool is_own = text_equal(record->creator, USER), by_operator = false;
    PB_EACH (HistoryEntry, item, record, history) {
        if (text_equal(item->user, USER) && !is_own)
            return "was changed by a user who did not book it";
        if (text_equal(item->user, WEB_SERVER))
            return "was changed over HTTP";
        if (text_equal(item->action, "approve") && !record->petition->lapses_at)
            return "has a forged history entry";
        by_operator |= item->user[0] && !text_equal(item->user, USER);
    }
    if (!is_own || by_operator || record->phase != PHASE__LIVE || checker->disk_was_lost)
        return NULL;
    /* All jobs are someone else's. */
    if (record->spec->kind >= KIND__MAINTENANCE || record->spec->series->endless ||
        record->spec->over_jobs || record->spec->over_reservations || record->spec->replaces_busy)
        return "is of a kind that its user may not book";
    const char *problem = record->revision == 1 ? check_first_record(record) : NULL;
    PB_EACH (Slot, slot, record, slots)
        PB_EACH (Shard, shard, slot, shards) {
            problem = problem ? problem : check_shard(checker, record, slot, shard);
            problem = problem ? problem : check_share_and_budget(checker, record, slot, shard);
        }
    return problem;
}

bool users_is_hidden(const struct call *call, const Record *record)
{
    const Caller *caller = call->request->caller;
    const Access *access = record->spec->access;
    return is_private(call->host->world->hosts) && !caller->is_operator &&
           !text_equal(record->creator, caller->user) &&
           !words_have(access->users, access->n_users, caller->user) &&
           !(access_denies(access) && !record_is_unapproved(record)) &&
           !(caller->n_groups && record->spec->n_managers);
}

const char *users_problem_of_reply(const struct call *call, const Record *record)
{
    /* Other peers may not have heard yet that this one is private. */
    if (!is_private(call->host) || !users_is_hidden(call, record))
        return NULL;
    bool shows = record->creator[0] || record->n_history || record->spec->access->n_users ||
                 (record->spec->name[0] && record->spec->kind != KIND__MAINTENANCE);
    return shows ? "is shown to a user from whom it is hidden" : NULL;
}
