#include "sched/slurm_text.h"

#include <stdlib.h>
#include <time.h>
#include <uthash.h>

#include "base/hostlist.h"
#include "base/id.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "sched/driver.h"
#include "sched/kin.h"

/* How many returns of someone else's repeating reservation go into the calendar. Slurm itself
 * refuses a hold that meets a later one. */
#define REPEATS_MAX 180

static char *next_line(char **text)
{
    *text += strspn(*text, "\n");
    return *text && **text ? strsep(text, "\n") : NULL;
}

#define EACH_LINE(line, text) for (char *line; (text) && (line = next_line(&(text)));)

/* Values with spaces, such as OS= and Reason=, are never asked for. `key` is " Name=". */
static char *field(struct arena *arena, const char *line, const char *key)
{
    const char *at = text_starts(line, key + 1) ? line - 1 + strlen(key) : strstr(line, key);
    if (at && !text_starts(line, key + 1))
        at += strlen(key);
    char *value = at ? text_escape(arena, arena_strndup(arena, at, strcspn(at, " ")), "") : "";
    return text_equal(value, "(null)") ? "" : value;
}

static uint64_t number(const char *text, uint64_t most)
{
    uint64_t value = 0;
    return text_to_number(text, most, &value) ? value : 0;
}

/* gpu:a100:4(S:0,1),gpu:2,mps:100 */
static uint32_t count_gpus(struct arena *arena, char *gres)
{
    for (char *at = gres; (at = strchr(at, '('));)
        memset(at, ' ', strcspn(at, ")") + (strchr(at, ')') != NULL));
    struct words items = text_split(arena, gres, ", ");
    uint64_t count = 0;
    for (size_t i = 0; i < items.count; i++) {
        const char *last = strrchr(items.items[i], ':');
        if (text_starts(items.items[i], "gpu:") || text_equal(items.items[i], "gpu"))
            count += last && !last[1 + strspn(last + 1, "0123456789")]
                         ? number(last + 1, UINT16_MAX)
                         : 1;
    }
    return (uint32_t)MIN(count, UINT32_MAX);
}

/* A node that merely does not respond is left to Slurm, which sets it down in its own time. */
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
}

static NodeGroup *describe_node(struct arena *arena, const char *line, const char *reason)
{
    NodeGroup *group = PB_NEW(arena, node_group);
    struct words queues = text_split(arena, field(arena, line, " Partitions="), ",");
    struct words features = text_split(arena, field(arena, line, " AvailableFeatures="), ",");
    group->cpus = (uint32_t)number(field(arena, line, " CPUTot="), UINT32_MAX);
    group->memory_mb = number(field(arena, line, " RealMemory="), UINT64_MAX);
    group->gpus = count_gpus(arena, field(arena, line, " Gres="));
    read_condition(arena, field(arena, line, " State="), reason, group);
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
    struct kins kins = {arena, NULL};
    size_t count = 0;
    bool good = true;
    EACH_LINE (line, text) {
        /* Another line is the rest of a reason with a line break in it. */
        if (!text_starts(line, "NodeName=") && (count || text_starts(line, "No nodes")))
            continue;
        const char *reason =
            strstr(line, " Reason=") ? strstr(line, " Reason=") + strlen(" Reason=") : "";
        for (size_t i = 0; i < COUNT_OF(free_text); i++)
            if (strstr(line, free_text[i]))
                *strstr(line, free_text[i]) = '\0';
        arena_reset(scratch);
        const char *name = field(scratch, line, " NodeName=");
        if (!hostlist_is_name(scratch, name) || !strstr(line, " State=") || ++count > HOSTS_MAX) {
            good = error_set(error, "cannot read this line about a node: %.80s", line);
            break;
        }
        kins_add(&kins, scratch, name, describe_node(scratch, line, reason));
    }
    kins_finish(&kins, inventory);
    arena_destroy(scratch);
    return good;
}

static Access *read_access(struct arena *arena, const char *line)
{
    Access *access = PB_NEW(arena, access);
    struct words users = text_split(arena, field(arena, line, " Users="), ",");
    struct words groups = text_split(arena, field(arena, line, " Groups="), ",");
    struct words accounts = text_split(arena, field(arena, line, " Accounts="), ",");
    for (size_t i = 0; i < groups.count; i++)
        words_add(arena, &users, arena_printf(arena, "@%s", groups.items[i]));
    words_sort(&users);
    words_sort(&accounts);
    access->users = users.items;
    access->n_users = users.count;
    access->accounts = accounts.items;
    access->n_accounts = accounts.count;
    return access;
}

