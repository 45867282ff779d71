/* cloud, slurm-conf and power. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "render/pools.h"

/* Slurm waits this much longer for a boot than resv, which replaces the instance first. */
#define RESUME_MARGIN_SECONDS 60

static void print_pool(struct cli *cli, const PoolReport *pool)
{
    struct arena *arena = cli->arena;
    struct boot_times boots = pool_boot_times(arena, pool);
    struct words warnings = pool_warnings(arena, pool);
    struct table table = {.cli = cli};
    cli_print(cli, "%s, pool %s: %s, lead %s", pool->partition, pool->name, pool->nodes,
              duration_format(arena, pool->lead));
    if (pool->price)
        cli_print(cli, ", %s an hour", money_format(arena, pool->price));
    if (pool->n_boot_ms)
        cli_print(cli, ", boots in %.1f s (at most %.1f s, of the last %zu)",
                  (double)boots.median_ms / 1000, (double)boots.longest_ms / 1000, pool->n_boot_ms);
    cli_print(cli, "%s\n", pool->observes ? "; only observed" : "");
    for (size_t i = 0; i < warnings.count; i++)
        cli_print(cli, "  Warning: %s\n", warnings.items[i]);
    table_row(&table, "NODE\tWANTED\tCLOUD\tSCHEDULER\tINSTANCE\tTYPE\tADDRESS\tNOTE");
    PB_EACH (CloudNodeReport, node, pool, busy)
        table_row(&table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s", node->node,
                  node->wanted[0] ? node->wanted : "no", node->cloud, node->scheduler,
                  node->instance, node->instance[0] ? node->choice : "", node->address, node->note);
    if (pool->n_busy)
        table_print(&table, "  ", true);
    else
        cli_print(cli, "  None is wanted, and none has an instance.\n");
}

void verb_cloud(struct cli *cli)
{
    const Reply *reply = ask(cli, client_request(cli->arena, REQUEST__BODY_CLOUD, ""));
    struct words only = input_partitions(cli);
    json_object *json = cli->json ? json_object_new_array() : NULL;
    size_t shown = 0;
    ask_warn_of_silent(cli, reply->silent, reply->n_silent);
    PB_EACH (PoolReport, pool, reply, pools) {
        if (!input_allows(only, pool->partition))
            continue;
        if (json) {
            json_object_array_add(json, render_pool(cli->arena, pool));
        } else {
            cli_print(cli, "%s", shown++ ? "\n" : "");
            print_pool(cli, pool);
        }
    }
    if (json)
        cli_print_json(cli, json);
    else if (!shown)
        cli_print(cli, "No pools.\n");
}

void verb_power(struct cli *cli)
{
    const char *way = cli->arguments.items[0];
    if (!text_equal(way, "up") && !text_equal(way, "down"))
        cli_fail(cli, EXIT_BAD_INPUT, "usage", "usage: resv power %s", cli->verb->usage);
    if (!text_is_utf8(cli->arguments.items[1]))
        cli_bad_input(cli, "the host list is not UTF-8");
    Request *request = client_request(cli->arena, REQUEST__BODY_POWER, "");
    request->power = PB_NEW(cli->arena, power_wish);
    request->power->nodes = cli->arguments.items[1];
    request->power->up = text_equal(way, "up");
    ask(cli, request);
    if (cli->json)
        cli_print(cli, "{}\n");
}

static char *shell_quote(struct arena *arena, const char *text)
{
    return arena_printf(arena, "'%s'", text_replace(arena, text, "'", "'\\''"));
}

/* Slurm runs a program with the host list as its only argument. */
static char *write_program(struct cli *cli, const char *name, const char *way)
{
    struct arena *arena = cli->arena;
    struct error error;
    char *self = realpath("/proc/self/exe", NULL),
         *folder = realpath(files_beside(arena, cli_config(cli)->file, "."), NULL);
    char *path = arena_printf(arena, "%s/%s", text_or_empty(folder), name);
    const char *text = arena_printf(
        arena,
        "#!/bin/sh\n# Written by 'resv slurm-conf'.\nexec %s --config %s power %s -- \"$1\"\n",
        shell_quote(arena, self ? self : "resv"), shell_quote(arena, cli_config(cli)->file), way);
    free(self);
    free(folder);
    const char *old = files_read_text(arena, path, strlen(text), &error);
    if (!(old && text_equal(old, text)) && !files_write(path, text, 0755, &error))
        cli_fail(cli, EXIT_REFUSED, "cannot_write", "%s; run this as a user who may write there",
                 error.text);
    return strpbrk(path, " \t#") ? arena_printf(arena, "\"%s\"", path) : path;
}

