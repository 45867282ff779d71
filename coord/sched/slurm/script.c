#include "sched/slurm/script.h"

#include <inttypes.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/quantity.h"
#include "plan/access.h"
#include "plan/amount.h"
#include "plan/burst_buffer.h"
#include "plan/native.h"
#include "sched/slurm/slurm.h"

/* How long ago a start may be. Slurm takes 10 minutes in a create, and 1 in an update. */
#define PAST_CREATE_SECONDS 120
#define PAST_UPDATE_SECONDS 20

/* Without slurmdbd Slurm takes any account, and no job has this one. */
#define NO_ACCOUNT "resv-admits-nobody"

struct writer {
    struct arena *arena;
    const struct slurm_change *change;
    const Native *want, *have;
    bool creates;
    const Access *flags_before, *flags_after; /* of the next line */
    struct slurm_script script;
};

struct words slurm_line(struct arena *arena, const char *program, ...)
{
    struct words line = {0};
    va_list words;
    va_start(words, program);
    for (const char *word = program; word; word = va_arg(words, const char *))
        words_add(arena, &line, word);
    va_end(words);
    return line;
}

static char *assignment(struct arena *arena, const char *key, struct words values)
{
    return arena_printf(arena, "%s=%s", key, text_join(arena, values.items, values.count, ","));
}

/* The parts of a host list, between the commas that are outside brackets. */
static struct words patterns_of(struct arena *arena, const char *list)
{
    struct words patterns = {0};
    for (const char *start = list, *at = list; *start; at++) {
        if (*at == '[')
            at = strchr(at, ']');
        if (*at && *at != ',')
            continue;
        words_add(arena, &patterns, arena_strndup(arena, start, (size_t)(at - start)));
        start = at + (*at != '\0');
    }
    return patterns;
}

/* Slurm takes several brackets in a name, but 22.05 takes nothing after the last. So a last number
 * gets brackets of its own, and names that end in a letter are left unfolded. */
static char *fold(struct arena *arena, struct words names)
{
    char *plain = hostlist_fold(arena, names, HOSTLIST_PORTABLE);
    if (strlen(plain) <= SLURM_ARGUMENT_BYTES_MAX)
        return plain;
    struct words patterns = patterns_of(arena, hostlist_fold(arena, names, HOSTLIST_SHORT));
    for (size_t i = 0; i < patterns.count; i++) {
        char *pattern = patterns.items[i], *end = pattern + strlen(pattern), *number = end;
        while (number > pattern && text_is_digit(number[-1]))
            number--;
        if (!strchr(pattern, '[') || end[-1] == ']')
            continue;
        patterns.items[i] =
            number < end && number[-1] != ']'
                ? arena_printf(arena, "%.*s[%s]", (int)(number - pattern), pattern, number)
                : hostlist_fold(arena, hostlist_names(arena, pattern), HOSTLIST_PORTABLE);
    }
    return text_join(arena, patterns.items, patterns.count, ",");
}

/* How many of the words, from `first` on, fit in one argument. */
static size_t count_fitting(struct words words, size_t first)
{
    size_t end = first;
    for (size_t bytes = 0; end < words.count; end++)
        if ((bytes += strlen(words.items[end]) + 1) > SLURM_ARGUMENT_BYTES_MAX && end > first)
            break;
    return end - first;
}

/* Host lists of the names, each of which fits in one argument. */
static struct words pieces_of(struct arena *arena, struct words names)
{
    struct words pieces = {0};
    char *whole = fold(arena, names);
    if (names.count && strlen(whole) <= SLURM_ARGUMENT_BYTES_MAX) {
        words_add(arena, &pieces, whole);
        return pieces;
    }
    for (size_t first = 0, count; first < names.count; first += count) {
        count = count_fitting(names, first);
        words_add(arena, &pieces, text_join(arena, names.items + first, count, ","));
    }
    return pieces;
}

/* A minus holds for the flags after it too, so those to take away come last. */
static struct words flags_of(const struct writer *writer)
{
    struct arena *arena = writer->arena;
    const Access *has = writer->flags_before, *gets = writer->flags_after;
    struct words flags = {0};
    const Native *want = writer->want;
    /* A new share would then be given cores on which jobs run, though others are idle. */
    if (want->over_jobs && !(writer->creates && want->amount[0]))
        words_add(arena, &flags, want->maintenance ? "MAINT,IGNORE_JOBS" : "IGNORE_JOBS");
    if (want->overlaps && !(writer->have->overlaps && !writer->creates))
        words_add(arena, &flags, "OVERLAP");
    if (writer->creates && native_floats(want))
        words_add(arena, &flags, "TIME_FLOAT");
    if (writer->creates && !want->nodes[0])
        words_add(arena, &flags, "ANY_NODES");
    if (gets->magnetic && !has->magnetic)
        words_add(arena, &flags, "MAGNETIC");
    if (gets->flex && !has->flex)
        words_add(arena, &flags, "FLEX");
    if (has->magnetic && !gets->magnetic)
        words_add(arena, &flags, "-MAGNETIC");
    if (has->flex && !gets->flex)
        words_add(arena, &flags, "-FLEX");
    return flags;
}

