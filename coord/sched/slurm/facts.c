#include "sched/slurm/facts.h"

#include <stdlib.h>
#include <strings.h>
#include <uthash.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"

#define EACH_LINE(line, text) for (char *line; (line = strsep(&(text), "\n"));)

/* The value of the first word that begins with `key`; "" if there is none. */
static char *value_of(struct arena *arena, const char *line, const char *key)
{
    const char *at = line;
    while ((at = strstr(at, key)) && at > line && at[-1] != ' ')
        at++;
    at = at ? at + strlen(key) : "";
    char *value = text_escape(arena, arena_strndup(arena, at, strcspn(at, " ")), "");
    return text_equal(value, "(null)") ? "" : value;
}

static struct words list_of(struct arena *arena, const char *line, const char *key)
{
    const char *value = value_of(arena, line, key);
    return text_split(arena, strcasecmp(value, "ALL") == 0 ? "" : value, ",");
}

/* 0 for a word such as UNLIMITED. */
static uint64_t leading_number(const char *text, uint64_t most)
{
    return text_is_digit(text[0]) ? MIN(strtoull(text, NULL, 10), most) : 0;
}

/* Cuts "ana(1002)" down to the name. Returns the number, or -1. */
static int64_t cut_number(char *name)
{
    char *bracket = strrchr(name, '(');
    if (!bracket)
        return -1;
    *bracket = '\0';
    return (int64_t)leading_number(bracket + 1, UINT32_MAX);
}

static void note_idle_limit(Inventory *inventory, const char *text)
{
    int64_t seconds = text_is_digit(text[0]) ? MAX((int64_t)leading_number(text, DAY), 1) : 0;
    if (seconds && (!inventory->idle_limit || seconds < inventory->idle_limit))
        inventory->idle_limit = seconds;
}

static char *setting(struct arena *arena, const char *text, const char *key)
{
    const char *line = strstr(text, arena_printf(arena, "\n%s ", key));
    const char *value = line ? line + 1 + strlen(key) : "";
    value += strspn(value, " =");
    return text_escape(arena, arena_strndup(arena, value, strcspn(value, "\n")), "");
}

static bool setting_has(struct arena *arena, const char *text, const char *key, const char *word)
{
    struct words words = text_split(arena, setting(arena, text, key), ", /");
    return words_have(words.items, words.count, word);
}

/* The other values of PrivateData hide nothing that resv shows. */
static void note_privacy(struct arena *arena, struct words private_data, Inventory *inventory)
{
    static char *const shown[] = {"accounts", "jobs", "nodes", "reservations", "usage", "users"};
    struct words hidden = {0};
    for (size_t i = 0; i < private_data.count; i++)
        if (words_have(shown, COUNT_OF(shown), private_data.items[i]))
            words_add(arena, &hidden, private_data.items[i]);
    if (hidden.count)
        inventory->hides = arena_printf(arena, "PrivateData=%s",
                                        text_join(arena, hidden.items, hidden.count, ","));
    inventory->hides_nodes = words_have(hidden.items, hidden.count, "nodes");
}

static void note_unsupported(struct arena *arena, const char *text, uint32_t release,
                             Unsupported *unsupported)
{
    struct words tracked = text_split(arena, setting(arena, text, "AccountingStorageTRES"), ",");
    if (setting_has(arena, text, "SelectType", "linear"))
        unsupported->shares = "its Slurm has SelectType=select/linear, which gives out only whole "
                              "nodes; leave out --share";
    unsupported->memory =
        "Slurm cannot reserve memory; leave it out of --share, or book whole nodes";
    if (release < SLURM_RESERVES_GPUS)
        unsupported->gpus = "Slurm reserves GPUs only from 23.11 on; book whole nodes with --gpus";
    else if (!words_have(tracked.items, tracked.count, "gres/gpu"))
        unsupported->gpus = "its Slurm reserves GPUs only with gres/gpu in AccountingStorageTRES";
    unsupported->gpu_type = "its Slurm reserves that type only with gres/gpu:TYPE in "
                            "AccountingStorageTRES; leave out the type, and use --require";
    for (size_t i = 0; i < tracked.count; i++)
        if (text_starts(tracked.items[i], "gres/gpu:"))
            PB_ADD(arena, unsupported, gpu_types, tracked.items[i] + strlen("gres/gpu:"));
}

