#include "cli/compat/rsub_resources.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "cli/ask.h"
#include "cli/compat/compat.h"
#include "client/create.h"
#include "plan/amount.h"
#include "plan/record.h"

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
                "resv books hosts by ncpus, mem, ngpus, host and labels");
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

static void add_kind(struct arena *arena, struct rsub_resources *result, struct chunk_kind kind)
{
    const char *text = text_join(arena, kind.demands.items, kind.demands.count, ":");
    for (size_t i = 0; i < result->kind_count; i++) {
        struct words other = result->kinds[i].demands;
        if (text_equal(text, text_join(arena, other.items, other.count, ":"))) {
            result->kinds[i].count += kind.count;
            return;
        }
    }
    ARENA_PUSH(arena, result->kinds, result->kind_count, kind);
}

/* Returns the number of nodes: one for each chunk. */
static uint64_t read_select(struct cli *cli, const char *select, bool is_old_form, Patch *patch,
                            struct rsub_resources *result)
{
    struct words chunks = text_split(cli->arena, select, "+"), hosts = {0};
    uint64_t total = 0;
    for (size_t i = 0; i < chunks.count; i++) {
        struct words parts = text_split(cli->arena, chunks.items[i], ":");
        uint64_t count = 1;
        size_t counted = parts.count && text_to_number(parts.items[0], HOSTS_MAX, &count);
        if (is_old_form && parts.count && !counted && !strchr(parts.items[0], '='))
            parts.items[0] = arena_printf(cli->arena, "host=%s", parts.items[0]);
        struct words demands = read_chunk(
            cli, (struct words){parts.items + counted, parts.count - counted}, is_old_form, &hosts);
        count = counted ? count : 1;
        if (count)
            add_kind(cli->arena, result, (struct chunk_kind){demands, (uint32_t)count});
        total += count;
    }
    set_nodes(cli, hosts, total, patch);
    return total;
}

/* Returns whether the hosts are shared. */
static bool read_place(struct cli *cli, const char *place, uint64_t nodes)
{
    static char *const honoured[] = {"free", "scatter", "vscatter", "excl", "exclhost", "shared"};
    struct words words = text_split(cli->arena, place, ":");
    for (size_t i = 0; i < words.count; i++)
        if (!words_have(honoured, COUNT_OF(honoured), words.items[i]) &&
            !(text_equal(words.items[i], "pack") && nodes <= 1))
            compat_refuse(cli, arena_printf(cli->arena, "-l place=%s", words.items[i]),
                          "each chunk gets a host of its own");
    if (strstr(place, "shared") && strstr(place, "excl"))
        cli_bad_input(cli, "-l place=%.60s: give shared or excl, not both", place);
    return strstr(place, "shared");
}

static Patch *demands_of(struct cli *cli, struct chunk_kind kind, const Patch *base)
{
    Patch *patch = pb_copy(cli->arena, base);
    struct words demands = {0};
    words_add_copies(cli->arena, &demands, kind.demands);
    set_demands(cli, demands, patch);
    return patch;
}

static void set_share(struct cli *cli, struct rsub_resources resources, Patch *patch)
{
    struct amount most = {.cpus = 1};
    for (size_t i = 0; i < resources.kind_count; i++) {
        const NeedChange *need =
            demands_of(cli, resources.kinds[i], PB_NEW(cli->arena, patch))->need;
        most.cpus = MAX(most.cpus, (uint32_t)need->cpus->value);
        most.gpus = MAX(most.gpus, (uint32_t)need->gpus->value);
        most.memory_mb = MAX(most.memory_mb, need->memory_mb->value);
    }
    patch_set_text(patch->need->amount, amount_write(cli->arena, &most));
    if (resources.kind_count > 1)
        cli_warn(cli,
                 "the chunks differ, and each of their hosts gets the most that any asks for: %s",
                 amount_describe(cli->arena, patch->need->amount->value));
}

/* A server's own resource has a whole number for its value. Those that PBS defines limit jobs. */
static bool is_license(struct arena *arena, const char *item, const char *value)
{
    static char *const limits[] = {
        "cput",   "pcput",    "pmem",       "pvmem",        "vmem",         "file",         "nice",
        "nodect", "mpiprocs", "ompthreads", "min_walltime", "max_walltime", "soft_walltime"};
    return text_to_number(value, UINT64_MAX, &(uint64_t){0}) &&
           !words_have(limits, COUNT_OF(limits), arena_strndup(arena, item, strcspn(item, "=")));
}

