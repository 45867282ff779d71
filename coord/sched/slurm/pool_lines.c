#include "sched/slurm/pool_lines.h"

#include <inttypes.h>
#include <strings.h>

#include "base/files.h"
#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "plan/launch_time.h"

/* Slurm waits this much longer for a boot than resv, which replaces the instance first. */
#define RESUME_MARGIN_SECONDS 60

struct draft {
    struct arena *arena;
    struct slurm_conf site;
    struct text text;
    struct words conflicts;
};

__attribute__((format(printf, 3, 4))) static void
add_conflict(struct draft *draft, const struct slurm_setting *setting, const char *format, ...)
{
    struct arena *arena = draft->arena;
    va_list arguments;
    va_start(arguments, format);
    words_add(arena, &draft->conflicts,
              arena_printf(arena, "%s=%.200s (%s) %s", setting->key, setting->value, setting->place,
                           arena_vprintf(arena, format, arguments)));
    va_end(arguments);
}

static void add_setting(struct draft *draft, const char *key, const char *value)
{
    const char *quote = strpbrk(value, " \t") ? "\"" : "";
    struct arena *arena = draft->arena;
    text_addf(&draft->text, "%s=%s%s%s\n", key, quote,
              text_replace(arena, text_replace(arena, value, "\\", "\\\\"), "#", "\\#"), quote);
}

/* Slurm has one program for all nodes. The site can keep its own if that runs resv's. */
static void add_program(struct draft *draft, const char *key, const char *path)
{
    const char *name = basename(path);
    const struct slurm_setting *theirs = slurm_conf_find(&draft->site, key);
    if (!theirs || text_equal(theirs->value, path)) {
        add_setting(draft, key, path);
        return;
    }
    struct error error;
    const char *script = files_read_text(draft->arena, theirs->value, CONFIG_BYTES_MAX, &error);
    if (script && strstr(script, name))
        text_addf(&draft->text, "# The site's %s runs %s.\n", key, name);
    else
        add_conflict(draft, theirs,
                     "would be replaced. Remove it, or make it a script that also runs %s with the "
                     "pools' nodes",
                     path);
}

static void add_default(struct draft *draft, const char *key, const char *value)
{
    if (slurm_conf_find(&draft->site, key))
        text_addf(&draft->text, "# The site sets %s. For pools, %s is best.\n", key, value);
    else
        add_setting(draft, key, value);
}

static void add_to_list(struct draft *draft, const char *key, const char *item)
{
    struct arena *arena = draft->arena;
    const struct slurm_setting *theirs = slurm_conf_find(&draft->site, key);
    struct words items = text_split(arena, theirs ? theirs->value : "", ", ");
    for (size_t i = 0; i < items.count; i++)
        if (strcasecmp(items.items[i], item) == 0)
            return;
    if (theirs && theirs->follows_own)
        add_conflict(draft, theirs, "comes after resv's lines, and lacks '%s'. Add that to it",
                     item);
    text_addf(&draft->text, "# This replaces any %s above. After a change there, print it again.\n",
              key);
    words_add(arena, &items, item);
    add_setting(draft, key, text_join(arena, items.items, items.count, ","));
}

static void check_nodes(struct draft *draft, const Pool *pool)
{
    struct arena *arena = draft->arena;
    struct words own = hostlist_names(arena, pool->nodes);
    for (size_t i = 0; i < draft->site.count; i++) {
        const struct slurm_setting *theirs = &draft->site.settings[i];
        if (strcasecmp(theirs->key, "NodeName") == 0 &&
            hostlist_subtract(arena, own, hostlist_names(arena, theirs->value)).count < own.count)
            add_conflict(draft, theirs, "has nodes of the pool %s. Remove them there", pool->name);
    }
}

