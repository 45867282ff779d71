#include "cli/compat/scontrol_resources.h"

#include <stdlib.h>
#include <strings.h>

#include "base/invariant.h"
#include "cli/compat/compat.h"
#include "plan/burst_buffer.h"

#define UNEQUAL "resv gives each node the same; book a reservation for each size"

static uint32_t read_count(struct cli *cli, const char *word, const char *text, const char *what)
{
    size_t digits = strspn(text, "0123456789");
    uint64_t count = MIN(strtoull(text, NULL, 10), HOSTS_MAX + 1);
    if (!digits || (text[digits] && strcasecmp(text + digits, "k") != 0))
        compat_refuse(cli, word, arena_printf(cli->arena, "give a number of %s", what));
    count *= text[digits] ? 1024 : 1;
    if (!count || count > HOSTS_MAX)
        cli_bad_input(cli, "%.60s: the number of %s must be from 1 to %d", word, what, HOSTS_MAX);
    return (uint32_t)count;
}

uint32_t resources_read_node_count(struct cli *cli, const char *word, const char *text)
{
    uint64_t total = 0;
    for (char *rest = arena_strdup(cli->arena, text); rest;)
        total += read_count(cli, word, strsep(&rest, ","), "nodes");
    if (total > HOSTS_MAX)
        cli_bad_input(cli, "%.60s: the number of nodes must be from 1 to %d", word, HOSTS_MAX);
    return (uint32_t)total;
}

/* One number is for all nodes together. A list has one for each node. */
static void read_cores(struct cli *cli, struct settings *settings, const char *word,
                       const char *value)
{
    if (!strchr(value, ',')) {
        settings->cores = read_count(cli, word, value, "cores");
        return;
    }
    for (char *rest = arena_strdup(cli->arena, value); rest; settings->listed_nodes++) {
        uint32_t cores = read_count(cli, word, strsep(&rest, ","), "cores");
        if (settings->listed_nodes && cores != settings->each.cores)
            compat_refuse(cli, word, UNEQUAL);
        settings->each.cores = cores;
    }
}

static void add_licenses(struct cli *cli, struct settings *settings, const char *list)
{
    settings->licenses = arena_printf(cli->arena, "%s,%s", text_or_empty(settings->licenses),
                                      text_replace(cli->arena, list, "*", ":"));
}

static void read_gpus(struct cli *cli, struct settings *settings, const char *typed,
                      const char *name, uint32_t *place, const char *value)
{
    const char *type = name + strlen("gres/gpu");
    if (*place || strlen(type) > GPU_TYPE_LENGTH_MAX || (type[0] && type[0] != ':'))
        compat_refuse(cli, typed, "resv reserves one type of GPU, and no other gres");
    memcpy(settings->each.gpu_type, type + (type[0] != '\0'), strlen(type) + !type[0]);
    *place = read_count(cli, typed, value, "GPUs");
}

/* Slurm calls them CPUs here, but reserves that many cores. */
static void read_tres(struct cli *cli, struct settings *settings, const char *key, char *item,
                      bool is_per_node)
{
    const char *typed = arena_printf(cli->arena, "%s=%s", key, item);
    char *value = strchr(item, '=') ? strchr(item, '=') : strrchr(item, ':');
    if (!value)
        compat_refuse(cli, typed, "write NAME=COUNT");
    *value++ = '\0';
    if (!is_per_node && strcasecmp(item, "node") == 0) {
        settings->node_count = resources_read_node_count(cli, typed, value);
        return;
    }
    if (!is_per_node && strncasecmp(item, "license/", strlen("license/")) == 0) {
        add_licenses(cli, settings,
                     arena_printf(cli->arena, "%s:%s", item + strlen("license/"), value));
        return;
    }
    if (strcasecmp(item, "cpu") == 0)
        *(is_per_node ? &settings->each.cores : &settings->cores) =
            read_count(cli, typed, value, "cores");
    else if (strncasecmp(item, "gres/gpu", strlen("gres/gpu")) == 0)
        read_gpus(cli, settings, typed, item, is_per_node ? &settings->each.gpus : &settings->gpus,
                  value);
    else
        compat_refuse(cli, typed, "in Slurm, resv reserves nodes, cores, GPUs and licences");
    settings->resources = settings->resources ? settings->resources : typed;
}

bool resources_read(struct cli *cli, struct settings *settings, const char *word, const char *key,
                    const char *value)
{
    bool is_per_node = scontrol_is_word(key, "TRESPerNode", 5);
    if (is_per_node || scontrol_is_word(key, "TRES", 1)) {
        struct words items = text_split(cli->arena, value, ",");
        if (!items.count)
            compat_refuse(cli, word, "write NAME=COUNT");
        for (size_t i = 0; i < items.count; i++)
            read_tres(cli, settings, key, items.items[i], is_per_node);
    } else if (scontrol_is_word(key, "CoreCnt", 5) || scontrol_is_word(key, "CoreCount", 5) ||
               scontrol_is_word(key, "CPUCnt", 5) || scontrol_is_word(key, "CPUCount", 5)) {
        read_cores(cli, settings, word, value);
        settings->resources = settings->resources ? settings->resources : word;
    } else if (scontrol_is_word(key, "Licenses", 1)) {
        add_licenses(cli, settings, value);
    } else if (scontrol_is_word(key, "BurstBuffer", 1)) {
        if ((!burst_buffer_bytes(value) && value[0]) || strchr(value, ' '))
            compat_refuse(cli, word, "give a size such as 100GB, with no plugin or pool");
        settings->names_burst_buffer = true;
        settings->burst_buffer_bytes = burst_buffer_bytes(value);
    } else {
        return false;
    }
    return true;
}

bool resources_divide_evenly(const struct settings *settings, uint32_t nodes)
{
    return nodes && settings->cores % nodes == 0 && settings->gpus % nodes == 0 &&
           (!settings->listed_nodes || settings->listed_nodes == nodes);
}

void resources_set_share(struct cli *cli, const struct settings *settings, uint32_t nodes,
                         Patch *patch)
{
    struct amount each = settings->each;
    if (!settings->resources)
        return;
    if ((each.cores && settings->cores) || (each.gpus && settings->gpus))
        compat_refuse(cli, settings->resources, "give an amount in all or for each node, not both");
    if (!resources_divide_evenly(settings, nodes))
        compat_refuse(cli, settings->resources,
                      arena_printf(cli->arena, "it does not divide among %u node%s, and " UNEQUAL,
                                   nodes, text_plural(nodes)));
    each.cores += settings->cores / nodes;
    each.gpus += settings->gpus / nodes;
    each.cores = each.cores ? each.cores : each.gpus;
    compat_read_value(cli, settings->resources, "share", amount_write(cli->arena, &each), patch);
}
