#include "cli/compat/rsub_resources.h"

#include <inttypes.h>
#include <strings.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "cli/compat/compat.h"

/* The values for resv's fields that a chunk gives. */
struct demands {
    struct words cpus, gpus, memory, require;
};

/* PBS counts memory in bytes unless it is told a unit, and an unset flag as false. */
static void add_demand(struct arena *arena, struct demands *demands, char *value)
{
    const char *name = strsep(&value, "=");
    uint64_t number = 0;
    if (text_equal(name, "ncpus") || text_equal(name, "ppn")) {
        if (!text_equal(value, "0"))
            words_add(arena, &demands->cpus, value);
    } else if (text_equal(name, "ngpus")) {
        words_add(arena, &demands->gpus, value);
    } else if (text_equal(name, "mem")) {
        if (text_to_number(text_replace(arena, value, "b", ""), INT64_MAX, &number))
            value = arena_printf(arena, "%" PRIu64 "kb", (number + 1023) / 1024);
        words_add(arena, &demands->memory, value);
    } else if (strcasecmp(value, "true") == 0 || strcasecmp(value, "false") == 0) {
        words_add(arena, &demands->require,
                  arena_printf(arena, "%s%s=True", name, strlen(value) == 4 ? "" : "!"));
    } else {
        words_add(arena, &demands->require, arena_printf(arena, "%s=%s", name, value));
    }
}

static void set_demands(struct cli *cli, struct words resources, Patch *patch)
{
    struct demands demands = {0};
    for (size_t i = 0; i < resources.count; i++)
        add_demand(cli->arena, &demands, resources.items[i]);
    compat_read_field(cli, "-l ncpus", "cpus", demands.cpus, patch);
    compat_read_field(cli, "-l ngpus", "gpus", demands.gpus, patch);
    compat_read_field(cli, "-l mem", "memory", demands.memory, patch);
    compat_read_field(cli, "-l select", "require", demands.require, patch);
}

/* What a chunk asks of its node, sorted. The old form, nodes=, has a host or a count first, and
 * flags with no value. */
static struct words read_chunk(struct cli *cli, struct words parts, bool is_old_form,
                               struct words *hosts)
{
    struct words demands = {0};
    for (size_t i = 0; i < parts.count; i++) {
        const char *part = parts.items[i];
        if (!strchr(part, '=') && !is_old_form)
            cli_bad_input(cli, "bad -l select: '%.60s' is not RESOURCE=VALUE", part);
        if (!strchr(part, '='))
            part = arena_printf(cli->arena, "%s=True", part);
        if (text_starts(part, "vnode=") || text_starts(part, "vmem="))
            compat_refuse(
                cli, arena_printf(cli->arena, "-l select with %.*s", (int)strcspn(part, "="), part),
                "resv books whole hosts, by ncpus, mem, ngpus, host and labels");
        /* Ranks and threads matter to a job, and not to which nodes are reserved. */
        if (text_starts(part, "host="))
            words_add(cli->arena, hosts, part + strlen("host="));
        else if (!text_starts(part, "mpiprocs=") && !text_starts(part, "ompthreads="))
            words_add(cli->arena, &demands, part);
    }
    words_sort(&demands);
    return demands;
}

static void set_nodes(struct cli *cli, struct words hosts, uint64_t chunks, Patch *patch)
{
    words_sort(&hosts);
    if (hosts.count && hosts.count != chunks)
        compat_refuse(cli, "-l select with a host for only some chunks, or several chunks on one",
                      "name one host for every chunk, or for none");
    if (!chunks || chunks > HOSTS_MAX)
        cli_bad_input(cli, "-l select: the number of chunks must be from 1 to %d", HOSTS_MAX);
    if (hosts.count)
        compat_read_field(cli, "-l select", "hosts", hosts, patch);
    else
        patch->need->min_nodes = patch->need->max_nodes = (uint32_t)chunks;
}

/* Returns the number of nodes: one for each chunk. */
static uint64_t read_select(struct cli *cli, const char *select, bool is_old_form, Patch *patch)
{
    struct words chunks = text_split(cli->arena, select, "+"), hosts = {0};
    const char *first = NULL;
    uint64_t total = 0;
    for (size_t i = 0; i < chunks.count; i++) {
        struct words parts = text_split(cli->arena, chunks.items[i], ":");
        uint64_t count = 1;
        size_t counted = parts.count && text_to_number(parts.items[0], HOSTS_MAX, &count);
        if (is_old_form && parts.count && !counted && !strchr(parts.items[0], '='))
            parts.items[0] = arena_printf(cli->arena, "host=%s", parts.items[0]);
        struct words demands = read_chunk(
            cli, (struct words){parts.items + counted, parts.count - counted}, is_old_form, &hosts);
        const char *demands_text = text_join(cli->arena, demands.items, demands.count, ":");
        if (first && !text_equal(first, demands_text))
            compat_refuse(
                cli, "-l select with chunks that differ",
                "all nodes of a reservation meet the same demands; book one for each kind");
        if (!first)
            set_demands(cli, demands, patch);
        first = demands_text;
        total += counted ? count : 1;
    }
    set_nodes(cli, hosts, total, patch);
    return total;
}

static void check_place(struct cli *cli, const char *place, uint64_t nodes)
{
    static char *const honoured[] = {"free", "scatter", "vscatter", "excl", "exclhost"};
    struct words words = text_split(cli->arena, place, ":");
    for (size_t i = 0; i < words.count; i++)
        if (!words_have(honoured, COUNT_OF(honoured), words.items[i]) &&
            !(text_equal(words.items[i], "pack") && nodes <= 1))
            compat_refuse(cli, arena_printf(cli->arena, "-l place=%s", words.items[i]),
                          "each chunk gets a whole host of its own");
}

int64_t rsub_read_resources(struct cli *cli, const char *list, Patch *patch)
{
    struct words resources = text_split(cli->arena, text_or_empty(list), ",");
    struct text loose = {.arena = cli->arena};
    const char *select = NULL, *place = "";
    int64_t walltime = 0;
    for (size_t i = 0; i < resources.count; i++) {
        const char *item = resources.items[i],
                   *value = text_or_empty(strchr(item, '=') ? strchr(item, '=') + 1 : NULL);
        if (text_starts(item, "select=") || text_starts(item, "nodes="))
            select = item;
        else if (text_starts(item, "place="))
            place = value;
        else if (text_starts(item, "walltime="))
            walltime = compat_read_pbs_length(cli, "-l walltime", value);
        else if (text_starts(item, "ncpus=") || text_starts(item, "mem=") ||
                 text_starts(item, "ngpus=") || text_starts(item, "host=") ||
                 text_starts(item, "arch="))
            text_addf(&loose, ":%s", item);
        else
            compat_refuse(cli, arena_printf(cli->arena, "-l %s", item), "resv books only nodes");
    }
    if (select && loose.length)
        cli_bad_input(cli, "-l %s goes inside the select", loose.bytes + 1);
    check_place(cli, place,
                select         ? read_select(cli, strchr(select, '=') + 1, select[0] == 'n', patch)
                : loose.length ? read_select(cli, loose.bytes, false, patch)
                               : 1);
    return walltime;
}