/* Slurm repeats by its own local time. 0 if the flags do not repeat. */
static int64_t next_start(int64_t start, struct words flags)
{
    bool weekdays = words_have(flags.items, flags.count, "WEEKDAY"),
         weekends = words_have(flags.items, flags.count, "WEEKEND");
    bool weekly = words_have(flags.items, flags.count, "WEEKLY");
    if (words_have(flags.items, flags.count, "HOURLY"))
        return start + HOUR;
    if (!weekly && !weekdays && !weekends && !words_have(flags.items, flags.count, "DAILY"))
        return 0;
    struct tm at = {0};
    time_t next = start;
    localtime_r(&next, &at);
    do {
        at.tm_mday += weekly ? 7 : 1;
        at.tm_isdst = -1;
        next = mktime(&at);
    } while ((weekdays || weekends) && next > 0 && (at.tm_wday % 6 == 0) != weekends);
    return next > start ? next : 0;
}

static void add_repeats(struct arena *arena, Inventory *inventory, const Native *first,
                        struct words flags)
{
    int64_t start = first->start;
    for (int i = 0; i < REPEATS_MAX && first->end < TIME_MAX && (start = next_start(start, flags));
         i++) {
        Native *again = arena_memdup(arena, first, sizeof *first);
        again->tag = "";
        again->start = start;
        again->end = start + first->end - first->start;
        PB_ADD(arena, inventory, natives, again);
    }
}

#define NAME_KEY "ReservationName="

/* Cuts the next reservation off the text. Its name and its comment may have line breaks. */
static char *next_reservation(char **text)
{
    char *record = *text, *fields = strstr(record, " StartTime=");
    char *end = fields ? strstr(fields, "\n" NAME_KEY) : NULL;
    if (end && !strstr(end, " StartTime="))
        end = NULL;
    *text = end ? end + 1 : record + strlen(record);
    for (end = *text; end > record && end[-1] == '\n';)
        *--end = '\0';
    return record;
}

static bool read_reservation(struct arena *arena, char *record, Inventory *inventory)
{
    /* A name may have spaces in it, so it ends where the first field begins. */
    char *fields = text_starts(record, NAME_KEY) ? strstr(record, " StartTime=") : NULL;
    if (!fields)
        return false;
    Native *native = PB_NEW(arena, native);
    char id[ID_LENGTH_MAX + 1];
    native->tag = native->name = text_escape(
        arena, arena_strndup(arena, record, (size_t)(fields - record)) + strlen(NAME_KEY), "");
    if (!id_of_native(native->name, id))
        native->description = text_escape(arena, record, "");
    char *comment = strstr(fields, " Comment=");
    if (comment) {
        native->comment = text_escape(arena, comment + strlen(" Comment="), "");
        *comment = '\0';
    }
    int64_t end = (int64_t)number(field(arena, fields, " EndTime="), TIME_MAX);
    struct words flags = text_split(arena, field(arena, fields, " Flags="), ",");
    native->start = (int64_t)number(field(arena, fields, " StartTime="), TIME_MAX);
    native->end = end ? end : TIME_MAX;
    native->nodes = field(arena, fields, " Nodes=");
    native->queue = field(arena, fields, " PartitionName=");
    native->access = read_access(arena, fields);
    native->maintenance = words_have(flags.items, flags.count, "MAINT");
    native->overlaps = words_have(flags.items, flags.count, "OVERLAP");
    native->repeats =
        next_start(native->start, flags) != 0 || words_have(flags.items, flags.count, "TIME_FLOAT");
    PB_ADD(arena, inventory, natives, native);
    add_repeats(arena, inventory, native, flags);
    return native->start != 0;
}

bool slurm_read_reservations(struct arena *arena, char *text, Inventory *inventory,
                             struct error *error)
{
    text += strspn(text, "\n");
    while (text[0] && !text_starts(text, "No reservations")) {
        char *record = next_reservation(&text);
        if (!read_reservation(arena, record, inventory))
            return error_set(error, "cannot read this line about a reservation: %.80s", record);
    }
    return true;
}

static void note_idle_limit(Inventory *inventory, const char *text)
{
    int64_t seconds = text_is_digit(text[0]) ? MIN(MAX(strtoll(text, NULL, 10), 1), DAY) : 0;
    if (seconds && (!inventory->idle_limit || seconds < inventory->idle_limit))
        inventory->idle_limit = seconds;
}

bool slurm_read_queues(struct arena *arena, char *text, Inventory *inventory, struct error *error)
{
    (void)error;
    EACH_LINE (line, text) {
        if (strstr(line, " Default=YES"))
            inventory->default_queue = field(arena, line, " PartitionName=");
        note_idle_limit(inventory, field(arena, line, " SuspendTime="));
    }
    return true;
}

bool slurm_read_settings(struct arena *arena, char *text, Inventory *inventory, struct error *error)
{
    (void)error;
    EACH_LINE (line, text)
        if (text_starts(line, "SuspendTime ") && strchr(line, '='))
            note_idle_limit(inventory, text_trim(arena, strchr(line, '=') + 1));
    return true;
}
