/* Jobs for Slurm. */

#include <stdlib.h>
#include <strings.h>

#include "base/files.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "cli/batch.h"

/* sbatch's options that take no value in a word of its own. */
static const char SHORT_SWITCHES[] = "hHkOQsvVW";
static char *const LONG_SWITCHES[] = {
    "contiguous", "exclusive", "get-user-env",  "help",       "hold",          "ignore-pbs",
    "nice",       "no-kill",   "no-requeue",    "overcommit", "oversubscribe", "parsable",
    "propagate",  "quiet",     "reboot",        "requeue",    "spread-job",    "stepmgr",
    "test-only",  "usage",     "use-min-nodes", "verbose",    "version",       "wait"};

static void note(struct job_wishes *wishes, const char *name, char *value)
{
    if (text_equal(name, "N") || text_equal(name, "nodes")) {
        char *unit;
        unsigned long count = strtoul(value, &unit, 10);
        wishes->nodes = (uint32_t)MIN(
            MIN(count, HOSTS_MAX) * (*unit == 'k' || *unit == 'K' ? 1024 : 1), HOSTS_MAX);
    } else if ((text_equal(name, "w") || text_equal(name, "nodelist")) && !strchr(value, '/')) {
        wishes->hosts = value;
    } else if (text_equal(name, "export")) {
        wishes->exports = value;
    } else if (text_equal(name, "p") || text_equal(name, "partition")) {
        wishes->names_queue = true;
    } else if (text_equal(name, "wrap")) {
        wishes->has_script = true;
    } else if (text_equal(name, "M") || text_equal(name, "clusters") ||
               text_equal(name, "reservation")) {
        wishes->forbidden = !name[1] ? "-M" : name[0] == 'c' ? "--clusters" : "--reservation";
    }
}

/* Returns how many words were options. */
static size_t read_options(struct arena *arena, struct words words, struct job_wishes *wishes)
{
    size_t at = 0;
    for (; at < words.count && words.items[at][0] == '-' && !text_equal(words.items[at], "--");
         at++) {
        bool is_long = words.items[at][1] == '-';
        char *rest =
            words.items[at] + 1 + (is_long ? 1 : strspn(words.items[at] + 1, SHORT_SWITCHES));
        size_t length = is_long ? strcspn(rest, "=") : *rest != '\0';
        const char *name = arena_strndup(arena, rest, length);
        /* qsub takes these too, and means the same. */
        wishes->is_addressed |=
            length && !(is_long ? text_equal(name, "wrap") : strchr("oeA", *rest) != NULL);
        if (rest[length])
            note(wishes, name, rest + length + is_long);
        else if (length && !words_have(LONG_SWITCHES, COUNT_OF(LONG_SWITCHES), name) &&
                 at + 1 < words.count)
            note(wishes, name, words.items[++at]);
    }
    return at;
}

static struct job_wishes read_wishes(struct arena *arena, struct words arguments,
                                     const char *script)
{
    struct job_wishes wishes = {0};
    struct error error;
    size_t count = read_options(arena, arguments, &(struct job_wishes){0}), lines;
    if (count < arguments.count)
        script = files_read_text(arena, arguments.items[count], CONFIG_BYTES_MAX, &error);
    const struct words *directives = batch_directives(arena, script, "#SBATCH", &lines);
    for (size_t i = 0; i < lines; i++)
        read_options(arena, directives[i], &wishes);
    /* The command line wins, also over a reservation that the script names. */
    if (wishes.forbidden && text_equal(wishes.forbidden, "--reservation"))
        wishes.forbidden = NULL;
    wishes.has_directives = lines > 0;
    wishes.is_addressed = false;
    wishes.option_count = read_options(arena, arguments, &wishes);
    wishes.has_script |= count < arguments.count;
    return wishes;
}

static void compose(struct cli *cli, const struct job_order *order, const char *remote,
                    struct command *command)
{
    struct arena *arena = cli->arena;
    const struct job_wishes *wishes = order->wishes;
    struct words ours = {0};
    struct text exports = {.arena = arena};
    text_add(&exports,
             wishes->exports && strcasecmp(wishes->exports, "NONE") != 0 ? wishes->exports : "");
    for (size_t i = 0; i < order->variables.count; i++) {
        words_add(arena, &command->settings, order->variables.items[i]);
        text_separate(&exports, ",");
        text_append(&exports, order->variables.items[i], strcspn(order->variables.items[i], "="));
    }
    if (remote)
        words_add(arena, &ours, arena_printf(arena, "--clusters=%s", remote));
    if (order->held)
        words_add(arena, &ours, "--hold");
    if (order->held && wishes->exports)
        words_add(arena, &ours, arena_printf(arena, "--export=%s", exports.bytes));
    if (order->nodes)
        words_add(arena, &ours, arena_printf(arena, "--nodes=%u", order->nodes));
    words_add(arena, &ours, "--parsable");
    words_add(arena, &ours, arena_printf(arena, "--reservation=%s", order->target->native));
    if (order->target->survey->queue[0] && !wishes->names_queue)
        words_add(arena, &ours,
                  arena_printf(arena, "--partition=%s", order->target->survey->queue));
    batch_add_arguments(cli, wishes, ours, command);
}

const struct batch BATCH_SLURM = {"slurm",    "SLURM_CONF", "sbatch",    "scancel",
                                  "scontrol", "release",    read_wishes, compose};
