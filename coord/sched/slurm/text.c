#include "sched/slurm/text.h"

#include <stdlib.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "plan/counts.h"
#include "sched/driver.h"
#include "sched/node_groups.h"

static char *next_line(char **text)
{
    *text += strspn(*text, "\n");
    return *text && **text ? strsep(text, "\n") : NULL;
}

#define EACH_LINE(line, text) for (char *line; (text) && (line = next_line(&(text)));)

char *slurm_field(struct arena *arena, const char *line, const char *key)
{
    const char *at = text_starts(line, key + 1) ? line - 1 + strlen(key) : strstr(line, key);
    if (at && !text_starts(line, key + 1))
        at += strlen(key);
    char *value = at ? text_escape(arena, arena_strndup(arena, at, strcspn(at, " ")), "") : "";
    return text_equal(value, "(null)") ? "" : value;
}

uint64_t slurm_number(const char *text, uint64_t most)
{
    uint64_t value = 0;
    return text_to_number(text, most, &value) ? value : 0;
}

/* gpu:a100:4(S:0,1),gpu:2,mps:100 */
static void read_gpus(struct arena *arena, char *gres, NodeGroup *group)
{
    for (char *at = gres; (at = strchr(at, '('));)
        memset(at, ' ', strcspn(at, ")") + (strchr(at, ')') != NULL));
    struct words items = text_split(arena, gres, ", ");
    struct counts types = {0};
    for (size_t i = 0; i < items.count; i++) {
        struct words parts = text_split(arena, items.items[i], ":");
        if (!parts.count || !text_equal(parts.items[0], "gpu"))
            continue;
        const char *last = parts.items[parts.count - 1];
        bool has_count = !last[strspn(last, "0123456789")];
        uint32_t count = has_count ? (uint32_t)slurm_number(last, UINT16_MAX) : 1;
        group->gpus = MIN(group->gpus + count, HOSTS_MAX);
        if (parts.count > 1U + has_count)
            counts_add(arena, &types, parts.items[1], count);
    }
    group->gpu_types = counts_write(arena, types);
}

/* CPUs may be set to the number of cores, whatever ThreadsPerCore says. */
static void read_cores(struct arena *arena, const char *line, NodeGroup *group)
{
    uint64_t sockets = slurm_number(slurm_field(arena, line, " Sockets="), UINT16_MAX),
             cores =
                 sockets * slurm_number(slurm_field(arena, line, " CoresPerSocket="), UINT16_MAX),
             effective = slurm_number(slurm_field(arena, line, " CPUEfctv="), group->cpus);
    group->threads = (uint32_t)MAX(cores ? group->cpus / cores : 1, 1);
    group->sockets = group->gpus ? (uint32_t)sockets : 0;
    group->system_cpus = effective ? group->cpus - (uint32_t)effective : 0;
}

/* A node that only fails to respond stays usable until Slurm sets it down. */
static char *why_unusable(struct arena *arena, const char *state)
{
    static char *const reasons[][2] = {{"DOWN", "down"},        {"DRAIN", "drained"},
                                       {"DRAINED", "drained"},  {"DRAINING", "drained"},
                                       {"FAIL", "failing"},     {"FAILING", "failing"},
                                       {"INVALID_REG", "down"}, {"FUTURE", "not installed"}};
    struct words flags = text_split(arena, state, "+*~#%$@!^");
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (words_have(flags.items, flags.count, reasons[i][0]))
            return reasons[i][1];
    return "";
}

static NodeGroup__Power power_of(struct words flags)
{
    static const struct {
        const char *flag;
        NodeGroup__Power power;
    } powers[] = {{"POWERING_DOWN", NODE_GROUP__POWER__LEAVING},
                  {"POWER_UP", NODE_GROUP__POWER__WAKING},
                  {"POWERING_UP", NODE_GROUP__POWER__ASKED},
                  {"POWERED_DOWN", NODE_GROUP__POWER__OFF},
                  {"CLOUD", NODE_GROUP__POWER__ON}};
    for (size_t i = 0; i < COUNT_OF(powers); i++)
        if (words_have(flags.items, flags.count, powers[i].flag))
            return powers[i].power;
    return NODE_GROUP__POWER__UNMANAGED;
}

