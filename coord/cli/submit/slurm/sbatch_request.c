#include "cli/submit/slurm/sbatch_request.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "cli/submit/child.h"

/* With any of Slurm's suffixes. The number counts the unit `plain`, which is "" or one of them. */
static uint64_t scaled(const char *text, const char *plain)
{
    static const char units[] = " KMGT";
    char *end;
    uint64_t number = text_is_digit(*text_or_empty(text)) ? strtoull(text, &end, 10) : 0;
    if (!number)
        return 0;
    const char *from = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    ptrdiff_t steps = from ? from - (*plain ? strchr(units, *plain) : units) : 0;
    number = MIN(number, UINT32_MAX);
    return steps < 0 ? number >> (10 * -steps) : MIN(number << (10 * MIN(steps, 3)), UINT32_MAX);
}

/* In [TYPE:]COUNT,... or, with a `resource`, in [gres/]RESOURCE[:TYPE][:COUNT],... */
static uint64_t count_gpus(struct arena *arena, const char *list, const char *resource)
{
    struct words items = text_split(arena, text_or_empty(list), ",");
    uint64_t total = 0;
    for (size_t i = 0; i < items.count; i++) {
        struct words parts = text_split(arena, items.items[i], ":/");
        if (!parts.count || (resource && !words_have(parts.items, MIN(parts.count, 2), resource)))
            continue;
        uint64_t count;
        total += text_to_number(parts.items[parts.count - 1], UINT32_MAX, &count) ? count : 1;
    }
    return MIN(total, UINT32_MAX);
}

/* A list with a slash in it is the name of a file. */
static char *read_hosts(struct arena *arena, char *list, const char *file)
{
    struct text text = {.arena = arena};
    file = list && strchr(list, '/') ? list : file;
    struct stat status;
    if (!file)
        return list;
    return stat(file, &status) == 0 && S_ISREG(status.st_mode) && child_read_file(file, &text)
               ? text_string(&text)
               : NULL;
}

static void read_node_count(const char *text, struct job_needs *needs)
{
    const char *last = text + strlen(text);
    while (last > text && !strchr("-,", last[-1]))
        last--;
    uint64_t least = scaled(text, ""), most = scaled(last, "");
    needs->nodes = (uint32_t)MIN(least, HOSTS_MAX);
    needs->max_nodes = (uint32_t)MIN(most, HOSTS_MAX);
    /* sbatch gives no more nodes than there are tasks. */
    if (needs->tasks && needs->tasks < needs->nodes)
        needs->nodes = needs->max_nodes = (uint32_t)needs->tasks;
}

static struct job_needs read_needs(struct arena *arena, struct sbatch_options options)
{
    const char *time = sbatch_value(options, "time-min");
    time = time ? time : sbatch_value(options, "time");
    int64_t limit = time ? sbatch_time_limit(time) : INT64_MAX;
    uint64_t by_gres = count_gpus(arena, sbatch_value(options, "gres"), "gpu"),
             by_node = count_gpus(arena, sbatch_value(options, "gpus-per-node"), NULL);
    const char *per_node = sbatch_value(options, "ntasks-per-node");
    char *queues = sbatch_value(options, "partition");
    struct job_needs needs = {
        .tasks = scaled(sbatch_value(options, "ntasks"), ""),
        .tasks_per_node = scaled(per_node ? per_node : sbatch_value(options, "tasks-per-node"), ""),
        .cpus_per_task = scaled(sbatch_value(options, "cpus-per-task"), ""),
        .cpus_per_node = scaled(sbatch_value(options, "mincpus"), ""),
        .gpus = count_gpus(arena, sbatch_value(options, "gpus"), NULL),
        .gpus_per_node = MAX(by_gres, by_node),
        .gpus_per_task = count_gpus(arena, sbatch_value(options, "gpus-per-task"), NULL),
        .memory_mb = scaled(sbatch_value(options, "mem"), "M"),
        .memory_per_cpu_mb = scaled(sbatch_value(options, "mem-per-cpu"), "M"),
        .time = limit == INT64_MAX ? 0 : limit,
        .hosts =
            read_hosts(arena, sbatch_value(options, "nodelist"), sbatch_value(options, "nodefile")),
        .excluded = read_hosts(arena, sbatch_value(options, "exclude"), NULL),
        .features = sbatch_value(options, "constraint"),
        .queues = queues && queues[0] ? queues : NULL,
        .overcommits = sbatch_value(options, "overcommit") != NULL,
        .has_qos = sbatch_value(options, "qos") != NULL};
    read_node_count(text_or_empty(sbatch_value(options, "nodes")), &needs);
    return needs;
}

