/* alter, move and delete. The new content is worked out here, from the record as it is, and the
 * owner takes it only if the record has not changed since. */
#include "cli/alter.h"

#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "cli/windows.h"
#include "plan/record.h"
#include "plan/spec.h"

#define ATTEMPTS_MAX 20

static const char *fate_of_jobs(struct cli *cli)
{
    JobPolicy policy = input_job_policy(cli);
    return policy == JOB_POLICY__CANCEL ? "cancelled"
           : policy == JOB_POLICY__DETACH
               ? "left as ordinary jobs where they are"
               : "that would lose their reservation, which takes --jobs cancel or --jobs detach";
}

/* A script gets what it asked for. Only a person who has not said --jobs is asked. */
static bool can_ask(const struct cli *cli)
{
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO) && !cli->json && !cli->link &&
           !cli_has(cli, FLAG_JOBS) && !cli_has(cli, FLAG_DRY_RUN);
}

/* Fails the run unless the answer is yes. */
static void confirm_harm(struct cli *cli, const char *id, const Reply *refusal)
{
    struct text list = {.arena = cli->arena};
    PB_EACH (Job, job, refusal, jobs) {
        if (!job->effect[0])
            return; /* It is refused in any case, with the flags that would let it through. */
        text_addf(&list, "\n  %s@%s  %s  %s", job->id, job->partition, job->user, job->effect);
    }
    cli_warn(cli, "this change of %s harms %zu job%s:%s", id, refusal->n_jobs,
             text_plural(refusal->n_jobs), text_string(&list));
    fputs("Go ahead? [y/N] ", stderr);
    char line[64];
    const char *answer = fgets(line, sizeof line, stdin) ? text_trim(cli->arena, line) : "";
    if (strcasecmp(answer, "y") != 0 && strcasecmp(answer, "yes") != 0)
        cli_fail(cli, EXIT_REFUSED, "has_jobs", "nothing was changed");
}

static Reply *send_alter(struct cli *cli, Request *request)
{
    bool asks = can_ask(cli);
    request->alter->refuses_harm = asks || input_refuses_harm(cli);
    Reply *reply = ask_and_see(cli, request);
    if (asks && text_equal(reply->failure->code, "too_old"))
        cli_warn(cli, "the owner of %s is too old to say what this does to jobs", request->id);
    else if (asks && text_equal(reply->failure->code, "has_jobs") && reply->n_jobs)
        confirm_harm(cli, request->id, reply);
    else
        return reply;
    request->alter->refuses_harm = false;
    return ask_and_see(cli, request);
}

void alter_with(struct cli *cli, const char *action, editor_fn *edit)
{
    Reply *reply = NULL;
    JobPolicy policy = input_job_policy(cli);
    for (int attempt = 0; attempt < ATTEMPTS_MAX &&
                          (!reply || text_equal(reply->failure->code, "changed_meanwhile"));
         attempt++) {
        const Record *record = ask_record_in(
            cli, ask(cli, client_request(cli->arena, REQUEST__BODY_SHOW, cli->arguments.items[0])));
        Request *request = client_request(cli->arena, REQUEST__BODY_ALTER, record->id);
        Alter *alter = request->alter = PB_NEW(cli->arena, alter);
        request->dry_run = cli_has(cli, FLAG_DRY_RUN);
        alter->revision = record->revision;
        alter->spec = pb_copy(cli->arena, record->spec);
        alter->job_policy = policy;
        alter->allow_absent = cli_has(cli, FLAG_ALLOW_ABSENT);
        alter->action = pb_text(action);
        PB_EACH (Slot, slot, record, slots)
            if (!slot->ended)
                PB_ADD(cli->arena, alter, slots, pb_copy(cli->arena, slot));
        if (record->phase != PHASE__LIVE || (!alter->n_slots && !record->spec->series->endless))
            cli_fail(cli, EXIT_REFUSED, "over", "%s is %s, and cannot be changed", record->id,
                     record_state(cli->arena, record, cli->now));
        edit(cli, record, alter);
        PB_EACH (Slot, slot, alter, slots)
            slot->n_shards = 0;
        reply = send_alter(cli, request);
    }
    if (reply->failure->status)
        cli_fail_as(cli, reply);
    print_outcome(cli, reply, fate_of_jobs(cli));
}

