/* PBS's reservations. */
#include "sched/pbs/text.h"

#include <stdlib.h>
#include <time.h>

#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "plan/counts.h"

#define HEADER "Resv ID:"

/* A header, and the lines up to the next one. */
struct block {
    char *id;
    struct words lines;
};

struct blocks {
    struct block *items;
    size_t count;
};

/* The starts that a listing gives under one id, in its order. */
struct starts {
    UT_hash_handle hh;
    struct words texts;
    size_t taken;
};

int64_t pbs_read_time(const char *text)
{
    struct tm fields = {0};
    uint64_t seconds = 0;
    if (text_to_number(text, TIME_MAX, &seconds))
        return (int64_t)seconds;
    const char *rest = strptime(text, "%a %b %d %H:%M:%S %Y", &fields);
    /* A year may have more than the four digits that strptime reads. */
    return !rest ? 0 : text_is_digit(*rest) ? TIME_MAX : MIN(MAX(timegm(&fields), 0), TIME_MAX);
}

uint32_t pbs_read_count(const char *text)
{
    return text_is_digit(text[0]) ? (uint32_t)MIN(strtoull(text, NULL, 10), UINT32_MAX) : 0;
}

int64_t pbs_read_duration(struct arena *arena, const char *text)
{
    struct words parts = text_split(arena, text, ":");
    int64_t seconds = 0;
    for (size_t i = 0; i < MIN(parts.count, 3); i++)
        seconds = seconds * 60 + pbs_read_count(parts.items[i]);
    return seconds;
}

struct words pbs_named_hosts(struct arena *arena, const char *select)
{
    struct words parts = text_split(arena, select, "+:"), hosts = {0};
    for (size_t i = 0; i < parts.count; i++)
        if (text_starts(parts.items[i], "host="))
            words_add(arena, &hosts, parts.items[i] + strlen("host="));
    return hosts;
}

/* The values of the lines "KEY = VALUE". There are several if a user's text imitates one. */
static struct words values_of(struct arena *arena, struct words lines, const char *key)
{
    struct words values = {0};
    size_t length = strlen(key);
    for (size_t i = 0; i < lines.count; i++)
        if (text_starts(lines.items[i], key) && text_starts(lines.items[i] + length, " = "))
            words_add(arena, &values, lines.items[i] + length + 3);
    return values;
}

/* For what PBS prints before any text of the user's. "" if there is none. */
static char *first_value(struct arena *arena, struct words lines, const char *key)
{
    struct words values = values_of(arena, lines, key);
    return values.count ? text_escape(arena, values.items[0], "") : "";
}

/* For what it prints after all such text. */
static char *last_value(struct arena *arena, struct words lines, const char *key)
{
    struct words values = values_of(arena, lines, key);
    return values.count ? text_escape(arena, values.items[values.count - 1], "") : "";
}

/* Lines before the first header make a block with no id. */
static struct blocks split_blocks(struct arena *arena, const char *text)
{
    struct words lines = text_split(arena, text, "\n");
    struct blocks blocks = {0};
    for (size_t i = 0; i < lines.count; i++) {
        bool is_header = text_starts(lines.items[i], HEADER);
        if (is_header || !blocks.count) {
            const char *id = is_header ? text_trim(arena, lines.items[i] + strlen(HEADER)) : "";
            ARENA_PUSH(arena, blocks.items, blocks.count,
                       ((struct block){text_escape(arena, id, ""), {lines.items + i, 0}}));
        }
        blocks.items[blocks.count - 1].lines.count++;
    }
    return blocks;
}

static bool is_by_daemon(struct arena *arena, const struct pbs_server *server, struct words lines)
{
    char *owner = first_value(arena, lines, "Reserve_Owner");
    return text_equal(arena_strndup(arena, owner, strcspn(owner, "@")), server->user);
}

bool pbs_may_hold_forgeries(struct arena *arena, const struct pbs_server *server, const char *text)
{
    struct blocks blocks = split_blocks(arena, text);
    for (size_t i = 0; i + 1 < blocks.count; i++)
        if (!is_by_daemon(arena, server, blocks.items[i].lines))
            return true;
    return false;
}