/* For SIZE_MAX, those of all components. */
static void add_options(struct arena *arena, struct sbatch_options *to, struct sbatch_options from,
                        size_t component)
{
    for (size_t i = 0; i < from.count; i++)
        if (component == SIZE_MAX || from.items[i].component == component)
            ARENA_PUSH(arena, to->items, to->count, from.items[i]);
}

/* The command line's last component also counts for the script's further ones. */
static struct sbatch_options merge(struct arena *arena, struct sbatch_options directives,
                                   struct sbatch_options environment, struct sbatch_options typed,
                                   size_t component)
{
    struct sbatch_options merged = {.component_count =
                                        MAX(directives.component_count, typed.component_count)};
    add_options(arena, &merged, directives, component);
    add_options(arena, &merged, environment, SIZE_MAX);
    add_options(arena, &merged, typed,
                component == SIZE_MAX ? component : MIN(component, typed.component_count - 1));
    return merged;
}

/* sbatch looks for a bare name in the job's folder, then along PATH. The bytes may be any. */
static char *read_script(struct arena *arena, const char *name, const char *folder)
{
    struct words paths = {0};
    if (name[0] != '.' && name[0] != '/') {
        words_add(arena, &paths, folder ? folder : ".");
        words_add_copies(arena, &paths, text_split(arena, text_or_empty(getenv("PATH")), ":"));
    }
    for (size_t i = 0; i < paths.count; i++)
        paths.items[i] = arena_printf(arena, "%s/%s", paths.items[i], name);
    words_add(arena, &paths, name);
    for (size_t i = 0; i < paths.count; i++) {
        struct text text = {.arena = arena};
        if (access(paths.items[i], F_OK) == 0)
            return child_read_file(paths.items[i], &text) ? text_string(&text) : NULL;
    }
    return NULL;
}

/* sbatch also reads the #PBS lines before the script's first command. */
static bool has_walltime(struct arena *arena, const char *script)
{
    struct words lines = text_split(arena, text_or_empty(script), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = text_trim(arena, lines.items[i]);
        if (line[0] && line[0] != '#')
            break;
        if (text_starts(line, "#PBS") && strstr(line, "walltime="))
            return true;
    }
    return false;
}

static const char *find_forbidden(const struct sbatch_request *request)
{
    /* The command line wins over a reservation that the script names. */
    if (sbatch_value(request->typed, "reservation"))
        return "--reservation";
    for (size_t i = 0; i < request->all.count; i++) {
        const struct sbatch_option *option = &request->all.items[i];
        if (text_equal(option->name, "clusters") || text_equal(option->name, "cluster"))
            return text_starts(option->words.items[0], "--") ? "--clusters" : "-M";
    }
    return NULL;
}

/* qsub takes these too, and means the same. */
static bool is_also_for_qsub(const struct sbatch_option *option)
{
    return text_equal(option->name, "wrap") || strchr("oeA", option->words.items[0][1]);
}

/* qsub has other uses for the letters of these. */
static bool needs_no_script(struct sbatch_options typed)
{
    static char *const words[] = {"--help", "--usage", "--version"};
    for (size_t i = 0; i < typed.count; i++)
        if (words_have(words, COUNT_OF(words), typed.items[i].words.items[0]))
            return true;
    return false;
}

struct sbatch_request *sbatch_request_from(struct arena *arena, struct sbatch_options directives,
                                           struct sbatch_options environment,
                                           struct sbatch_options typed)
{
    struct sbatch_request *request = ARENA_NEW(arena, struct sbatch_request);
    request->typed = typed;
    request->all = merge(arena, directives, environment, typed, SIZE_MAX);
    request->common.component_count = request->all.component_count;
    request->common.needs = ARENA_ARRAY(arena, struct job_needs, request->all.component_count);
    for (size_t i = 0; i < request->all.component_count; i++)
        request->common.needs[i] =
            read_needs(arena, merge(arena, directives, environment, typed, i));
    request->common.forbidden = find_forbidden(request);
    request->name = text_or_empty(sbatch_value(request->all, "job-name"));
    return request;
}