static void add_nodes(struct text *text, const Pool *pool)
{
    const NodeGroup *size = pool->size;
    text_addf(
        text, "NodeName=%s State=CLOUD CPUs=%u",
        hostlist_fold(text->arena, hostlist_names(text->arena, pool->nodes), HOSTLIST_PORTABLE),
        size->cpus);
    if (size->memory_mb)
        text_addf(text, " RealMemory=%" PRIu64, size->memory_mb);
    if (size->gpus)
        text_addf(text, " Gres=gpu:%u", size->gpus);
    /* Slurm takes the lowest weight first, and own nodes have 1. */
    text_addf(text, " Weight=%" PRIu64 " Features=%s%s%s\n",
              1000 + size->price / (MONEY_UNIT / 100), pool->name, pool->slurm[0] ? " " : "",
              pool->slurm);
}

static void add_queue(struct text *text, const Policy *policy, const char *queue)
{
    struct words hosts = {0};
    int64_t idle = 0, boot = 0;
    PB_EACH (Pool, pool, policy, pools) {
        if (!words_have(pool->size->queues, pool->size->n_queues, queue))
            continue;
        words_add_copies(text->arena, &hosts, hostlist_names(text->arena, pool->nodes));
        idle = MAX(idle, pool->idle);
        boot = MAX(boot, (int64_t)pool->boot_timeout_ms / 1000);
    }
    text_addf(text,
              "PartitionName=%s Nodes=%s MaxTime=INFINITE State=UP SuspendTime=%" PRId64
              " ResumeTimeout=%" PRId64 "\n",
              queue, hostlist_fold(text->arena, hosts, HOSTLIST_PORTABLE), idle,
              MIN(boot + RESUME_MARGIN_SECONDS, UINT16_MAX - 2));
}

void verb_slurm_conf(struct cli *cli)
{
    const struct config *config = cli_config(cli);
    struct text text = {.arena = cli->arena};
    struct words queues = {0};
    bool has_gpus = false;
    if (!config->core.policy->n_pools)
        cli_fail(cli, EXIT_REFUSED, "not_found", "%s has no \"pools\", so Slurm needs no lines",
                 config->file);
    text_addf(&text,
              "# The pools of %s, from 'resv slurm-conf'. Restart slurmctld after a change.\n",
              config->core.partition);
    text_addf(&text, "ResumeProgram=%s\n", write_program(cli, "resv-resume", "up"));
    text_addf(&text, "SuspendProgram=%s\n", write_program(cli, "resv-suspend", "down"));
    text_add(&text, "ResumeRate=0\nSuspendRate=0\nTreeWidth=65533\n"
                    "# Slurm before 23.02 hides powered-down nodes without this. If you set "
                    "PrivateData, add 'cloud' there.\nPrivateData=cloud\n");
    PB_EACH (Pool, pool, config->core.policy, pools) {
        has_gpus |= pool->size->gpus > 0;
        words_add_copies(cli->arena, &queues, PB_WORDS(pool->size, queues));
    }
    text_add(&text, has_gpus ? "GresTypes=gpu\n" : "");
    PB_EACH (Pool, pool, config->core.policy, pools)
        add_nodes(&text, pool);
    words_sort(&queues);
    for (size_t i = 0; i < queues.count; i++)
        add_queue(&text, config->core.policy, queues.items[i]);
    text_add(
        &text,
        "# A job runs within one queue. This one is for reservations that have both own and cloud "
        "nodes.\nPartitionName=resv Nodes=ALL MaxTime=INFINITE State=UP ReqResv=YES Hidden=YES\n");
    json_object *json = cli->json ? json_object_new_object() : NULL;
    if (json) {
        json_put_text(json, "text", text.bytes);
        cli_print_json(cli, json);
    } else {
        cli_print(cli, "%s", text.bytes);
    }
}