/* Only the reason tells who has taken a node out of service. */
static void read_condition(struct arena *arena, const char *state, const char *reason,
                           NodeGroup *group)
{
    static const char *const slurms_own[] = {"Not responding", "ResumeTimeout reached",
                                             "Node unexpectedly rebooted"};
    struct words flags = text_split(arena, state, "+*~#%$@!^");
    NodeGroup__Drain drain = driver_drain_of(reason);
    bool found_down = drain != NODE_GROUP__DRAIN__OTHER;
    for (size_t i = 0; i < COUNT_OF(slurms_own); i++)
        found_down |= text_starts(reason, slurms_own[i]);
    found_down &= words_have(flags.items, flags.count, "DOWN");
    group->unusable = why_unusable(arena, state);
    group->power = power_of(flags);
    group->silent = found_down || (words_have(flags.items, flags.count, "NOT_RESPONDING") &&
                                   (!group->power || group->power == NODE_GROUP__POWER__ON));
    if (group->unusable[0] && (!found_down || words_have(flags.items, flags.count, "DRAIN")))
        group->drain = drain;
    group->update =
        group->drain ? driver_update_drain_of(reason) : NODE_GROUP__UPDATE_DRAIN__NO_UPDATE;
    group->in_transition = strstr(state, "REBOOT") ||
                           (group->update && words_have(flags.items, flags.count, "COMPLETING"));
}

/* Whenever slurmctld starts, idle nodes are UNKNOWN until they register, which takes seconds. So
 * that alone says nothing. Later versions remember whether a node has ever been up. */
static bool has_never_responded(struct arena *arena, const char *line)
{
    const char *state = slurm_field(arena, line, " State=");
    return text_starts(state, "UNKNOWN") &&
           (strstr(state, "NOT_RESPONDING") || strchr(state, '*') ||
            text_equal(slurm_field(arena, line, " LastBusyTime="), "Unknown"));
}

static NodeGroup *describe_node(struct arena *arena, const char *line, const char *reason)
{
    NodeGroup *group = PB_NEW(arena, node_group);
    struct words queues = text_split(arena, slurm_field(arena, line, " Partitions="), ",");
    struct words features = text_split(arena, slurm_field(arena, line, " AvailableFeatures="), ",");
    group->cpus = (uint32_t)slurm_number(slurm_field(arena, line, " CPUTot="), UINT32_MAX);
    group->memory_mb = slurm_number(slurm_field(arena, line, " RealMemory="), UINT64_MAX);
    read_gpus(arena, slurm_field(arena, line, " Gres="), group);
    read_cores(arena, line, group);
    read_condition(arena, slurm_field(arena, line, " State="), reason, group);
    if (!group->unusable[0] && !group->power && has_never_responded(arena, line))
        group->unusable = "not responding";
    group->unheard = !group->power && text_starts(slurm_field(arena, line, " State="), "UNKNOWN");
    group->queues = queues.items;
    group->n_queues = queues.count;
    group->labels = features.items;
    group->n_labels = features.count;
    return group;
}

bool slurm_read_nodes(struct arena *arena, char *text, Inventory *inventory, struct error *error)
{
    static const char *const free_text[] = {" Reason=", " Comment=", " Extra="};
    struct arena *scratch = arena_create();
    struct node_groups node_groups = {arena, NULL};
    size_t count = 0;
    bool good = true;
    EACH_LINE (line, text) {
        /* Any other line continues a reason that has a line break in it. */
        if (!text_starts(line, "NodeName=") && (count || text_starts(line, "No nodes")))
            continue;
        const char *reason =
            strstr(line, " Reason=") ? strstr(line, " Reason=") + strlen(" Reason=") : "";
        for (size_t i = 0; i < COUNT_OF(free_text); i++)
            if (strstr(line, free_text[i]))
                *strstr(line, free_text[i]) = '\0';
        arena_reset(scratch);
        const char *name = slurm_field(scratch, line, " NodeName=");
        if (!hostlist_is_name(scratch, name) || !strstr(line, " State=") || ++count > HOSTS_MAX) {
            good = error_set(error, "cannot read this line about a node: %.80s", line);
            break;
        }
        node_groups_add(&node_groups, scratch, name, describe_node(scratch, line, reason));
    }
    node_groups_finish(&node_groups, inventory);
    arena_destroy(scratch);
    return good;
}