/* A user's text can imitate a block. This joins such blocks to the reservation that has the text,
 * and leaves out reservations that were deleted between the two listings. */
static struct blocks keep_genuine(struct arena *arena, struct blocks blocks, struct blocks shifted)
{
    struct starts *index = NULL, *starts;
    for (size_t i = 0; i < shifted.count; i++) {
        const char *id = shifted.items[i].id;
        HASH_FIND_STR(index, id, starts);
        if (!starts) {
            starts = ARENA_NEW(arena, struct starts);
            HASH_ADD_KEYPTR(hh, index, id, strlen(id), starts);
        }
        words_add(arena, &starts->texts,
                  first_value(arena, shifted.items[i].lines, "reserve_start"));
    }
    struct blocks kept = {0};
    bool follows_kept = false;
    for (size_t i = 0; i < blocks.count; i++) {
        struct block block = blocks.items[i];
        HASH_FIND_STR(index, block.id, starts);
        if (!starts || starts->taken == starts->texts.count) {
            follows_kept = false;
        } else if (!text_equal(starts->texts.items[starts->taken++],
                               first_value(arena, block.lines, "reserve_start"))) {
            ARENA_PUSH(arena, kept.items, kept.count, block);
            follows_kept = true;
        } else if (follows_kept) {
            kept.items[kept.count - 1].lines.count += block.lines.count;
        }
    }
    HASH_CLEAR(hh, index);
    return kept;
}

static void read_hosts(struct arena *arena, const struct pbs_server *server, struct words lines,
                       struct pbs_reservation *reservation)
{
    struct words vnodes = values_of(arena, lines, "resv_nodes"), hosts = {0};
    const char *select = first_value(arena, lines, "Resource_List.select");
    if (vnodes.count > 1 || values_of(arena, lines, "Resource_List.select").count > 1) {
        /* A user's text may have forged that line, so the reservation's hosts are taken from the
         * nodes. */
        for (const struct pbs_host *host = server->hosts; host; host = host->hh.next)
            if (words_have(host->reservations.items, host->reservations.count, reservation->id))
                words_add(arena, &hosts, arena_strdup(arena, host->name));
    } else {
        reservation->chunks = text_split(arena, select, "+");
        reservation->chunk_hosts = pbs_named_hosts(arena, select);
        if (reservation->chunk_hosts.count != reservation->chunks.count)
            reservation->chunk_hosts.count = 0;
        hosts = pbs_hosts_of(arena, server, vnodes.count ? vnodes.items[0] : "");
        struct words places = values_of(arena, lines, "Resource_List.place");
        if (vnodes.count && places.count <= 1 && !reservation->maintenance)
            reservation->amount =
                pbs_amount_of(arena, server, vnodes.items[0], places.count ? places.items[0] : "",
                              &reservation->is_even);
    }
    /* Once maintenance has cut hosts out of resv_nodes, what is left of that may be garbage. */
    if (reservation->chunk_hosts.count &&
        (reservation->substate == PBS_IN_CONFLICT || !hosts.count)) {
        hosts = (struct words){0};
        for (size_t i = 0; i < reservation->chunk_hosts.count; i++)
            if (pbs_find_host(server, reservation->chunk_hosts.items[i]))
                words_add(arena, &hosts, reservation->chunk_hosts.items[i]);
    }
    hostlist_sort(&hosts);
    reservation->hosts = hosts;
}

static char *read_licenses(struct arena *arena, const struct pbs_server *server, struct words lines)
{
    struct counts counts = counts_read(arena, server->licenses), held = {0};
    for (size_t i = 0; i < counts.count; i++) {
        const char *name = counts.items[i].name;
        counts_add(arena, &held, name,
                   pbs_read_count(
                       first_value(arena, lines, arena_printf(arena, "Resource_List.%s", name))));
    }
    return counts_write(arena, held);
}

