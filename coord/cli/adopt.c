#include "cli/adopt.h"

#include "base/hostlist.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/submit/batch.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "plan/record.h"
#include "plan/spec.h"

static const Reply *ask_for_foreign(struct cli *cli)
{
    return ask(cli, client_request(cli->arena, REQUEST__BODY_FOREIGN, ""));
}

/* What is said of it, and the cure. Both are NULL if it can be adopted. */
struct hindrance {
    const char *why, *cure;
};

static struct hindrance find_hindrance(struct cli *cli, const Native *native)
{
    const char *unkept = arena_printf(cli->arena, "has what resv cannot keep: %s", native->unkept);
    if (native->of_other_site)
        return (struct hindrance){"belongs to another resv site", "change it there"};
    if (!native->nodes[0])
        return (struct hindrance){native->unkept[0] ? unkept : "has no nodes",
                                  "leave it to the scheduler"};
    if (native->repeats && native->recurrence != NATIVE__RECURRENCE__FLOATING)
        return (struct hindrance){
            arena_printf(cli->arena, "repeats%s%s", native->unkept[0] ? ": " : "", native->unkept),
            "only a single window can be adopted, so delete it, and book the series with --repeat"};
    if (!native->unkept[0])
        return (struct hindrance){NULL, NULL};
    return (struct hindrance){
        unkept,
        arena_printf(cli->arena, "take that off with 'scontrol update'%s, or leave it to Slurm",
                     strstr(native->unkept, "PURGE_COMP")
                         ? " (resv's --release-idle does what PURGE_COMP does)"
                         : "")};
}

static void add_candidate(struct cli *cli, json_object *item, const Native *native, const char *why)
{
    json_put_text(item, "native", native->name);
    json_put_time(cli->arena, item, "start", native->start);
    json_put_time(cli->arena, item, "end", native->end);
    json_put_text(item, "nodes", native->nodes);
    json_put(item, "users", render_texts(native->access->users, native->access->n_users));
    json_put_flag(item, "adoptable", !why);
    if (why)
        json_put_text(item, "why", why);
}

static void list_candidates(struct cli *cli, const Reply *reply)
{
    json_object *json = cli->json ? json_object_new_array() : NULL;
    struct table table = {.cli = cli};
    ask_warn_of_silent(cli, reply->silent, reply->n_silent);
    table_row(&table, "RESERVATION\tSTART\tEND\tUSERS\tHOSTS\tCANNOT BE ADOPTED: IT");
    PB_EACH (JobReport, report, reply, job_reports) {
        const char *listed = "";
        PB_EACH (Native, native, report, natives) {
            if (text_equal(native->name, listed))
                continue;
            listed = native->name;
            const char *why = find_hindrance(cli, native).why;
            table_row(&table, "%s@%s\t%s\t%s\t%s\t%s\t%s", native->name, report->partition,
                      print_time(cli, native->start), print_time(cli, native->end),
                      text_join(cli->arena, native->access->users, native->access->n_users, ","),
                      text_shorten(cli->arena, native->nodes, 60), text_or_empty(why));
            if (!json)
                continue;
            json_object *item = json_add_object(json);
            json_put_text(item, "partition", report->partition);
            add_candidate(cli, item, native, why);
        }
    }
    if (json)
        cli_print_json(cli, json);
    else if (table.count > 1)
        table_print(&table, "", true);
    else
        cli_print(cli, "The schedulers have no reservation that can be adopted.\n");
}

/* NAME[@PARTITION], where PBS's R5.server will do for R5. Fills in the share. */
static const Native *find(struct cli *cli, const Reply *reply, const char *typed, Share *share)
{
    const char *at = strrchr(typed, '@'),
               *name = at ? arena_strndup(cli->arena, typed, (size_t)(at - typed)) : typed;
    const Native *found = NULL;
    PB_EACH (JobReport, report, reply, job_reports) {
        const char *own = batch_of(report) == &BATCH_PBS
                              ? arena_strndup(cli->arena, name, strcspn(name, "."))
                              : name;
        PB_EACH (Native, native, report, natives) {
            if (!text_equal(native->name, own) || (at && !text_equal(at + 1, report->partition)))
                continue;
            if (found && !text_equal(share->partition, report->partition))
                cli_fail(cli, EXIT_BAD_INPUT, "ambiguous_name",
                         "both %s and %s have a reservation %s; write %s@PARTITION",
                         share->partition, report->partition, own, own);
            found = found ? found : native;
            share->partition = report->partition;
        }
    }
    if (!found)
        cli_fail(cli, EXIT_REFUSED, "not_found",
                 "no scheduler%s has a reservation '%.80s' of its own; 'resv adopt' lists them",
                 reply->n_silent ? " that answers" : "", typed);
    struct hindrance hindrance = find_hindrance(cli, found);
    if (hindrance.why)
        cli_fail(cli, EXIT_REFUSED, "cannot_adopt", "%s %s; %s", typed, hindrance.why,
                 hindrance.cure);
    share->native = found->name;
    share->hosts = found->nodes;
    return found;
}

/* A job must match both lists, so a list that only one of them has would shut users out. PBS has no
 * accounts. */
static void check_access(struct cli *cli, const Native *one, const Native *other)
{
    bool users_differ = !one->access->n_users != !other->access->n_users,
         accounts_differ = !one->access->n_accounts != !other->access->n_accounts &&
                           !one->approximate && !other->approximate;
    if ((users_differ && !cli_has(cli, FLAG_USERS)) ||
        (accounts_differ && !cli_has(cli, FLAG_ACCOUNTS)))
        cli_bad_input(cli,
                      "only one of %s and %s names %s; say whom the joined one is for with --users "
                      "and --accounts",
                      other->name, one->name, users_differ ? "users" : "accounts");
}