static Slot *find_occurrence(struct cli *cli, const Record *record, const Alter *alter)
{
    Record view = RECORD__INIT;
    PB_SHARE(&view, alter, slots);
    return cli_has(cli, FLAG_OCCURRENCE) ? record_slot(&view, input_occurrence(cli, record)->number)
                                         : NULL;
}

static Need *own_need(struct cli *cli, const Alter *alter, Slot *slot)
{
    if (!slot->has_own_need)
        slot->own_need = pb_copy(cli->arena, alter->spec->need);
    slot->has_own_need = true;
    return slot->own_need;
}

static void remove_slot(Alter *alter, const Slot *slot)
{
    size_t kept = 0;
    for (size_t i = 0; i < alter->n_slots; i++)
        if (alter->slots[i] != slot)
            alter->slots[kept++] = alter->slots[i];
    alter->n_slots = kept;
}

/* Takes the released hosts out of the slot's, and out of `unseen`. Returns how many it had. */
static size_t release_from(struct cli *cli, const Slot *slot, const struct selection *released,
                           struct selection *unseen, struct selection *kept)
{
    size_t count = 0;
    PB_EACH (Shard, shard, slot, shards) {
        struct words all = hostlist_names(cli->arena, shard->nodes), rest = all;
        if (shard_is_absent(shard) && !all.count)
            cli_fail(cli, EXIT_REFUSED, "partition_unavailable",
                     "%s has not said yet which hosts it has; hand hosts back when it is up",
                     shard->partition);
        for (size_t i = 0; i < released->count; i++) {
            if (released->groups[i].partition[0] &&
                !text_equal(released->groups[i].partition, shard->partition))
                continue;
            rest = hostlist_subtract(cli->arena, rest, released->groups[i].hosts);
            unseen->groups[i].hosts = hostlist_subtract(cli->arena, unseen->groups[i].hosts, all);
        }
        count += all.count - rest.count;
        kept->total += rest.count;
        ARENA_PUSH(cli->arena, kept->groups, kept->count,
                   ((struct selected){shard->partition, rest}));
    }
    return count;
}

static void release_hosts(struct cli *cli, const Record *record, Alter *alter, const Slot *only)
{
    struct selection released = input_hosts(cli, FLAG_RELEASE), unseen = released;
    for (size_t i = 0; i < released.count; i++)
        hostlist_sort(&released.groups[i].hosts);
    unseen.groups =
        arena_memdup(cli->arena, released.groups, released.count * sizeof *released.groups);
    /* Of a series, hosts are handed back for the occurrence that runs, not for good. */
    if (!only && record->spec->series->rule[0] && alter->n_slots)
        only = alter->slots[0];
    for (size_t i = alter->n_slots; i--;) {
        Slot *slot = alter->slots[i];
        struct selection kept = {0};
        if ((only && slot != only) || !release_from(cli, slot, &released, &unseen, &kept))
            continue;
        if (kept.total)
            selection_to_need(cli->arena, &kept,
                              slot->number ? own_need(cli, alter, slot) : alter->spec->need);
        else
            remove_slot(alter, slot);
    }
    for (size_t i = 0; i < unseen.count; i++)
        if (unseen.groups[i].hosts.count)
            cli_fail(cli, EXIT_REFUSED, "unknown_host",
                     "%s does not have %.200s; see 'resv hosts %s'", record->id,
                     hostlist_fold(cli->arena, unseen.groups[i].hosts, HOSTLIST_SHORT), record->id);
}

static void alter_need(struct cli *cli, const Record *record, Alter *alter, Slot *only)
{
    static const enum flag flags[] = {FLAG_NODES,   FLAG_HOSTS,  FLAG_PARTITIONS, FLAG_QUEUE,
                                      FLAG_CPUS,    FLAG_MEMORY, FLAG_GPUS,       FLAG_SPREAD,
                                      FLAG_REQUIRE, FLAG_PREFER, FLAG_TOLERATE};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (!cli_has(cli, flags[i]))
            continue;
        cli_exclude(cli, FLAG_RELEASE, flags[i]);
        if (record->spec->rolling && !only)
            cli_bad_input(cli, "each batch of rolling maintenance has its own hosts; use "
                               "--release, or add --occurrence");
        input_need(cli, only ? own_need(cli, alter, only) : alter->spec->need);
        PB_EACH (Slot, slot, alter, slots)
            if (!only && slot->has_own_need)
                input_need(cli, slot->own_need);
        return;
    }
    if (cli_has(cli, FLAG_RELEASE))
        release_hosts(cli, record, alter, only);
}