/* Slurm takes only one line for a partition. Returns whether the site has that line. */
static bool leave_queue_to_site(struct draft *draft, const char *queue, struct words hosts)
{
    struct arena *arena = draft->arena;
    for (size_t i = 0; i < draft->site.count; i++) {
        const struct slurm_setting *theirs = &draft->site.settings[i];
        if (strcasecmp(theirs->key, "PartitionName") != 0 || !text_equal(theirs->value, queue))
            continue;
        struct words lacking =
            hostlist_subtract(arena, hosts, hostlist_names(arena, theirs->nodes));
        if (strcasecmp(theirs->nodes, "ALL") != 0 && lacking.count)
            add_conflict(draft, theirs,
                         "would be defined twice. Add %s to its Nodes, or rename one of the two",
                         hostlist_fold(arena, lacking, HOSTLIST_PORTABLE));
        return true;
    }
    return false;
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

static void add_queue(struct draft *draft, const Policy *policy, const char *queue)
{
    struct arena *arena = draft->arena;
    struct words hosts = {0};
    int64_t idle = 0, boot = 0;
    PB_EACH (Pool, pool, policy, pools) {
        if (!words_have(pool->size->queues, pool->size->n_queues, queue))
            continue;
        words_add_copies(arena, &hosts, hostlist_names(arena, pool->nodes));
        idle = MAX(idle, pool->idle);
        /* Slurm waits for all nodes from the first moment, and their user data may rule out
         * batches. */
        uint32_t count = (uint32_t)hostlist_names(arena, pool->nodes).count;
        boot = MAX(boot, (int64_t)pool->boot_timeout_ms / 1000 + launch_seconds(pool, count, 1));
    }
    const char *times = arena_printf(arena, "SuspendTime=%" PRId64 " ResumeTimeout=%" PRId64, idle,
                                     MIN(boot + RESUME_MARGIN_SECONDS, UINT16_MAX - 2));
    if (leave_queue_to_site(draft, queue, hosts))
        text_addf(&draft->text, "# The site defines the queue %s. Its pools need %s.\n", queue,
                  times);
    else
        text_addf(&draft->text, "PartitionName=%s Nodes=%s MaxTime=INFINITE State=UP %s\n", queue,
                  hostlist_fold(arena, hosts, HOSTLIST_PORTABLE), times);
}

static void add_pools(struct draft *draft, const Policy *policy)
{
    struct arena *arena = draft->arena;
    struct words queues = {0}, hosts = {0};
    bool has_gpus = false;
    PB_EACH (Pool, pool, policy, pools) {
        has_gpus |= pool->size->gpus > 0;
        words_add_copies(arena, &queues, PB_WORDS(pool->size, queues));
        words_add_copies(arena, &hosts, hostlist_names(arena, pool->nodes));
    }
    if (has_gpus)
        add_to_list(draft, "GresTypes", "gpu");
    PB_EACH (Pool, pool, policy, pools) {
        check_nodes(draft, pool);
        add_nodes(&draft->text, pool);
    }
    words_sort(&queues);
    for (size_t i = 0; i < queues.count; i++)
        add_queue(draft, policy, queues.items[i]);
    if (!leave_queue_to_site(draft, "resv", hosts))
        text_add(&draft->text,
                 "# A job runs within one queue. This one is for reservations that have both own "
                 "and cloud nodes.\n"
                 "PartitionName=resv Nodes=ALL MaxTime=INFINITE State=UP ReqResv=YES Hidden=YES\n");
}

struct slurm_pool_lines slurm_pool_lines(struct arena *arena, struct slurm_conf site,
                                         const struct slurm_pools *pools)
{
    struct draft draft = {arena, site, {.arena = arena}, {0}};
    text_addf(&draft.text,
              SLURM_CONF_OWN_FIRST
              "%s, from 'resv slurm-conf'. Restart slurmctld after a change.\n",
              pools->partition);
    add_program(&draft, "ResumeProgram", pools->resume_program);
    add_program(&draft, "SuspendProgram", pools->suspend_program);
    add_default(&draft, "ResumeRate", "0");
    add_default(&draft, "SuspendRate", "0");
    add_default(&draft, "TreeWidth", "65533");
    text_add(&draft.text,
             "# Slurm before 23.02 hides powered-down nodes unless PrivateData has 'cloud'.\n");
    add_to_list(&draft, "PrivateData", "cloud");
    add_pools(&draft, pools->policy);
    text_add(&draft.text, SLURM_CONF_OWN_LAST ".\n");
    return (struct slurm_pool_lines){draft.text.bytes, draft.conflicts};
}