struct job_request *sbatch_read_request(struct arena *arena, struct words arguments,
                                        const char *script)
{
    struct sbatch_options typed = sbatch_parse_arguments(arena, arguments);
    size_t at = typed.word_count;
    at += at < arguments.count && text_equal(arguments.items[at], "--");
    const char *path = at < arguments.count ? arguments.items[at] : NULL;
    script = path ? read_script(arena, path, sbatch_value(typed, "chdir")) : script;
    struct sbatch_options directives = sbatch_parse_directives(arena, script);
    struct sbatch_request *request =
        sbatch_request_from(arena, directives, sbatch_parse_environment(arena, "SBATCH"), typed);
    struct sbatch_options all = request->all;
    for (size_t i = 0; i < typed.count; i++)
        request->common.is_addressed |= !is_also_for_qsub(&typed.items[i]);
    const char *wrap = sbatch_value(typed, "wrap");
    if (!sbatch_value(all, "job-name"))
        request->name = wrap ? "wrap" : path ? basename(path) : "sbatch";
    request->common.has_script = path || wrap || needs_no_script(typed);
    request->common.has_directives = directives.count > 0;
    request->has_time_limit = sbatch_value(all, "time") || sbatch_value(all, "time-min") ||
                              (!sbatch_value(all, "ignore-pbs") && has_walltime(arena, script));
    request->common.makes_no_job = sbatch_value(all, "test-only") || sbatch_value(all, "help") ||
                                   sbatch_value(all, "usage") || sbatch_value(all, "version");
    return &request->common;
}

/* Asks the program, without submitting. It prints its version unless the option has taken
 * "--version" as its value. */
static bool takes_value(struct cli *cli, const JobReport *report, const char *program,
                        const char *option)
{
    const char *remote;
    struct command command = batch_command(cli, report, program, &remote);
    words_add(cli->arena, &command.argv, option);
    words_add(cli->arena, &command.argv, "--version");
    words_add(cli->arena, &command.argv, "--usage");
    struct process_result result = process_run(cli->arena, &command);
    return result.started && !text_starts(result.output, "slurm") &&
           !strstr(result.errors, "unrecognized option") && !strstr(result.errors, "is ambiguous");
}

struct sbatch_options sbatch_settle_options(struct cli *cli, const JobReport *report,
                                            const char *program, struct words *words)
{
    struct sbatch_options typed = sbatch_parse_arguments_of(cli->arena, program, *words);
    for (size_t i = 0; i < typed.count; i++) {
        const char *option = typed.items[i].words.items[0];
        if (!typed.items[i].is_unsure || !takes_value(cli, report, program, option))
            continue;
        size_t at = 0;
        while (words->items[at] != option)
            at++;
        words->items[at] = arena_printf(cli->arena, "%s=%s", option, words->items[at + 1]);
        words->count--;
        memmove(words->items + at + 1, words->items + at + 2,
                (words->count - at - 1) * sizeof *words->items);
        typed = sbatch_parse_arguments_of(cli->arena, program, *words);
    }
    return typed;
}

/* Settles the options, and copies a script that can be read only once. */
void sbatch_prepare_arguments(struct cli *cli, const JobReport *report)
{
    size_t at =
        sbatch_settle_options(cli, report, BATCH_SLURM.submit_program, &cli->passed_on).word_count;
    struct text script = {.arena = cli->arena};
    struct stat status;
    if (at == cli->passed_on.count || stat(cli->passed_on.items[at], &status) != 0 ||
        !S_ISFIFO(status.st_mode))
        return;
    int copy = child_read_file(cli->passed_on.items[at], &script)
                   ? child_share_bytes(text_string(&script), script.length)
                   : -1;
    if (copy < 0)
        cli_bad_input(cli, "cannot read the script %s", cli->passed_on.items[at]);
    cli->passed_on.items[at] = arena_printf(cli->arena, "/dev/fd/%d", copy);
}
