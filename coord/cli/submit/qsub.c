/* Jobs for PBS. */
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "cli/submit/batch.h"
#include "cli/submit/child.h"
#include "cli/submit/qsub_options.h"
#include "sched/pbs/text.h"

/* The command line wins over the script. */
struct sources {
    struct arena *arena;
    struct qsub_options typed, written;
};

static char *value_of(const struct sources *sources, char letter)
{
    char *typed = qsub_value(sources->typed, letter);
    return typed ? typed : qsub_value(sources->written, letter);
}

static char *setting_of(const struct sources *sources, char letter, const char *name)
{
    char *typed = qsub_setting(sources->arena, sources->typed, letter, name);
    return typed ? typed : qsub_setting(sources->arena, sources->written, letter, name);
}

/* What one chunk has of a resource; "" if it does not say. */
static const char *in_chunk(struct words parts, const char *name)
{
    for (size_t i = 0; i < parts.count; i++)
        if (text_starts(parts.items[i], name) && parts.items[i][strlen(name)] == '=')
            return parts.items[i] + strlen(name) + 1;
    return "";
}

/* Chunks may differ, so what a node needs is what the smallest of them does. */
static void read_chunks(struct arena *arena, const char *select, bool scatters,
                        struct job_needs *needs)
{
    struct words chunks = text_split(arena, select, "+"), hosts = pbs_named_hosts(arena, select);
    uint64_t total = 0;
    for (size_t i = 0; i < chunks.count; i++) {
        struct words parts = text_split(arena, chunks.items[i], ":");
        uint64_t count =
                     MIN(text_is_digit(chunks.items[i][0]) ? pbs_read_count(chunks.items[i]) : 1,
                         HOSTS_MAX),
                 cpus = MIN(pbs_read_count(in_chunk(parts, "ncpus")), UINT16_MAX),
                 gpus = MIN(pbs_read_count(in_chunk(parts, "ngpus")), UINT16_MAX), memory_mb = 0;
        if (!memory_parse(in_chunk(parts, "mem"), &memory_mb, &(struct error){""}))
            memory_mb = 0;
        total += count;
        needs->tasks += count * cpus;
        needs->gpus += count * gpus;
        needs->cpus_per_node = i ? MIN(needs->cpus_per_node, cpus) : cpus;
        needs->gpus_per_node = i ? MIN(needs->gpus_per_node, gpus) : gpus;
        /* PBS's memory is seldom whole megabytes: a node's is rounded down, and a job's up. */
        memory_mb -= memory_mb > 0;
        needs->memory_mb = i ? MIN(needs->memory_mb, memory_mb) : memory_mb;
    }
    /* Unless they are scattered, PBS may put several chunks on one host. */
    needs->nodes = scatters ? (uint32_t)MIN(total, HOSTS_MAX) : 1;
    needs->hosts = hosts.count ? text_join(arena, hosts.items, hosts.count, ",") : NULL;
}

static struct job_needs *read_needs(const struct sources *sources)
{
    struct arena *arena = sources->arena;
    struct job_needs *needs = ARENA_NEW(arena, struct job_needs);
    const char *select = setting_of(sources, 'l', "select"),
               *nodes = setting_of(sources, 'l', "nodes"),
               *place = text_or_empty(setting_of(sources, 'l', "place"));
    if (select || nodes)
        read_chunks(arena, select ? select : nodes,
                    !select || (strstr(place, "scatter") && !strstr(place, "vscatter")), needs);
    /* PBS takes these in place of a select, and not beside one. */
    else if (setting_of(sources, 'l', "ncpus") || setting_of(sources, 'l', "mem"))
        needs->nodes = 1;
    needs->time = pbs_read_duration(arena, text_or_empty(setting_of(sources, 'l', "walltime")));
    return needs;
}

/* NULL unless it is a plain file, which is all that qsub reads. */
static const char *read_script(struct arena *arena, const char *path)
{
    struct text bytes = {.arena = arena};
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && child_read_file(path, &bytes)
               ? text_string(&bytes)
               : NULL;
}

/* qsub takes options from after the script too, if the words happen to fall right. */
static bool names_queue(struct arena *arena, struct words arguments, struct qsub_options typed)
{
    bool found = qsub_value(typed, 'q');
    for (size_t at = typed.word_count;
         at < arguments.count && !text_equal(arguments.items[at], "--"); at++)
        found |= qsub_value(qsub_parse_arguments(arena, (struct words){arguments.items + at, 1}),
                            'q') != NULL;
    return found;
}

/* What the steps that PBS shares with Slurm need to know, under sbatch's names for it. */
static struct sbatch_options translate(const struct sources *sources)
{
    const char *block = text_or_empty(setting_of(sources, 'W', "block")),
               *interactive = text_or_empty(setting_of(sources, 'W', "interactive"));
    struct sbatch_option all[] = {
        {"dependency", setting_of(sources, 'W', "depend")},
        {"hold", value_of(sources, 'h')},
        {"interactive", strcasecmp(interactive, "true") == 0 ? "" : value_of(sources, 'I')},
        {"parsable", qsub_value(sources->typed, QSUB_PARSABLE)},
        {"quiet", value_of(sources, 'z')},
        {"wait", strcasecmp(block, "true") == 0 ? "" : NULL}};
    struct sbatch_options options = {.component_count = 1};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i].value)
            ARENA_PUSH(sources->arena, options.items, options.count, all[i]);
    return options;
}

static bool is_only_for_qsub(const struct qsub_option *option)
{
    return strchr("fIjPrRXz", option->letter) ||
           (strchr("lW", option->letter) && strchr(option->value, '='));
}