static void read_recurrence(struct arena *arena, struct words lines,
                            struct pbs_reservation *reservation)
{
    const char *zone = strstr(last_value(arena, lines, "Variable_List"), "PBS_TZID=");
    uint32_t count = pbs_read_count(last_value(arena, lines, "reserve_count")),
             index = pbs_read_count(last_value(arena, lines, "reserve_index"));
    zone = zone ? zone + strlen("PBS_TZID=") : "UTC";
    reservation->zone = arena_strndup(arena, zone, strcspn(zone, ","));
    reservation->rule = reservation->id[0] == 'S' ? last_value(arena, lines, "reserve_rrule") : "";
    reservation->later_occurrences = count - MIN(count, MAX(index, 1));
}

static struct pbs_reservation read_reservation(struct arena *arena, const struct pbs_server *server,
                                               struct block block)
{
    struct words lines = block.lines;
    const char *state = first_value(arena, lines, "reserve_state"),
               *account = first_value(arena, lines, "Account_Name");
    struct pbs_reservation reservation = {
        .id = block.id,
        .queue = arena_strndup(arena, block.id, strcspn(block.id, ".")),
        .name = first_value(arena, lines, "Reserve_Name"),
        .of_other_site = text_starts(account, PBS_SITE_MARK) &&
                         !text_equal(account + strlen(PBS_SITE_MARK), server->site),
        .maintenance = block.id[0] == 'M',
        .amount = "",
        .licenses = read_licenses(arena, server, lines),
        .is_even = true,
        .substate = pbs_read_count(first_value(arena, lines, "reserve_substate")),
        .start = pbs_read_time(first_value(arena, lines, "reserve_start")),
        .end = pbs_read_time(first_value(arena, lines, "reserve_end")),
        .users = text_split(arena, first_value(arena, lines, "Authorized_Users"), ",")};
    reservation.is_own = !reservation.of_other_site && is_by_daemon(arena, server, lines);
    reservation.leaving =
        (reservation.substate >= PBS_FINISHED && reservation.substate < PBS_DEGRADED) ||
        strstr(state, "DELET") || strstr(state, "FINISHED");
    reservation.substate = strstr(state, "ALTERED") ? PBS_BEING_ALTERED : reservation.substate;
    for (size_t i = 0; i < reservation.users.count; i++)
        reservation.users.items[i][strcspn(reservation.users.items[i], "@")] = '\0';
    words_sort(&reservation.users);
    read_recurrence(arena, lines, &reservation);
    read_hosts(arena, server, lines, &reservation);
    return reservation;
}

static void clear_index(void *pointer)
{
    HASH_CLEAR(hh, ((struct pbs_listing *)pointer)->by_queue);
}

bool pbs_read_reservations(struct arena *arena, const struct pbs_server *server, const char *text,
                           const char *shifted, struct pbs_listing *listing, struct error *error)
{
    struct blocks blocks = split_blocks(arena, text);
    if (blocks.count && !blocks.items[0].id[0])
        return error_set(error, "cannot read what pbs_rstat says: %s",
                         text_shorten(arena, text, 80));
    if (shifted)
        blocks = keep_genuine(arena, blocks, split_blocks(arena, shifted));
    for (size_t i = 0; i < blocks.count; i++) {
        struct pbs_reservation reservation = read_reservation(arena, server, blocks.items[i]);
        /* Leave out a reservation that has no window yet, because it waits for the earliest start,
         * and one after the year 3000. */
        if (reservation.start && reservation.end > reservation.start)
            ARENA_PUSH(arena, listing->items, listing->count, reservation);
        else if (reservation.substate != PBS_UNCONFIRMED && !reservation.leaving &&
                 !reservation.start)
            return error_set(error, "cannot read the window of reservation %s", reservation.id);
    }
    for (size_t i = 0; i < listing->count; i++)
        HASH_ADD_KEYPTR(hh, listing->by_queue, listing->items[i].queue,
                        strlen(listing->items[i].queue), &listing->items[i]);
    arena_defer(arena, clear_index, listing);
    return true;
}

struct pbs_reservation *pbs_find_queue(const struct pbs_listing *listing, const char *queue)
{
    struct pbs_reservation *found;
    HASH_FIND_STR(listing->by_queue, queue, found);
    return found;
}
