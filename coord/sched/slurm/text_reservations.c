/* What scontrol prints about reservations. */
#include <uthash.h>

#include "base/hostlist.h"
#include "base/id.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "base/moment.h"
#include "plan/access.h"
#include "plan/burst_buffer.h"
#include "plan/recurrence.h"
#include "sched/slurm/text.h"
#include "sched/slurm/tres.h"

#define YEAR (366 * DAY)

/* No zone changes its clocks twice within this. */
#define PROBE_SECONDS (7 * DAY)

struct node_size {
    UT_hash_handle hh;
    uint32_t cores; /* that jobs can have */
};

struct reader {
    struct arena *arena, *scratch;
    Inventory *inventory;
    struct node_size *sizes; /* by name; filled when first needed */
    const Native *zoned;     /* the last that was given offsets */
};

static Access *read_access(struct arena *arena, const char *line)
{
    Access *access = PB_NEW(arena, access);
    struct words users = text_split(arena, slurm_field(arena, line, " Users="), ",");
    struct words groups = text_split(arena, slurm_field(arena, line, " Groups="), ",");
    struct words accounts = text_split(arena, slurm_field(arena, line, " Accounts="), ",");
    for (size_t i = 0; i < groups.count; i++)
        words_add(arena, &users, arena_printf(arena, "@%s", groups.items[i]));
    words_sort(&users);
    words_sort(&accounts);
    access->users = users.items;
    access->n_users = users.count;
    access->accounts = accounts.items;
    access->n_accounts = accounts.count;
    struct words flags = text_split(arena, slurm_field(arena, line, " Flags="), ",");
    access->magnetic = words_have(flags.items, flags.count, "MAGNETIC");
    access->flex = words_have(flags.items, flags.count, "FLEX");
    return access;
}