bool slurm_read_config(struct arena *arena, char *text, struct slurm_facts *facts,
                       Inventory *inventory, struct error *error)
{
    struct words version = text_split(arena, setting(arena, text, "SLURM_VERSION"), ".");
    facts->release = 0;
    for (size_t i = 0; i < 3; i++)
        facts->release = facts->release * 100 +
                         (i < version.count ? (uint32_t)leading_number(version.items[i], 99) : 0);
    facts->cluster = setting(arena, text, "ClusterName");
    facts->slurm_user = setting(arena, text, "SlurmUser");
    cut_number(facts->slurm_user);
    facts->has_accounting = setting_has(arena, text, "AccountingStorageType", "slurmdbd");
    inventory->has_accounting = facts->has_accounting;
    facts->enforces_associations =
        setting_has(arena, text, "AccountingStorageEnforce", "associations");
    facts->enforces_qos = setting_has(arena, text, "AccountingStorageEnforce", "qos");
    facts->limits_rate = setting_has(arena, text, "SlurmctldParameters", "rl_enable");
    facts->private_data = text_split(arena, setting(arena, text, "PrivateData"), ",");
    note_privacy(arena, facts->private_data, inventory);
    note_unsupported(arena, text, facts->release, inventory->unsupported);
    inventory->started_at = (int64_t)leading_number(setting(arena, text, "BOOT_TIME"), TIME_MAX);
    note_idle_limit(inventory, setting(arena, text, "SuspendTime"));
    const char *overrun = setting(arena, text, "ResvOverRun");
    inventory->overrun = text_equal(overrun, "UNLIMITED")
                             ? TIME_MAX
                             : (int64_t)leading_number(overrun, UINT16_MAX) * MINUTE;
    return facts->release || error_set(error, "'scontrol show config' names no SLURM_VERSION");
}

static Queue *read_limits(struct arena *arena, const char *line)
{
    Queue *queue = PB_NEW(arena, queue);
    struct error unlimited;
    queue->name = value_of(arena, line, "PartitionName=");
    queue->stopped = !text_equal(value_of(arena, line, "State="), "UP");
    queue->min_nodes = (uint32_t)leading_number(value_of(arena, line, "MinNodes="), HOSTS_MAX);
    queue->max_nodes = (uint32_t)leading_number(value_of(arena, line, "MaxNodes="), HOSTS_MAX);
    if (!duration_parse(value_of(arena, line, "MaxTime="), &queue->max_time, &unlimited))
        queue->max_time = 0;
    if (!duration_parse(value_of(arena, line, "DefaultTime="), &queue->default_time, &unlimited))
        queue->default_time = queue->max_time;
    return queue;
}

void slurm_read_partitions(struct arena *arena, char *text, struct slurm_facts *facts,
                           Inventory *inventory)
{
    EACH_LINE (line, text) {
        if (!text_starts(line, "PartitionName="))
            continue;
        Queue *limits = read_limits(arena, line);
        struct slurm_queue queue = {limits->name,
                                    list_of(arena, line, "AllowGroups="),
                                    list_of(arena, line, "AllowAccounts="),
                                    list_of(arena, line, "DenyAccounts="),
                                    list_of(arena, line, "AllowQos="),
                                    list_of(arena, line, "DenyQos="),
                                    text_equal(value_of(arena, line, "RootOnly="), "YES")};
        PB_ADD(arena, inventory, queues, limits);
        ARENA_PUSH(arena, facts->queues, facts->queue_count, queue);
        if (text_equal(value_of(arena, line, "Default="), "YES"))
            inventory->default_queue = limits->name;
        note_idle_limit(inventory, value_of(arena, line, "SuspendTime="));
    }
}

bool slurm_is_privileged(const struct slurm_facts *facts, const char *user)
{
    return text_equal(user, "root") || text_equal(user, facts->slurm_user);
}

