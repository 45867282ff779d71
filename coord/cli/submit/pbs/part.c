/* PBS's part of one job over all shards. */
#include <inttypes.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "cli/submit/parts.h"
#include "cli/submit/pbs/pbs_job.h"
#include "sched/pbs/text.h"

/* Each chunk stands for a node. Only mpiprocs says how many ranks it has. */
static void read_select(struct cli *cli, const char *select, struct whole_job *whole)
{
    struct words chunks = text_split(cli->arena, text_or_empty(select), "+");
    uint64_t nodes = 0, each = 0;
    for (size_t i = 0; i < chunks.count; i++) {
        const char *chunk = chunks.items[i], *given = strstr(chunk, "mpiprocs=");
        uint32_t ranks = given ? pbs_read_count(strchr(given, '=') + 1) : 1;
        if (i && ranks != each)
            cli_bad_input(
                cli,
                "--as-one starts as many ranks on each node; give every chunk the same mpiprocs");
        each = ranks;
        nodes += text_is_digit(chunk[0]) ? pbs_read_count(chunk) : 1;
    }
    whole->nodes = (uint32_t)MIN(nodes, UINT32_MAX);
    whole->tasks = strstr(text_or_empty(select), "mpiprocs=") ? whole->nodes * each : 0;
}

static bool is_job_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!text_is_word_character(*at, at == name ? "" : "._-+"))
            return false;
    return name[0] != '\0';
}

struct whole_job pbs_read_whole(struct cli *cli, const struct job_request *common)
{
    const struct qsub_request *request = (const struct qsub_request *)common;
    if (request->blocks || request->is_interactive || request->is_array || request->dependency ||
        common->needs->hosts)
        cli_bad_input(cli, "--as-one makes a job on each server, so it cannot take qsub's -I, -J, "
                           "-W block, -W depend or host=; leave it out");
    BATCH_PBS.prepare_each(cli, (struct job_request *)common);
    struct words rest = {cli->passed_on.items + request->option_count,
                         cli->passed_on.count - request->option_count};
    struct whole_job whole = {.wrap = request->wrap, .has_script = true};
    if (rest.count && !text_equal(rest.items[0], "-")) {
        whole.has_script = !text_equal(rest.items[0], "--");
        whole.script_path = whole.has_script ? rest.items[0] : NULL;
        whole.command = (struct words){rest.items + 1, rest.count - 1};
    }
    if (!whole.has_script && !whole.command.count)
        cli_bad_input(cli, "there is no job: give a program after qsub's '--'");
    if (!request->is_named && whole.script_path && is_job_name(basename(whole.script_path)))
        whole.name = basename(whole.script_path);
    read_select(cli, request->select, &whole);
    for (size_t i = 0; i < request->option_count; i++) {
        const char *word = cli->passed_on.items[i];
        if (text_equal(word, "--wrap"))
            i++;
        else if (!text_starts(word, "--wrap="))
            words_add(cli->arena, &whole.options, word);
    }
    return whole;
}

/* All that each host has, since place=excl would keep the reservation from being extended. pbsdsh
 * starts one task for each of mpiprocs. */
static char *select_of(struct arena *arena, const struct part *part)
{
    const NodeGroup **groups = ARENA_ARRAY(arena, const NodeGroup *, part->node_count);
    PB_EACH (NodeGroup, group, part->target.report, groups) {
        struct words members = hostlist_names(arena, group->nodes);
        words_sort(&members);
        for (size_t i = 0; i < part->node_count; i++)
            groups[i] = words_have_sorted(members, part->hosts.items[i]) ? group : groups[i];
    }
    struct text select = {.arena = arena};
    for (size_t i = 0; i < part->node_count; i++) {
        const NodeGroup *group = groups[i];
        text_separate(&select, "+");
        text_addf(&select, "1:host=%s:mpiprocs=1:ompthreads=1", part->hosts.items[i]);
        if (group && group->cpus)
            text_addf(&select, ":ncpus=%u", group->cpus);
        if (group && group->memory_mb)
            text_addf(&select, ":mem=%" PRIu64 "mb", group->memory_mb);
        if (group && group->gpus)
            text_addf(&select, ":ngpus=%u", group->gpus);
    }
    return text_string(&select);
}

static void add_option(struct arena *arena, struct words *options, char letter, const char *value)
{
    if (!value)
        return;
    words_add(arena, options, arena_printf(arena, "-%c", letter));
    words_add(arena, options, value);
}

/* They follow the user's, and so win. */
struct words pbs_part_options(struct arena *arena, const struct part *part)
{
    const struct whole_job *whole = part->whole;
    struct words options = {0};
    words_add_copies(arena, &options, whole->options);
    add_option(arena, &options, 'l', arena_printf(arena, "select=%s", select_of(arena, part)));
    add_option(arena, &options, 'l', "place=scatter");
    add_option(arena, &options, 'r', "n");
    add_option(arena, &options, 'N', whole->name);
    add_option(arena, &options, 'A', part->account);
    if (whole->time_limit)
        add_option(arena, &options, 'l',
                   arena_printf(arena, "walltime=%" PRId64, whole->time_limit));
    if (!part_has_output(part))
        words_add_copies(arena, &options, text_split(arena, "-o /dev/null -e /dev/null -m n", " "));
    return options;
}

/* A line that a job will run must name the server, which may not be that job's own. */
static char *line_for_job(struct cli *cli, const struct part *part, const char *program)
{
    const char *remote, *server = part->target.report->gateway->cluster;
    struct command command = batch_command(cli, part->target.report, program, &remote);
    remote = part->run->command.count && server[0] ? server : remote;
    words_add(cli->arena, &command.argv,
              arena_printf(cli->arena, "%s%s%s", part->target.job, remote ? "." : "",
                           text_or_empty(remote)));
    return command_as_line(cli->arena, command);
}

void pbs_describe_part(struct cli *cli, const struct part *part, struct run_job *job)
{
    struct arena *arena = cli->arena;
    /* A task knows only its node's number, which follows the order of the chunks. */
    const char *name = arena_printf(
        arena, "$(echo %s | cut -d , -f $((PBS_NODENUM + 1)))",
        text_shell_quote(arena, text_join(arena, part->hosts.items, part->node_count, ",")));
    job->start = arena_printf(arena,
                              ". \"${PBS_CONF_FILE:-/etc/pbs.conf}\" && "
                              "exec \"$PBS_EXEC/bin/pbsdsh\" -- /bin/sh -c %s",
                              text_shell_quote(arena, part_agent_line(arena, part, name)));
    job->has_ended = arena_printf(arena, "%s 2>&1 | grep -Eq 'Unknown Job Id|Job has finished'",
                                  line_for_job(cli, part, "qstat"));
    job->cancel = line_for_job(cli, part, "qdel");
}