static void settle_chunks(struct cli *cli, struct rsub_resources *result, bool is_shared,
                          Patch *patch)
{
    if (is_shared)
        set_share(cli, *result, patch);
    if (result->kind_count == 1)
        patch->need = demands_of(cli, result->kinds[0], patch)->need;
    /* The share has these, and a later, smaller one must not be held to them. */
    if (is_shared && result->kind_count == 1)
        patch->need->cpus->value = patch->need->gpus->value = patch->need->memory_mb->value = 0;
    if (result->kind_count == 1 || patch->need->n_shares)
        result->kind_count = 0;
}

struct rsub_resources rsub_read_resources(struct cli *cli, const char *list, Patch *patch)
{
    struct words resources = text_split(cli->arena, text_or_empty(list), ","), licenses = {0};
    struct text loose = {.arena = cli->arena};
    const char *select = NULL, *place = "";
    struct rsub_resources result = {0};
    for (size_t i = 0; i < resources.count; i++) {
        const char *item = resources.items[i],
                   *value = text_or_empty(strchr(item, '=') ? strchr(item, '=') + 1 : NULL);
        if (text_starts(item, "select=") || text_starts(item, "nodes="))
            select = item;
        else if (text_starts(item, "place="))
            place = value;
        else if (text_starts(item, "walltime="))
            result.walltime = compat_read_pbs_length(cli, "-l walltime", value);
        else if (text_starts(item, "ncpus=") || text_starts(item, "mem=") ||
                 text_starts(item, "ngpus=") || text_starts(item, "host=") ||
                 text_starts(item, "arch="))
            text_addf(&loose, ":%s", item);
        else if (is_license(cli->arena, item, value))
            words_add(cli->arena, &licenses, item);
        else
            compat_refuse(cli, arena_printf(cli->arena, "-l %s", item),
                          "resv books hosts, parts of them, and a server's counted resources");
    }
    if (select && loose.length)
        cli_bad_input(cli, "-l %s goes inside the select", loose.bytes + 1);
    uint64_t nodes =
        select         ? read_select(cli, strchr(select, '=') + 1, select[0] == 'n', patch, &result)
        : loose.length ? read_select(cli, loose.bytes, false, patch, &result)
                       : 1;
    settle_chunks(cli, &result, read_place(cli, place, nodes), patch);
    compat_read_field(cli, "-l", "licenses", licenses, patch);
    return result;
}

/* The free hosts that suit one kind of chunk, the best first as far as that is known. */
struct candidates {
    struct words hosts; /* PARTITION:HOST */
    uint32_t wanted;
};

static struct words find_hosts(struct cli *cli, struct order order, uint32_t least, uint32_t most)
{
    struct words hosts = {0};
    order.patch->need->min_nodes = least;
    order.patch->need->max_nodes = most;
    const Slot *slot =
        ask_record_in(cli, client_book(cli_client(cli), cli->arena, &order, cli->now, true))
            ->slots[0];
    PB_EACH (Shard, shard, slot, shards) {
        struct words names = hostlist_names(cli->arena, shard->nodes);
        for (size_t i = 0; i < names.count; i++)
            words_add(cli->arena, &hosts,
                      arena_printf(cli->arena, "%s:%s", shard->partition, names.items[i]));
    }
    return hosts;
}

static int fewest_spare_first(const void *left, const void *right)
{
    const struct candidates *a = left, *b = right;
    return (a->hosts.count > b->hosts.count) - (a->hosts.count < b->hosts.count);
}

void rsub_choose_hosts(struct cli *cli, struct rsub_resources resources, Patch *patch)
{
    struct candidates *all = ARENA_ARRAY(cli->arena, struct candidates, resources.kind_count + 1);
    struct words chosen = {0};
    for (size_t i = 0; i < resources.kind_count; i++) {
        struct order order = {demands_of(cli, resources.kinds[i], patch),
                              .is_search = !patch->spec->rule->is_set};
        uint32_t wanted = resources.kinds[i].count;
        order.patch->need->licenses->is_set = false;
        all[i] = (struct candidates){find_hosts(cli, order, wanted, wanted), wanted};
        words_add_copies(cli->arena, &all[i].hosts,
                         find_hosts(cli, order, wanted, patch->need->max_nodes));
    }
    qsort(all, resources.kind_count, sizeof *all, fewest_spare_first);
    for (size_t i = 0; i < resources.kind_count; i++) {
        for (size_t k = 0; k < all[i].hosts.count && all[i].wanted; k++) {
            if (words_have(chosen.items, chosen.count, all[i].hosts.items[k]))
                continue;
            words_add(cli->arena, &chosen, all[i].hosts.items[k]);
            all[i].wanted--;
        }
        if (all[i].wanted)
            cli_fail(cli, EXIT_REFUSED, "does_not_fit",
                     "too few hosts are free for all the chunks together; see 'resv free'");
    }
    compat_read_field(cli, "-l select", "hosts", chosen, patch);
}