static struct slurm_user read_user(struct arena *arena, const char *line)
{
    const char *level = value_of(arena, line, "AdminLevel=");
    struct slurm_user user = {value_of(arena, line, "UserName="),
                              value_of(arena, line, "DefAccount="),
                              text_equal(level, "Administrator") ? SLURM_LEVEL_ADMINISTRATOR
                              : text_equal(level, "Operator")    ? SLURM_LEVEL_OPERATOR
                                                                 : SLURM_LEVEL_NONE};
    cut_number(user.name);
    return user;
}

/* An association, with the name of the account above it. */
struct row {
    struct slurm_association association;
    char *above;
};

static struct row read_row(struct arena *arena, const char *line)
{
    struct row row = {{.account = value_of(arena, line, "Account="),
                       .user = value_of(arena, line, "UserName="),
                       .queue = value_of(arena, line, "Partition=")},
                      value_of(arena, line, "ParentAccount=")};
    row.association.uid = cut_number(row.association.user);
    cut_number(row.above);
    if (row.association.user[0])
        row.above = row.association.account;
    return row;
}

static int compare_rows(const void *left, const void *right)
{
    const struct slurm_association *a = left, *b = right;
    return a->uid != b->uid ? (a->uid < b->uid ? -1 : 1) : strcmp(a->account, b->account);
}

/* A parent that would close a circle is left out, so that every chain ends. */
static void link_parent(struct slurm_association *child, const struct slurm_association *parent)
{
    const struct slurm_association *above = parent;
    while (above && above != child)
        above = above->parent;
    child->parent = above ? NULL : parent;
}

struct slurm_accounting slurm_read_accounting(struct arena *arena, char *text)
{
    struct slurm_accounting accounting = {0};
    struct row *rows = NULL;
    EACH_LINE (line, text) {
        if (text_starts(line, "UserName="))
            ARENA_PUSH(arena, accounting.users, accounting.user_count, read_user(arena, line));
        else if (text_starts(line, "ClusterName="))
            ARENA_PUSH(arena, rows, accounting.count, read_row(arena, line));
    }
    if (!rows)
        return accounting;
    qsort(rows, accounting.count, sizeof *rows, compare_rows);
    accounting.associations = ARENA_ARRAY(arena, struct slurm_association, accounting.count);
    for (size_t i = 0; i < accounting.count; i++)
        accounting.associations[i] = rows[i].association;
    for (size_t i = 0; i < accounting.count; i++) {
        struct slurm_association above = {.account = rows[i].above, .uid = -1};
        link_parent(
            &accounting.associations[i],
            bsearch(&above, accounting.associations, accounting.count, sizeof above, compare_rows));
    }
    return accounting;
}

struct keyed {
    UT_hash_handle hh;
    struct slurm_association *association;
};

void slurm_read_qos(struct arena *arena, char *text, struct slurm_accounting *accounting)
{
    struct keyed *all = NULL, *keyed;
    for (size_t i = 0; i < accounting->count; i++) {
        struct slurm_association *association = &accounting->associations[i];
        const char *key = arena_printf(arena, "%s|%s|%s", association->user, association->account,
                                       association->queue);
        keyed = ARENA_NEW(arena, struct keyed);
        keyed->association = association;
        HASH_ADD_KEYPTR(hh, all, key, strlen(key), keyed);
    }
    EACH_LINE (line, text) {
        const char *last = strrchr(line, '|');
        if (!last)
            continue;
        HASH_FIND(hh, all, line, (size_t)(last - line), keyed);
        if (keyed)
            keyed->association->qos = text_split(arena, last + 1, ",");
    }
    HASH_CLEAR(hh, all);
}

const struct slurm_user *slurm_find_user(const struct slurm_accounting *accounting,
                                         const char *name)
{
    for (size_t i = 0; i < accounting->user_count; i++)
        if (text_equal(accounting->users[i].name, name))
            return &accounting->users[i];
    return NULL;
}

enum slurm_level slurm_level_of(const struct slurm_facts *facts,
                                const struct slurm_accounting *accounting, const char *user)
{
    if (slurm_is_privileged(facts, user))
        return SLURM_LEVEL_ADMINISTRATOR;
    const struct slurm_user *record = slurm_find_user(accounting, user);
    return record ? record->level : SLURM_LEVEL_NONE;
}
