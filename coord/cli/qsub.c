/* Jobs for PBS. */
#include <stdlib.h>

#include "base/files.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "cli/batch.h"

#define SWITCHES "fGhIVXz"

struct chunks {
    uint64_t count;
    bool scatter, given;
    struct words hosts;
};

static void note_resources(struct arena *arena, const char *list, struct chunks *chunks)
{
    struct words resources = text_split(arena, list, ",");
    for (size_t i = 0; i < resources.count; i++) {
        char *value = resources.items[i];
        const char *name = strsep(&value, "=");
        bool by_nodes = text_equal(name, "nodes");
        chunks->scatter |=
            by_nodes || (text_equal(name, "place") && strstr(text_or_empty(value), "scatter"));
        if (!value || (!by_nodes && !text_equal(name, "select")))
            continue;
        struct words each = text_split(arena, value, "+");
        *chunks = (struct chunks){.scatter = chunks->scatter, .given = true};
        for (size_t k = 0; k < each.count; k++) {
            const char *host = strstr(each.items[k], "host=");
            chunks->count += text_is_digit(each.items[k][0])
                                 ? MIN(strtoull(each.items[k], NULL, 10), HOSTS_MAX)
                                 : 1;
            if (host)
                words_add(arena, &chunks->hosts,
                          arena_strndup(arena, host + strlen("host="),
                                        strcspn(host + strlen("host="), ":")));
        }
    }
}

/* Returns how many words were options. */
static size_t read_options(struct arena *arena, struct words words, struct job_wishes *wishes,
                           struct chunks *chunks)
{
    size_t at = 0;
    for (; at < words.count && words.items[at][0] == '-' && words.items[at][1] &&
           !text_equal(words.items[at], "--");
         at++) {
        char *rest = words.items[at] + 1 + strspn(words.items[at] + 1, SWITCHES), letter = *rest;
        if (text_starts(words.items[at], "--wrap=") ||
            (text_equal(words.items[at], "--wrap") && at + 1 < words.count)) {
            wishes->wrap = strchr(rest, '=') ? strchr(rest, '=') + 1 : words.items[++at];
            continue;
        }
        char *value = !letter || rest[1]     ? rest + (letter != '\0')
                      : at + 1 < words.count ? words.items[++at]
                                             : "";
        if (letter == 'l')
            note_resources(arena, value, chunks);
        wishes->is_addressed |= (letter == 'l' || letter == 'W') && strchr(value, '=');
        wishes->exports = letter == 'v' ? value : wishes->exports;
        wishes->forbidden = letter == 'q' ? "-q" : wishes->forbidden;
    }
    return at;
}

static struct job_wishes read_wishes(struct arena *arena, struct words arguments,
                                     const char *script)
{
    struct job_wishes wishes = {0};
    struct chunks chunks = {0};
    struct error error;
    size_t count = read_options(arena, arguments, &(struct job_wishes){0}, &(struct chunks){0}),
           lines;
    if (count < arguments.count && !text_equal(arguments.items[count], "--"))
        script = files_read_text(arena, arguments.items[count], CONFIG_BYTES_MAX, &error);
    const struct words *directives = batch_directives(arena, script, "#PBS", &lines);
    for (size_t i = 0; i < lines; i++)
        read_options(arena, directives[i], &wishes, &chunks);
    /* The command line wins, also over a queue that the script names. */
    wishes = (struct job_wishes){.exports = wishes.exports, .has_directives = lines > 0};
    wishes.option_count = read_options(arena, arguments, &wishes, &chunks);
    wishes.has_script = count < arguments.count || wishes.wrap;
    /* Unless they are scattered, PBS may put several chunks on one host. */
    wishes.nodes = chunks.scatter ? (uint32_t)MIN(chunks.count, HOSTS_MAX) : chunks.given;
    wishes.hosts =
        chunks.hosts.count ? text_join(arena, chunks.hosts.items, chunks.hosts.count, ",") : NULL;
    return wishes;
}

static void compose(struct cli *cli, const struct job_order *order, const char *remote,
                    struct command *command)
{
    struct arena *arena = cli->arena;
    struct words ours =
        text_split(arena,
                   arena_printf(arena, "-q %s%s%s%s", order->target->native, remote ? "@" : "",
                                text_or_empty(remote), order->held ? " -h" : ""),
                   " ");
    struct text exports = {.arena = arena};
    text_add(&exports, text_or_empty(order->wishes->exports));
    for (size_t i = 0; i < order->variables.count; i++) {
        /* With commas in them, values come through only in quotes. */
        const char *value = strchr(order->variables.items[i], '=') + 1;
        text_separate(&exports, ",");
        text_addf(&exports, "%.*s'%s'", (int)(value - order->variables.items[i]),
                  order->variables.items[i], value);
    }
    words_add(arena, &ours, "-v");
    words_add(arena, &ours, text_string(&exports));
    if (order->nodes)
        words_add_copies(
            arena, &ours,
            text_split(arena, arena_printf(arena, "-l select=%u -l place=scatter", order->nodes),
                       " "));
    batch_add_arguments(cli, order->wishes, ours, command);
    if (!order->wishes->wrap)
        return;
    /* qsub has no --wrap, but takes a script on its standard input. */
    size_t kept = 0;
    for (size_t i = 0; i < command->argv.count; i++) {
        if (text_starts(command->argv.items[i], "--wrap"))
            i += !strchr(command->argv.items[i], '=');
        else
            command->argv.items[kept++] = command->argv.items[i];
    }
    command->argv.count = kept;
    command->input = arena_printf(arena, "%s\n", order->wishes->wrap);
}

const struct batch BATCH_PBS = {"pbs", "PBS_CONF_FILE", "qsub", "qdel", "qrls",
                                NULL,  read_wishes,     compose};