static void join(struct cli *cli, Create *create, const Native *native, const Native *first)
{
    Slot *slot = create->slots[0];
    Access *access = create->spec->access;
    bool same_start = native->start == first->start || MAX(native->start, first->start) <= cli->now;
    if ((!same_start && !cli_has(cli, FLAG_START)) ||
        (native->end != first->end && !cli_has(cli, FLAG_END)))
        cli_bad_input(cli, "%s and %s %s at different times; say which with --%s", first->name,
                      native->name, same_start ? "end" : "start", same_start ? "end" : "start");
    if (native->maintenance != first->maintenance)
        cli_bad_input(cli, "only one of %s and %s is maintenance; adopt them one by one",
                      first->name, native->name);
    if (native->start <= cli->now && slot->start > cli->now)
        cli_bad_input(cli, "%s has started, so its start cannot change", native->name);
    check_access(cli, native, first);
    if (strstr(native->description, ",ALL_NODES"))
        cli_warn(cli, "%s keeps the nodes that it has; nodes that are added later will not join it",
                 native->name);
    PB_EACH (char, user, native->access, users)
        if (!words_have(access->users, access->n_users, user))
            PB_ADD(cli->arena, access, users, user);
    PB_EACH (char, account, native->access, accounts)
        if (!words_have(access->accounts, access->n_accounts, account))
            PB_ADD(cli->arena, access, accounts, account);
}

void verb_adopt(struct cli *cli)
{
    const Reply *reply = ask_for_foreign(cli);
    if (!cli->arguments.count) {
        list_candidates(cli, reply);
        return;
    }
    Request *request = client_request(cli->arena, REQUEST__BODY_CREATE, "");
    Create *create = request->create = PB_NEW(cli->arena, create);
    Spec *spec = create->spec;
    const Native *first = find(cli, reply, cli->arguments.items[0], PB_NEW(cli->arena, share));
    struct error error;
    PB_ADD(cli->arena, create, slots, PB_NEW(cli->arena, slot));
    create->slots[0]->start =
        cli_has(cli, FLAG_START) ? input_start(cli, input_zone(cli, NULL)) : first->start;
    create->slots[0]->end =
        cli_has(cli, FLAG_END) ? input_time(cli, FLAG_END, input_zone(cli, NULL)) : first->end;
    for (size_t i = 0; i < cli->arguments.count; i++) {
        Share *share = PB_NEW(cli->arena, share);
        join(cli, create, find(cli, reply, cli->arguments.items[i], share), first);
        if (need_share(spec->need, share->partition))
            cli_bad_input(cli,
                          "two of them are in %s, and only one from each partition can be joined",
                          share->partition);
        PB_ADD(cli->arena, spec->need, shares, share);
    }
    words_sort(&PB_WORDS(spec->access, users));
    words_sort(&PB_WORDS(spec->access, accounts));
    spec->kind = first->maintenance ? KIND__MAINTENANCE : KIND__ADVANCE;
    spec->name = first->approximate ? "" : first->name; /* PBS's names say nothing. */
    spec->reason = text_shorten(cli->arena, first->comment, REASON_LENGTH_MAX / 2);
    spec->remind = REMIND_DEFAULT;
    input_details(cli, spec);
    if (!spec_check(cli->arena, spec, &error))
        cli_bad_input(cli, "%s; --users, --accounts and --name replace what it has", error.text);
    request->dry_run = cli_has(cli, FLAG_DRY_RUN);
    print_outcome(cli, ask(cli, request), NULL);
}

static char *bare_id(struct cli *cli, const Share *share)
{
    return arena_strndup(cli->arena, share->job, strcspn(share->job, "."));
}

static void convert(struct cli *cli, const JobReport *report, Share *share)
{
    const char *remote, *id = bare_id(cli, share);
    struct command command = batch_command(cli, report, "pbs_rsub", &remote);
    words_add(cli->arena, &command.argv, "--job");
    words_add(cli->arena, &command.argv,
              remote ? arena_printf(cli->arena, "%s.%s", id, remote) : id);
    struct ending ending = process_run(cli->arena, &command);
    if (!ending.succeeded || ending.output[0] != 'R')
        cli_fail(cli, EXIT_REFUSED, "not_allowed",
                 "PBS made no reservation of job %s@%s: %s. Only the job's owner can do that", id,
                 share->partition, ending.summary);
    share->native = arena_strndup(cli->arena, ending.output, strcspn(ending.output, ". \n"));
}

void adopt_jobs_of_pbs(struct cli *cli, Request *request)
{
    if (request->dry_run || request->create->slots[0]->start > cli->now)
        return;
    const Reply *reply = ask_for_foreign(cli);
    const JobReport **job_reports = NULL;
    size_t count = 0;
    PB_EACH (JobReport, report, reply, job_reports) {
        Share *share = batch_of(report) == &BATCH_PBS
                           ? need_share(request->create->spec->need, report->partition)
                           : NULL;
        if (!share)
            continue;
        if (strchr(share->job, ','))
            cli_bad_input(cli, "PBS makes a reservation of one job; name one job of %s",
                          share->partition);
        /* An earlier try may have got that far. */
        PB_EACH (Job, job, report, jobs)
            share->native = text_equal(job->id, bare_id(cli, share)) ? job->native : share->native;
        if (!share->native[0])
            ARENA_PUSH(cli->arena, job_reports, count, report);
    }
    /* It cannot be undone without ending the job, so first see that the rest would work. */
    Request *rehearsal = pb_copy(cli->arena, request);
    rehearsal->dry_run = true;
    if (count)
        ask(cli, rehearsal);
    for (size_t i = 0; i < count; i++)
        convert(cli, job_reports[i],
                need_share(request->create->spec->need, job_reports[i]->partition));
}