/* Slurm checks the whole reservation against running jobs in every update. */
static struct words complete(struct writer *writer, const char *verb, struct words arguments)
{
    struct arena *arena = writer->arena;
    const Native *want = writer->want;
    const char *name = writer->creates ? want->name : writer->have->name;
    struct words line =
        slurm_line(arena, "scontrol", verb, arena_printf(arena, "ReservationName=%s", name), NULL);
    words_add_copies(arena, &line, arguments);
    if (flags_of(writer).count)
        words_add(arena, &line, assignment(arena, "Flags", flags_of(writer)));
    return line;
}

static void add_line(struct writer *writer, const char *verb, struct words arguments)
{
    if (arguments.count)
        ARENA_PUSH(writer->arena, writer->script.lines, writer->script.count,
                   complete(writer, verb, arguments));
}

static void add_pieces(struct writer *writer, const char *key, struct words pieces)
{
    for (size_t i = 0; i < pieces.count; i++)
        add_line(writer, "update",
                 slurm_line(writer->arena,
                            arena_printf(writer->arena, "%s=%s", key, pieces.items[i]), NULL));
}

/* An update empties the lists that it does not fill. But Slurm keeps the members of groups where it
 * keeps the users, so an empty Users= would wipe them. */
static struct words access_arguments(struct arena *arena, const Access *access, bool empties)
{
    struct words arguments = {0}, users = slurm_users_of(arena, access),
                 groups = slurm_groups_of(arena, access);
    if (users.count || (empties && !groups.count))
        words_add(arena, &arguments, assignment(arena, "Users", users));
    if (groups.count || empties)
        words_add(arena, &arguments, assignment(arena, "Groups", groups));
    if (access->n_accounts || empties)
        words_add(arena, &arguments, assignment(arena, "Accounts", PB_WORDS(access, accounts)));
    return arguments;
}

bool slurm_needs_empty_lists(struct arena *arena, const Access *has, const Access *gets)
{
    /* A minus denies a user only if the list is empty. Otherwise it edits the list. */
    if (access_denies(gets))
        return has->n_users && !access_has_same_lists(arena, has, gets);
    return slurm_users_of(arena, has).count && slurm_groups_of(arena, gets).count;
}

/* The accounts for the moment in which a reservation has neither users nor groups. They admit
 * nobody, unless Slurm would reject that because of its jobs. */
static struct words interim_accounts(const struct writer *writer)
{
    const struct slurm_facts *facts = writer->change->facts;
    struct words accounts = writer->change->job_accounts;
    const char *unused = facts->has_accounting ? "root" : NO_ACCOUNT;
    if (accounts.count && !words_have(accounts.items, accounts.count, ""))
        return accounts;
    /* Under enforcement root stands for all accounts. Otherwise it is a name like any other, and to
     * deny one is the only way to admit a job that has no account. */
    bool denies = facts->enforces_associations || accounts.count;
    return slurm_line(writer->arena, arena_printf(writer->arena, "%s%s", denies ? "-" : "", unused),
                      NULL);
}

/* After a crash between these commands, the next operation continues from the state that it finds.
 */
static void pass_through_empty_lists(struct writer *writer)
{
    struct arena *arena = writer->arena;
    const struct slurm_change *change = writer->change;
    Access *interim = PB_NEW(arena, access);
    PB_SET_WORDS(interim, accounts, interim_accounts(writer));
    /* These accounts may admit others for a moment, whose jobs must not be drawn in. */
    interim->flex = change->has->flex;
    writer->flags_after = interim;
    /* A minus denies an account only if the list is empty. Otherwise it takes one off the list. */
    if (interim->accounts[0][0] == '-' && change->has->n_accounts)
        add_line(
            writer, "update",
            access_arguments(arena, slurm_translate_plainly(arena, PB_NEW(arena, access)), true));
    add_line(writer, "update", access_arguments(arena, interim, true));
    writer->script.undo_span = writer->script.count;
    writer->flags_before = interim;
    writer->flags_after = change->has;
    writer->script.undo = complete(writer, "update", access_arguments(arena, change->has, true));
    writer->flags_after = change->gets;
    add_line(writer, "update", access_arguments(arena, change->gets, true));
}

