#include "sim/users.h"

#include "base/invariant.h"
#include "sim/requests.h"

#define USER "eve"
#define WEB_SERVER "web"
#define OWN_ACCOUNT "lab"
#define OTHERS_ACCOUNT "theirs"
#define FORBIDDEN_MAIL "forbidden@example.org"
#define NODES_MAX 2
#define DURATION_MAX 250

static bool has_limits(const struct host *host)
{
    return host->world->has_users && host->index % 2;
}

static bool has_admit_hook(const struct host *host)
{
    return host->world->has_users && host->index % 3 == 2;
}

void users_configure(const struct host *host, struct core_config *config)
{
    config->has_admit_hook = has_admit_hook(host);
    config->self_service.allowed = host->world->has_users;
    if (has_limits(host))
        config->self_service = (struct self_service){true, NODES_MAX, 4, DURATION_MAX, 1000};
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

const char *users_problem(struct checker *checker, const Record *record)
{
    bool is_own = text_equal(record->creator, USER), by_operator = false;
    PB_EACH (HistoryEntry, item, record, history) {
        if (text_equal(item->user, USER) && !is_own)
            return "was changed by a user who did not book it";
        if (text_equal(item->user, WEB_SERVER))
            return "was changed over HTTP";
        if (text_equal(item->action, "approve"))
            return "has a forged history entry";
        by_operator |= item->user[0] && !text_equal(item->user, USER);
    }
    if (!is_own || by_operator || record->phase != PHASE__LIVE || checker->disk_was_lost)
        return NULL;
    /* All jobs are someone else's. */
    if (record->spec->kind >= KIND__MAINTENANCE || record->spec->series->endless)
        return "is of a kind that its user may not book";
    const char *problem = record->revision == 1 ? check_first_record(record) : NULL;
    PB_EACH (Slot, slot, record, slots)
        PB_EACH (Shard, shard, slot, shards)
            problem = problem ? problem : check_shard(checker, record, slot, shard);
    return problem;
}
