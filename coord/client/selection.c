#include "client/selection.h"

#include "base/hostlist.h"
#include "base/id.h"
#include "base/invariant.h"
#include "patch/changes.h"
#include "plan/record.h"

static void clear(Need *need)
{
    need->min_nodes = need->max_nodes = 0;
    need->shares = NULL;
    need->n_shares = 0;
    need->whole = false;
}

static bool read_count(struct arena *arena, const char *text, uint32_t *count)
{
    uint64_t number = 0;
    bool good = text_to_number(text_trim(arena, text), HOSTS_MAX, &number) && number > 0;
    *count = (uint32_t)number;
    return good;
}

bool selection_parse_count(struct arena *arena, const char *text, Need *need, struct error *error)
{
    char *rest = arena_strdup(arena, text);
    bool good = true;
    clear(need);
    if (strchr(text, ':')) {
        for (char *item; good && (item = strsep(&rest, ","));) {
            Share *share = PB_NEW(arena, share);
            share->partition = text_trim(arena, strsep(&item, ":"));
            good =
                item && id_is_peer_name(share->partition) && read_count(arena, item, &share->count);
            PB_ADD(arena, need, shares, share);
        }
    } else {
        const char *least = strsep(&rest, "-");
        good = read_count(arena, least, &need->min_nodes) &&
               read_count(arena, rest ? rest : least, &need->max_nodes) &&
               need->min_nodes <= need->max_nodes;
    }
    return good || error_set(error,
                             "bad count '%s': write a number from 1 to %d, a range as in 8-16, or "
                             "alpha:8,beta:4; for names use --hosts",
                             text_shorten(arena, text, 60), HOSTS_MAX);
}

static struct words *hosts_of(struct arena *arena, struct selection *selection,
                              const char *partition)
{
    for (size_t i = 0; i < selection->count; i++)
        if (text_equal(selection->groups[i].partition, partition))
            return &selection->groups[i].hosts;
    ARENA_PUSH(arena, selection->groups, selection->count,
               ((struct selected){pb_text(partition), {0}}));
    return &selection->groups[selection->count - 1].hosts;
}

/* Up to a comma or white space that is not in brackets. */
static size_t item_length(const char *text)
{
    size_t length = 0;
    for (bool inside = false; text[length] && (inside || !strchr(", \t\n\r", text[length]));
         length++)
        inside = text[length] == '[' || (inside && text[length] != ']');
    return length;
}

bool selection_add_hosts(struct arena *arena, struct selection *selection, const char *text,
                         struct error *error)
{
    const char *partition = "";
    while (*text) {
        size_t length = item_length(text);
        char *item = arena_strndup(arena, text, length), *colon = strchr(item, ':');
        if (colon) {
            *colon = '\0';
            if (!id_is_peer_name(item) || !colon[1] ||
                !colon[1 + strspn(colon + 1, "0123456789")] || selection->count > PEERS_MAX)
                return error_set(error,
                                 "bad host list '%s': write PARTITION:HOSTS, as in alpha:n[01-04]",
                                 text_shorten(arena, text, 60));
            partition = item;
            item = colon + 1;
        }
        if (*item) {
            struct words *hosts = hosts_of(arena, selection, partition);
            size_t before = hosts->count;
            if (!hostlist_expand(arena, item, hosts, error))
                return false;
            if ((selection->total += hosts->count - before) > HOSTS_MAX ||
                arena_used(arena) > DECODED_BYTES_MAX)
                return error_set(error, "a host list can have at most %d hosts, and %d MB of names",
                                 HOSTS_MAX, HOST_BYTES_MAX >> 20);
        }
        text += length;
        size_t gap = strspn(text, ", \t\n\r");
        partition = memchr(text, ',', gap) ? partition : "";
        text += gap;
    }
    return true;
}

bool selection_add_file(struct arena *arena, struct selection *selection, const char *name,
                        const char *text, struct error *error)
{
    char *rest = arena_strdup(arena, text);
    int number = 1;
    for (char *line; (line = strsep(&rest, "\n")); number++) {
        line[strcspn(line, "#")] = '\0';
        /* Spreadsheets add quotes and semicolons, and web pages no-break spaces. */
        for (char *at = line; *at; at++)
            if (*at == '"' || *at == '\'' || *at == ';' || text_starts(at, "\xC2\xA0"))
                memset(at, ' ', *at & 0x80 ? 2 : 1);
        if (!selection_add_hosts(arena, selection, line, error))
            return error_prefix(error, "%s, line %d: ", name, number);
    }
    return true;
}

void selection_to_need(struct arena *arena, const struct selection *selection, Need *need)
{
    clear(need);
    for (size_t i = 0; i < selection->count; i++) {
        Share *share = PB_NEW(arena, share);
        share->partition = selection->groups[i].partition;
        share->hosts = hostlist_fold(arena, selection->groups[i].hosts, HOSTLIST_SHORT);
        if (share->hosts[0])
            PB_ADD(arena, need, shares, share);
    }
}

void selection_to_change(struct arena *arena, const struct selection *selection, NeedChange *change)
{
    struct selection merged = {0};
    Need *need = PB_NEW(arena, need);
    for (size_t i = 0; i < selection->count; i++) {
        struct words *hosts = hosts_of(arena, &merged, selection->groups[i].partition);
        for (size_t k = 0; k < selection->groups[i].hosts.count; k++)
            words_add(arena, hosts, selection->groups[i].hosts.items[k]);
    }
    selection_to_need(arena, &merged, need);
    patch_set_nodes(change, need);
}

bool selection_parse_jobs(struct arena *arena, struct words jobs, const char *own_partition,
                          NeedChange *change, struct error *error)
{
    Need *need = PB_NEW(arena, need);
    for (size_t i = 0; i < jobs.count; i++) {
        Share *share = PB_NEW(arena, share);
        char *partition = arena_strdup(arena, jobs.items[i]);
        share->job = strsep(&partition, "@");
        share->partition = partition ? partition : pb_text(own_partition);
        if (!share->job[0] || !id_is_peer_name(share->partition))
            return error_set(error, "bad job '%s': write JOB@PARTITION, as in 4711@alpha",
                             text_shorten(arena, jobs.items[i], 60));
        Share *same = need_share(need, share->partition);
        if (same)
            same->job = arena_printf(arena, "%s,%s", same->job, share->job);
        else
            PB_ADD(arena, need, shares, share);
    }
    patch_set_nodes(change, need);
    return jobs.count || error_set(error, "it names no job");
}