static struct words floating_window(const struct writer *writer)
{
    struct arena *arena = writer->arena;
    const Native *want = writer->want;
    struct words arguments = {0};
    if (writer->creates)
        words_add(arena, &arguments, arena_printf(arena, "StartTime=now+%" PRId64, want->ahead));
    if (writer->creates || !native_ends_as(writer->have, want))
        words_add(arena, &arguments,
                  arena_printf(arena, "Duration=%" PRId64, (want->end - want->start) / MINUTE));
    return arguments;
}

static struct words window_and_queue(const struct writer *writer)
{
    struct arena *arena = writer->arena;
    const Native *want = writer->want, *have = writer->have;
    int64_t now = writer->change->now,
            earliest = now - (writer->creates ? PAST_CREATE_SECONDS : PAST_UPDATE_SECONDS);
    struct words arguments = {0};
    bool starts =
        writer->creates || (want->start != have->start &&
                            (have->start > now || want->start > now + NATIVE_MARGIN_SECONDS));
    if (starts)
        words_add(arena, &arguments,
                  arena_printf(arena, "StartTime=uts%" PRId64,
                               want->start < earliest ? now : want->start));
    if (starts || want->end != have->end)
        words_add(arena, &arguments, arena_printf(arena, "EndTime=uts%" PRId64, want->end));
    if (want->queue[0] && (writer->creates || !text_equal(want->queue, have->queue)))
        words_add(arena, &arguments, arena_printf(arena, "PartitionName=%s", want->queue));
    return arguments;
}

/* Puts the nodes among the arguments. Of a list that is too long for that, it returns the pieces to
 * add afterwards. Nodes that stay are never out of the reservation. */
static struct words place_nodes(struct writer *writer, struct words *arguments)
{
    struct arena *arena = writer->arena;
    struct words wanted = hostlist_names(arena, writer->want->nodes),
                 had = hostlist_names(arena, writer->creates ? "" : writer->have->nodes),
                 none = {0};
    hostlist_sort(&wanted);
    hostlist_sort(&had);
    struct words added = hostlist_subtract(arena, wanted, had),
                 dropped = hostlist_subtract(arena, had, wanted);
    if (!added.count && !dropped.count)
        return none;
    char *whole = fold(arena, wanted);
    if (strlen(whole) <= SLURM_ARGUMENT_BYTES_MAX ||
        writer->change->facts->release < SLURM_ADDS_NODES) {
        words_add(arena, arguments, arena_printf(arena, "Nodes=%s", whole));
        return none;
    }
    struct words pieces = pieces_of(arena, added);
    if (added.count < wanted.count) {
        add_pieces(writer, "Nodes-", pieces_of(arena, dropped));
        return pieces;
    }
    words_add(arena, arguments, arena_printf(arena, "Nodes=%s", pieces.items[0]));
    return (struct words){pieces.items + 1, pieces.count - 1};
}

/* Only a new reservation can be given an amount. */
static void place_resources(const struct writer *writer, struct words *arguments)
{
    struct arena *arena = writer->arena;
    const Native *want = writer->want;
    struct slurm_counted wanted = burst_buffer_split(arena, want->licenses),
                         had = burst_buffer_split(arena,
                                                  writer->creates ? "" : writer->have->licenses);
    if (!text_equal(wanted.licenses, had.licenses))
        words_add(arena, arguments, arena_printf(arena, "Licenses=%s", wanted.licenses));
    if (!text_equal(wanted.burst_buffer, had.burst_buffer))
        words_add(arena, arguments, arena_printf(arena, "BurstBuffer=%s", wanted.burst_buffer));
    const struct amount *amount = writer->creates ? amount_read(arena, want->amount) : NULL;
    struct text text = {.arena = arena};
    if (!amount)
        return;
    if (writer->change->facts->release >= SLURM_RESERVES_GPUS) {
        /* Here Slurm counts cores, whatever it calls them. */
        text_addf(&text, "TRESPerNode=cpu=%u", amount->cores);
        if (amount->gpus)
            text_addf(&text, ",gres/gpu%s%s=%u", amount->gpu_type[0] ? ":" : "", amount->gpu_type,
                      amount->gpus);
    } else {
        for (size_t left = hostlist_names(arena, want->nodes).count; left; left--)
            text_addf(&text, text.length ? ",%u" : "CoreCnt=%u", amount->cores);
    }
    words_add(arena, arguments, text_string(&text));
}