static struct job_wishes read_wishes(struct arena *arena, struct words arguments,
                                     const char *script)
{
    struct qsub_options typed = qsub_parse_arguments(arena, arguments);
    const char *operand =
                   typed.word_count < arguments.count ? arguments.items[typed.word_count] : "-",
               *prefix = qsub_value(typed, 'C') ? qsub_value(typed, 'C') : getenv("PBS_DPREFIX");
    if (!text_equal(operand, "-"))
        script = text_equal(operand, "--") ? NULL : read_script(arena, operand);
    struct sources sources = {arena, typed,
                              qsub_parse_directives(arena, script, prefix ? prefix : "#PBS")};
    struct job_wishes wishes = {.exports = value_of(&sources, 'v'),
                                .wrap = qsub_value(typed, QSUB_WRAP),
                                .has_directives = sources.written.count > 0,
                                .option_count = typed.word_count,
                                /* The command line wins over a queue that the script names. */
                                .forbidden = names_queue(arena, arguments, typed) ? "-q" : NULL,
                                .all = translate(&sources),
                                .needs = read_needs(&sources)};
    wishes.nodes = wishes.needs->nodes;
    wishes.hosts = wishes.needs->hosts;
    wishes.has_time_limit = wishes.needs->time > 0;
    wishes.has_script = !text_equal(operand, "-") || wishes.wrap || qsub_value(typed, 'I');
    for (size_t i = 0; i < typed.count; i++)
        wishes.is_addressed |= is_only_for_qsub(&typed.items[i]);
    return wishes;
}

/* resv needs the id, so it is resv that keeps quiet for -z. */
static void add_users_options(struct cli *cli, const struct job_order *order,
                              struct command *command)
{
    struct qsub_options typed = qsub_parse_arguments(cli->arena, cli->passed_on);
    const char *depend = qsub_setting(cli->arena, typed, 'W', "depend");
    if (order->dependency && !depend)
        words_add(cli->arena, &command->argv,
                  arena_printf(cli->arena, "-Wdepend=%s", order->dependency));
    for (size_t i = 0; i < typed.count; i++) {
        struct qsub_option *option = &typed.items[i];
        if (order->dependency && depend && option->letter == 'W')
            option->value = text_replace(cli->arena, option->value, depend, order->dependency);
        if (option->letter == QSUB_WRAP || option->letter == QSUB_PARSABLE || option->letter == 'z')
            continue;
        words_add(cli->arena, &command->argv,
                  arena_printf(cli->arena, "-%c%s", option->letter,
                               option->is_apart ? "" : option->value));
        if (option->is_apart)
            words_add(cli->arena, &command->argv, option->value);
    }
}

static void add_variables(struct arena *arena, const struct job_order *order,
                          struct command *command)
{
    struct text exports = {.arena = arena};
    text_add(&exports, text_or_empty(order->wishes->exports));
    /* With -V the environment wins, and within another job it has that one's values. */
    words_add(arena, &command->settings, "RESV_SHARD");
    words_add(arena, &command->settings, "RESV_HOSTS");
    for (size_t i = 0; i < order->variables.count; i++) {
        /* With commas in them, values come through only in quotes. */
        const char *variable = order->variables.items[i], *value = strchr(variable, '=') + 1;
        text_separate(&exports, ",");
        text_addf(&exports, "%.*s'%s'", (int)(value - variable), variable, value);
        words_add(arena, &command->settings, variable);
    }
    words_add(arena, &command->argv, "-v");
    words_add(arena, &command->argv, text_string(&exports));
}

/* PBS starts a job whatever its walltime, so none is set: an extension then extends the job too. */
static void warn_if_too_long(struct cli *cli, const struct job_order *order)
{
    const struct target *target = order->target;
    PB_EACH (Native, native, target->report, natives) {
        int64_t left = native->end - MAX(native->start, cli->now);
        PB_EACH (Piece, piece, native, pieces)
            if (text_equal(piece->name, target->native) && order->wishes->needs->time > left)
                cli_warn(cli, "the job asks for %s, but PBS ends it with the reservation, after %s",
                         duration_format(cli->arena, order->wishes->needs->time),
                         duration_format(cli->arena, MAX(left, 0)));
    }
}

static void add_words(struct arena *arena, struct command *command, const char *words)
{
    words_add_copies(arena, &command->argv, text_split(arena, words, " "));
}

static void compose(struct cli *cli, const struct job_order *order, const char *remote,
                    struct command *command)
{
    struct arena *arena = cli->arena;
    const struct job_wishes *wishes = order->wishes;
    const char *queue = arena_printf(arena, "-q %s%s%s", order->target->native, remote ? "@" : "",
                                     text_or_empty(remote));
    if (sbatch_value(wishes->all, "interactive"))
        cli_bad_input(cli, "resv submits no interactive jobs; run: qsub -I %s", queue);
    cli->is_quiet |= sbatch_value(wishes->all, "quiet") != NULL;
    warn_if_too_long(cli, order);
    /* It comes last to win, and first in case an option that resv misreads swallows that. */
    add_words(arena, command, queue);
    add_users_options(cli, order, command);
    add_variables(arena, order, command);
    if (order->nodes)
        add_words(arena, command,
                  arena_printf(arena, "-l select=%u -l place=scatter", order->nodes));
    add_words(arena, command, order->held ? "-h" : "");
    add_words(arena, command, queue);
    for (size_t i = wishes->option_count; i < cli->passed_on.count; i++)
        words_add(arena, &command->argv, cli->passed_on.items[i]);
    /* qsub has no --wrap, but takes a script on its standard input. */
    if (wishes->wrap)
        command->input = arena_printf(arena, "%s\n", wishes->wrap);
}

const struct batch BATCH_PBS = {"pbs",  "PBS_CONF_FILE", "qsub", "qdel",
                                "qrls", read_wishes,     compose};
