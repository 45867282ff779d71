/* What a job asks of Slurm, and the sbatch command that puts it into a reservation. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "cli/submit/batch.h"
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
                                   struct sbatch_options typed, size_t component)
{
    struct sbatch_options merged = {.component_count =
                                        MAX(directives.component_count, typed.component_count)};
    add_options(arena, &merged, directives, component);
    add_options(arena, &merged, sbatch_parse_environment(arena), SIZE_MAX);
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

/* sbatch reads #PBS lines too. */
static bool has_walltime(struct arena *arena, const char *script)
{
    size_t count;
    const struct words *lines = batch_directives(arena, script, "#PBS", &count);
    for (size_t i = 0; i < count; i++)
        if (strstr(text_join(arena, lines[i].items, lines[i].count, " "), "walltime="))
            return true;
    return false;
}

static const char *find_forbidden(const struct job_wishes *wishes)
{
    /* The command line wins over a reservation that the script names. */
    if (sbatch_value(wishes->typed, "reservation"))
        return "--reservation";
    for (size_t i = 0; i < wishes->all.count; i++) {
        const struct sbatch_option *option = &wishes->all.items[i];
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

static struct job_wishes read_wishes(struct arena *arena, struct words arguments,
                                     const char *script)
{
    struct sbatch_options typed = sbatch_parse_arguments(arena, arguments);
    struct job_wishes wishes = {.typed = typed, .option_count = typed.word_count};
    size_t at = typed.word_count;
    at += at < arguments.count && text_equal(arguments.items[at], "--");
    const char *path = at < arguments.count ? arguments.items[at] : NULL;
    script = path ? read_script(arena, path, sbatch_value(typed, "chdir")) : script;
    struct sbatch_options directives = sbatch_parse_directives(arena, script);
    struct sbatch_options all = wishes.all = merge(arena, directives, typed, SIZE_MAX);
    wishes.needs = ARENA_ARRAY(arena, struct job_needs, all.component_count);
    for (size_t i = 0; i < all.component_count; i++)
        wishes.needs[i] = read_needs(arena, merge(arena, directives, typed, i));
    for (size_t i = 0; i < typed.count; i++)
        wishes.is_addressed |= !is_also_for_qsub(&typed.items[i]);
    wishes.nodes = wishes.needs->nodes;
    wishes.hosts = wishes.needs->hosts;
    wishes.exports = sbatch_value(all, "export");
    wishes.wrap = sbatch_value(typed, "wrap");
    wishes.name = sbatch_value(all, "job-name");
    if (!wishes.name)
        wishes.name = wishes.wrap ? "wrap" : path ? basename(path) : "sbatch";
    wishes.has_script = path || wishes.wrap || needs_no_script(typed);
    wishes.has_directives = directives.count > 0;
    wishes.has_time_limit = sbatch_value(all, "time") || sbatch_value(all, "time-min") ||
                            (!sbatch_value(all, "ignore-pbs") && has_walltime(arena, script));
    wishes.makes_no_job = sbatch_value(all, "test-only") || sbatch_value(all, "help") ||
                          sbatch_value(all, "usage") || sbatch_value(all, "version");
    wishes.forbidden = find_forbidden(&wishes);
    return wishes;
}

/* The entries of the user's file, and then the variables. Returns its descriptor. */
static int write_export_file(struct cli *cli, struct text theirs, struct words variables)
{
    struct text bytes = {.arena = cli->arena};
    for (size_t at = 0; at < theirs.length; at += strlen(theirs.bytes + at) + 1)
        if (theirs.bytes[at])
            text_append(&bytes, theirs.bytes + at, strlen(theirs.bytes + at) + 1);
    for (size_t i = 0; i < variables.count; i++)
        text_append(&bytes, variables.items[i], strlen(variables.items[i]) + 1);
    int file = child_share_bytes(bytes.bytes, bytes.length);
    if (file < 0)
        cli_fail(cli, EXIT_REFUSED, "sbatch_failed", "cannot pass on the job's variables: %s",
                 strerror(errno));
    return file;
}

/* Makes the order's variables reach the job, whatever else it takes of the environment. */
static void export_variables(struct cli *cli, const struct job_order *order, struct words *ours)
{
    struct arena *arena = cli->arena;
    const char *exports = order->wishes->exports ? order->wishes->exports : "ALL";
    const char *file = sbatch_value(order->wishes->all, "export-file");
    bool is_nil = strcasecmp(exports, "NIL") == 0, is_none = strcasecmp(exports, "NONE") == 0;
    struct words variables = {0};
    struct text names = {.arena = arena};
    text_add(&names, is_nil || is_none ? "" : exports);
    for (size_t i = 0; i < order->variables.count; i++) {
        text_separate(&names, ",");
        text_append(&names, order->variables.items[i], strcspn(order->variables.items[i], "="));
    }
    /* A list would also bring the user's login environment, which NIL does not. */
    for (char **variable = environ; is_nil && *variable; variable++)
        if (text_starts(*variable, "SLURM"))
            words_add(arena, &variables, *variable);
    if (is_nil) {
        words_add(arena, &variables, arena_printf(arena, "SLURM_EXPORT_ENV=%s", names.bytes));
        words_add(arena, &variables, arena_printf(arena, "SLURM_JOB_NAME=%s", order->wishes->name));
    }
    words_add_copies(arena, &variables, order->variables);
    if (strcasecmp(exports, "ALL") != 0)
        words_add(arena, ours, arena_printf(arena, "--export=%s", is_nil ? "ALL" : names.bytes));
    if (file || is_nil)
        words_add(arena, ours,
                  arena_printf(arena, "--export-file=%d",
                               write_export_file(cli,
                                                 is_nil || is_none ? (struct text){0}
                                                                   : order->wishes->export_file,
                                                 variables)));
}

static struct words own_options(struct cli *cli, const struct job_order *order, const char *cluster)
{
    struct arena *arena = cli->arena;
    const struct job_wishes *wishes = order->wishes;
    struct words ours = {0};
    words_add(arena, &ours, "--parsable");
    words_add(arena, &ours, arena_printf(arena, "--reservation=%s", order->target->native));
    if (cluster)
        words_add(arena, &ours, arena_printf(arena, "--clusters=%s", cluster));
    /* --hold would do, but Slurm does not check whether it could run a job that is held. */
    if (order->held)
        words_add(arena, &ours,
                  order->deadline || sbatch_value(wishes->all, "deadline") ? "--begin=now+60"
                                                                           : "--begin=now+365days");
    if (order->deadline) {
        words_add(arena, &ours, arena_printf(arena, "--deadline=uts%" PRId64, order->deadline));
        words_add(arena, &ours, "--time-min=1");
    }
    if (order->dependency)
        words_add(arena, &ours, arena_printf(arena, "--dependency=%s", order->dependency));
    if (order->nodes)
        words_add(arena, &ours, arena_printf(arena, "--nodes=%u", order->nodes));
    if (order->target->queue && !text_or_empty(sbatch_value(wishes->all, "partition"))[0])
        words_add(arena, &ours, arena_printf(arena, "--partition=%s", order->target->queue));
    if (cli_has(cli, FLAG_EACH))
        export_variables(cli, order, &ours);
    return ours;
}

/* resv's options come first, where no mistake about the user's can make them the script's
 * arguments. So the user's are left out where they say otherwise. --quiet is, since it would hide
 * the job's id.
 */
static void compose(struct cli *cli, const struct job_order *order, const char *remote,
                    struct command *command)
{
    struct arena *arena = cli->arena;
    struct sbatch_options typed = order->wishes->typed;
    struct words ours = own_options(cli, order, remote);
    struct sbatch_options replaced = sbatch_parse_arguments(arena, ours);
    words_add_copies(arena, &command->settings, order->variables);
    for (size_t component = 0, at = 0; component < typed.component_count; component++) {
        if (component)
            words_add(arena, &command->argv, ":");
        words_add_copies(arena, &command->argv, ours);
        for (; at < typed.count && typed.items[at].component == component; at++)
            if (!sbatch_value(replaced, typed.items[at].name) &&
                !text_equal(typed.items[at].name, "quiet"))
                words_add_copies(arena, &command->argv, typed.items[at].words);
    }
    for (size_t i = typed.word_count; i < cli->passed_on.count; i++)
        words_add(arena, &command->argv, cli->passed_on.items[i]);
}

const struct batch BATCH_SLURM = {"slurm",    "SLURM_CONF", "sbatch", "scancel",
                                  "scontrol", read_wishes,  compose};