static void edit_by_flags(struct cli *cli, const Record *record, Alter *alter)
{
    static const enum flag whole_series[] = {FLAG_NAME,     FLAG_REASON,      FLAG_USERS,
                                             FLAG_ACCOUNTS, FLAG_MAIL,        FLAG_REMIND,
                                             FLAG_REPEAT,   FLAG_RELEASE_IDLE};
    Slot *only = find_occurrence(cli, record, alter);
    struct error error;
    for (size_t i = 0; i < COUNT_OF(whole_series); i++)
        cli_exclude(cli, FLAG_OCCURRENCE, whole_series[i]);
    input_details(cli, alter->spec);
    if (!alter->spec->access->n_users && !alter->spec->access->n_accounts)
        cli_bad_input(cli, "that would leave no one who may use it; name a user or an account");
    windows_alter(cli, record, alter, only);
    alter_need(cli, record, alter, only);
    alter->retry_key = input_retry_key(cli);
    if (!spec_check(cli->arena, alter->spec, &error))
        cli_bad_input(cli, "%s", error.text);
}

void verb_alter(struct cli *cli)
{
    bool changes = false;
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        changes |= cli_has(cli, flag) && flag != FLAG_CONFIG && flag != FLAG_JSON &&
                   flag != FLAG_DRY_RUN && flag != FLAG_JOBS && flag != FLAG_KEY &&
                   flag != FLAG_OCCURRENCE && flag != FLAG_ALLOW_ABSENT;
    if (!changes)
        cli_bad_input(
            cli, "say what to change, as in --extend 2h or --nodes 32; see 'resv alter --help'");
    alter_with(cli, "alter", edit_by_flags);
}

static void send_to(struct cli *cli, Need *need, char *partition)
{
    if (!need->max_nodes)
        need->min_nodes = need->max_nodes = spec_most_nodes(cli->arena, need);
    need->n_shares = need->n_partitions = 0;
    need->partitions = NULL;
    PB_ADD(cli->arena, need, partitions, partition);
}

static void edit_to_move(struct cli *cli, const Record *record, Alter *alter)
{
    if (record->spec->kind == KIND__MAINTENANCE)
        cli_bad_input(
            cli, "maintenance is for its own nodes and cannot move; use 'resv alter %s --hosts'",
            record->id);
    send_to(cli, alter->spec->need, cli_value(cli, FLAG_TO));
    PB_EACH (Slot, slot, alter, slots)
        if (slot->has_own_need)
            send_to(cli, slot->own_need, cli_value(cli, FLAG_TO));
}

void verb_move(struct cli *cli)
{
    if (!cli_has(cli, FLAG_TO))
        cli_bad_input(cli, "say where: add --to PARTITION");
    alter_with(cli, "move", edit_to_move);
}

static void edit_to_skip(struct cli *cli, const Record *record, Alter *alter)
{
    remove_slot(alter, find_occurrence(cli, record, alter));
}

void verb_delete(struct cli *cli)
{
    if (cli_has(cli, FLAG_OCCURRENCE)) {
        alter_with(cli, "skip", edit_to_skip);
        return;
    }
    Request *request = client_request(cli->arena, REQUEST__BODY_DELETE, cli->arguments.items[0]);
    request->delete_ = PB_NEW(cli->arena, delete);
    request->delete_->job_policy = input_job_policy(cli);
    request->dry_run = cli_has(cli, FLAG_DRY_RUN);
    const Reply *reply = ask(cli, request);
    if (cli->json || cli->print_briefly || request->dry_run || reply->n_jobs)
        print_outcome(cli, reply, fate_of_jobs(cli));
    else
        cli_print(cli, "%s is deleted\n", ask_record_in(cli, reply)->id);
}