struct slurm_script slurm_script_change(struct arena *arena, const struct slurm_change *change)
{
    const NativeOp *op = change->op;
    struct writer writer = {
        arena,       change,      op->want, op->have, op->action == NATIVE_OP__ACTION__CREATE,
        change->has, change->gets};
    struct words arguments =
        native_floats(op->want) ? floating_window(&writer) : window_and_queue(&writer);
    bool has_new_lists = !access_has_same_lists(arena, change->has, change->gets);
    if (!writer.creates && has_new_lists &&
        slurm_needs_empty_lists(arena, change->has, change->gets))
        pass_through_empty_lists(&writer);
    else if (writer.creates || has_new_lists)
        words_add_copies(arena, &arguments, access_arguments(arena, change->gets, !writer.creates));
    if (writer.creates && change->facts->release >= SLURM_KEEPS_COMMENTS)
        words_add(arena, &arguments,
                  arena_printf(arena, "Comment=" SLURM_MARK "%s:%s", change->site, op->want->tag));
    place_resources(&writer, &arguments);
    struct words more_nodes = place_nodes(&writer, &arguments);
    add_line(&writer, writer.creates ? "create" : "update", arguments);
    add_pieces(&writer, "Nodes+", more_nodes);
    /* Only its flags change. */
    if (!writer.script.count && (!pb_equal(arena, change->has, change->gets) ||
                                 (op->want->overlaps && !op->have->overlaps)))
        ARENA_PUSH(arena, writer.script.lines, writer.script.count,
                   complete(&writer, "update", arguments));
    if (writer.creates) {
        writer.script.undo_span = more_nodes.count;
        writer.script.undo =
            slurm_line(arena, "scontrol", "delete", writer.script.lines[0].items[2], NULL);
    }
    return writer.script;
}

/* Slurm 22.05 has no way to exempt a node from SuspendTime for a while. But setting an idle node to
 * IDLE restarts its idle time, and is refused for one that has a job. */
struct slurm_script slurm_script_nodes(struct arena *arena, const NodeOp *op)
{
    static const char *const states[] = {[NODE_OP__ACTION__DRAIN] = "DRAIN",
                                         [NODE_OP__ACTION__UNDRAIN] = "UNDRAIN",
                                         [NODE_OP__ACTION__FENCE] = "DRAIN",
                                         [NODE_OP__ACTION__RESUME] = "RESUME",
                                         [NODE_OP__ACTION__POWER_UP] = "POWER_UP",
                                         [NODE_OP__ACTION__POWER_DOWN] = "POWER_DOWN_FORCE",
                                         [NODE_OP__ACTION__KEEP_UP] = "IDLE",
                                         [NODE_OP__ACTION__DRAIN_FOR_UPDATE] = "DRAIN",
                                         [NODE_OP__ACTION__DRAIN_AS_FAILED] = "DRAIN"};
    const char *reason = driver_drain_reason(arena, op);
    struct slurm_script script = {.goes_on = true};
    bool addresses = op->action == NODE_OP__ACTION__SET_ADDRESS;
    for (size_t first = 0, count; first < op->n_nodes; first += count) {
        count = count_fitting(PB_WORDS(op, nodes), first);
        if (addresses)
            count = MIN(count, count_fitting(PB_WORDS(op, addresses), first));
        struct words line = slurm_line(
            arena, "scontrol", "update",
            assignment(arena, "NodeName", (struct words){op->nodes + first, count}),
            addresses ? assignment(arena, "NodeAddr", (struct words){op->addresses + first, count})
                      : arena_printf(arena, "State=%s", states[op->action]),
            NULL);
        if (reason)
            words_add(arena, &line, arena_printf(arena, "Reason=%s", reason));
        ARENA_PUSH(arena, script.lines, script.count, line);
    }
    return script;
}

/* Slurm 22.05's scancel knows an array's task only by the id that has the array's. */
struct slurm_script slurm_script_evict(struct arena *arena, const NativeOp *op)
{
    struct slurm_script script = {.goes_on = true};
    struct words ids = {0};
    PB_EACH (Job, job, op, jobs)
        words_add(arena, &ids, strchr(job->alias, '_') ? job->alias : job->id);
    struct words line = op->eviction == EVICTION__KILL
                            ? slurm_line(arena, "scancel", NULL)
                            : slurm_line(arena, "scontrol", "requeue",
                                         text_join(arena, ids.items, ids.count, ","), NULL);
    if (op->eviction == EVICTION__KILL)
        words_add_copies(arena, &line, ids);
    if (ids.count)
        ARENA_PUSH(arena, script.lines, script.count, line);
    return script;
}