/* The flags are in Slurm's order of precedence. */
static Native__Recurrence read_recurrence(struct words flags)
{
    static const struct {
        const char *flag;
        Native__Recurrence recurrence;
    } kinds[] = {
        {"TIME_FLOAT", NATIVE__RECURRENCE__FLOATING}, {"HOURLY", NATIVE__RECURRENCE__HOURLY},
        {"DAILY", NATIVE__RECURRENCE__DAILY},         {"WEEKDAY", NATIVE__RECURRENCE__WEEKDAY},
        {"WEEKEND", NATIVE__RECURRENCE__WEEKEND},     {"WEEKLY", NATIVE__RECURRENCE__WEEKLY}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (words_have(flags.items, flags.count, kinds[i].flag))
            return kinds[i].recurrence;
    return NATIVE__RECURRENCE__ONCE;
}

static int32_t local_offset(int64_t moment)
{
    return (int32_t)(moment_shown(moment_local_zone(), moment) - moment);
}

static int32_t add_offset(struct arena *arena, Native *native, int64_t from)
{
    ZoneOffset *offset = PB_NEW(arena, zone_offset);
    offset->from = from;
    offset->seconds = local_offset(from);
    PB_ADD(arena, native, offsets, offset);
    return offset->seconds;
}

/* Reservations that start in the same year share the zone's offsets. */
static void add_offsets(struct reader *reader, Native *native)
{
    if (reader->zoned && reader->zoned->start / YEAR == native->start / YEAR) {
        PB_SHARE(native, reader->zoned, offsets);
        return;
    }
    reader->zoned = native;
    int64_t first = native->start / YEAR * YEAR,
            last = MIN(first + YEAR + RECURRENCE_KNOWN_SECONDS, TIME_MAX - PROBE_SECONDS);
    int32_t offset = add_offset(reader->arena, native, first);
    for (int64_t at = first; at < last; at += PROBE_SECONDS) {
        int64_t before = at, after = at + PROBE_SECONDS;
        if (local_offset(after) == offset)
            continue;
        while (after - before > 1) {
            int64_t middle = before + (after - before) / 2;
            *(local_offset(middle) == offset ? &before : &after) = middle;
        }
        offset = add_offset(reader->arena, native, after);
    }
}

static void index_sizes(struct reader *reader)
{
    PB_EACH (NodeGroup, group, reader->inventory, groups) {
        struct words names = hostlist_names(reader->scratch, group->nodes);
        for (size_t i = 0; i < names.count; i++) {
            struct node_size *size = ARENA_NEW(reader->scratch, struct node_size);
            size->cores = (group->cpus - group->system_cpus) / MAX(group->threads, 1);
            HASH_ADD_KEYPTR(hh, reader->sizes, names.items[i], strlen(names.items[i]), size);
        }
    }
}

static uint64_t count_cores(struct reader *reader, const char *nodes)
{
    if (!reader->sizes)
        index_sizes(reader);
    struct words names = hostlist_names(reader->scratch, nodes);
    uint64_t cores = 0;
    for (size_t i = 0; i < names.count; i++) {
        const struct node_size *size;
        HASH_FIND_STR(reader->sizes, names.items[i], size);
        cores += size ? size->cores : 0;
    }
    return cores;
}

/* "0-3,8" has 5. */
static uint32_t count_ids(struct arena *scratch, const char *ids)
{
    struct words ranges = text_split(scratch, ids, ",");
    uint64_t count = 0;
    for (size_t i = 0; i < ranges.count; i++) {
        char *high = ranges.items[i], *low = strsep(&high, "-");
        uint64_t first = slurm_number(low, UINT16_MAX);
        count += MAX(high ? slurm_number(high, UINT16_MAX) : first, first) - first + 1;
    }
    return (uint32_t)MIN(count, HOSTS_MAX);
}

/* Gives the native its amount. Slurm 22.05 often prints no CoreIDs, so a part of a node shows only
 * in the count. Returns whether all its nodes have that amount. */
static bool read_amount(struct reader *reader, const char *fields, Native *native)
{
    struct arena *scratch = reader->scratch;
    uint32_t nodes = (uint32_t)slurm_number(slurm_field(scratch, fields, " NodeCnt="), HOSTS_MAX);
    uint64_t cores = slurm_number(slurm_field(scratch, fields, " CoreCnt="), UINT32_MAX);
    struct amount amount = slurm_read_tres(scratch, slurm_field(scratch, fields, " TRES="), nodes);
    if (!nodes || !cores || native->maintenance ||
        ((!amount.gpus || !strstr(fields, " CoreIDs=")) &&
         cores >= count_cores(reader, native->nodes)))
        return true;
    amount.cpus = 0;
    amount.cores = (uint32_t)MIN((cores + nodes - 1) / nodes, HOSTS_MAX);
    for (const char *at = fields; (at = strstr(at, " CoreIDs=")); at++)
        amount.cores = MAX(amount.cores, count_ids(scratch, slurm_field(scratch, at, " CoreIDs=")));
    native->amount = amount_write(reader->arena, &amount);
    return (uint64_t)amount.cores * nodes == cores;
}

/* Whether resv would put back one item of a field's list. */
static bool keeps_item(const Native *native, const char *key, const char *item)
{
    static char *const flags[] = {"MAINT",  "IGNORE_JOBS", "SPEC_NODES",
                                  "STATIC", "MAGNETIC",    "FLEX"};
    if (text_equal(key, "Flags"))
        return words_have(flags, COUNT_OF(flags), item) ||
               (native->maintenance && text_equal(item, "ALL_NODES")) ||
               (!native->nodes[0] && text_equal(item, "ANY_NODES"));
    if (text_equal(key, "Licenses") || (text_equal(key, "TRES") && text_starts(item, "license/")))
        return !native->maintenance;
    if (text_equal(key, "BurstBuffer"))
        return !native->maintenance && counts_of(native->licenses, BURST_BUFFER_LICENSE);
    if (text_equal(key, "TRES"))
        return text_starts(item, "cpu=") || text_starts(item, "gres/gpu=") ||
               text_starts(item, "gres/gpu:");
    bool is_access =
        text_equal(key, "Users") || text_equal(key, "Groups") || text_equal(key, "Accounts");
    return is_access && (item[0] != ACCESS_DENIAL || text_equal(key, "Users"));
}

/* The fields that resv would lose if it made the reservation again. Unknown fields count, since a
 * later Slurm may add some. */
static char *find_unkept(struct reader *reader, const Native *native, const char *fields)
{
    static char *const plain[] = {"StartTime", "EndTime", "Duration", "Nodes",         "NodeCnt",
                                  "CoreCnt",   "State",   "NodeName", "PartitionName", "CoreIDs"};
    struct arena *scratch = reader->scratch;
    struct words words = text_split(scratch, fields, " "), unkept = {0};
    for (size_t i = 0; i < words.count; i++) {
        char *value = words.items[i], *key = strsep(&value, "=");
        if (!value || words_have(plain, COUNT_OF(plain), key) || text_equal(value, "(null)") ||
            text_equal(value, "n/a"))
            continue;
        struct words items = text_split(scratch, value, ","), lost = {0};
        for (size_t k = 0; k < items.count; k++)
            if (!keeps_item(native, key, items.items[k]))
                words_add(scratch, &lost, items.items[k]);
        if (lost.count)
            words_add(scratch, &unkept,
                      arena_printf(scratch, "%s=%s", key,
                                   text_join(scratch, lost.items, lost.count, ",")));
    }
    words_sort(&unkept);
    return text_shorten(reader->arena, text_join(scratch, unkept.items, unkept.count, " "),
                        REASON_LENGTH_MAX);
}

/* The core knows best whether OVERLAP and TIME_FLOAT belong there. */
static char *find_additions(struct reader *reader, const Native *native, const char *fields)
{
    struct arena *scratch = reader->scratch;
    const char *flags =
        text_replace(scratch, slurm_field(scratch, fields, " Flags="), "OVERLAP", "");
    return find_unkept(
        reader, native,
        arena_printf(scratch, "Flags=%s", text_replace(scratch, flags, "TIME_FLOAT", "")));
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

static Native *read_fields(struct reader *reader, const char *fields)
{
    struct arena *arena = reader->arena;
    Native *native = PB_NEW(arena, native);
    int64_t end = (int64_t)slurm_number(slurm_field(arena, fields, " EndTime="), TIME_MAX);
    struct words flags = text_split(arena, slurm_field(arena, fields, " Flags="), ",");
    native->start = (int64_t)slurm_number(slurm_field(arena, fields, " StartTime="), TIME_MAX);
    native->end = end ? end : TIME_MAX;
    native->nodes = slurm_field(arena, fields, " Nodes=");
    native->queue = slurm_field(arena, fields, " PartitionName=");
    native->access = read_access(arena, fields);
    native->maintenance = words_have(flags.items, flags.count, "MAINT");
    native->overlaps = words_have(flags.items, flags.count, "OVERLAP");
    native->recurrence = read_recurrence(flags);
    native->repeats = native->recurrence != NATIVE__RECURRENCE__ONCE;
    if (native->recurrence >= NATIVE__RECURRENCE__DAILY &&
        native->recurrence <= NATIVE__RECURRENCE__WEEKLY)
        add_offsets(reader, native);
    return native;
}

static bool read_reservation(struct reader *reader, char *record)
{
    struct arena *arena = reader->arena;
    /* A name may have spaces in it, so it ends where the first field begins. */
    char *fields = text_starts(record, NAME_KEY) ? strstr(record, " StartTime=") : NULL;
    if (!fields)
        return false;
    char id[ID_LENGTH_MAX + 1];
    char *name = text_escape(
        arena, arena_strndup(arena, record, (size_t)(fields - record)) + strlen(NAME_KEY), "");
    char *description = id_of_native(name, id) ? "" : text_escape(arena, record, "");
    /* The comment is free text, and comes last. */
    char *comment = strstr(fields, " Comment=");
    if (comment)
        *comment = '\0';
    Native *native = read_fields(reader, fields);
    native->tag = native->name = name;
    native->description = description;
    native->comment = comment ? text_escape(arena, comment + strlen(" Comment="), "") : "";
    native->licenses = slurm_read_license_list(arena, slurm_field(arena, fields, " Licenses="));
    if (counts_of(reader->inventory->licenses, BURST_BUFFER_LICENSE))
        native->licenses =
            burst_buffer_add(arena, native->licenses,
                             burst_buffer_bytes(slurm_field(arena, fields, " BurstBuffer=")));
    bool is_even = read_amount(reader, fields, native);
    native->unkept = !description[0] ? ""
                     : is_even       ? find_unkept(reader, native, fields)
                                     : "another number of cores on each node";
    native->additions = find_additions(reader, native, fields);
    PB_ADD(arena, reader->inventory, natives, native);
    return native->start != 0;
}

bool slurm_read_reservations(struct arena *arena, char *text, Inventory *inventory,
                             struct error *error)
{
    struct reader reader = {arena, arena_create(), inventory, NULL, NULL};
    bool good = true;
    text += strspn(text, "\n");
    while (good && text[0] && !text_starts(text, "No reservations")) {
        char *record = next_reservation(&text);
        good = read_reservation(&reader, record) ||
               error_set(error, "cannot read this line about a reservation: %.80s", record);
    }
    HASH_CLEAR(hh, reader.sizes);
    arena_destroy(reader.scratch);
    return good;
}
