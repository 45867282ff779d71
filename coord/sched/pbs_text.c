/* PBS's reservations and jobs. */
#include "sched/pbs_text.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/hostlist.h"
#include "base/id.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "base/quantity.h"
#include "plan/native.h"
#include "render/json.h"
#include "series/series.h"

/* How many later occurrences of someone else's standing reservation go into the calendar. */
#define REPEATS_MAX 180

/* "Fri Jan 01 08:00:00 2027", or seconds. 0 if it is neither. */
static int64_t read_time(const char *text)
{
    struct tm fields = {0};
    uint64_t seconds = 0;
    if (text_to_number(text, TIME_MAX, &seconds))
        return (int64_t)seconds;
    return strptime(text, "%a %b %d %H:%M:%S %Y", &fields) ? MIN(MAX(timegm(&fields), 0), TIME_MAX)
                                                           : 0;
}

/* The value of a line "KEY = VALUE" of one reservation; "" if there is none. */
static char *attribute(struct arena *arena, struct words lines, const char *key)
{
    size_t length = strlen(key);
    for (size_t i = 1; i < lines.count; i++)
        if (text_starts(lines.items[i], key) && text_starts(lines.items[i] + length, " = "))
            return text_escape(arena, lines.items[i] + length + 3, "");
    return "";
}

static uint64_t number(const char *text)
{
    return MIN(strtoull(text, NULL, 10), UINT32_MAX);
}

static void read_select(struct arena *arena, const char *select,
                        struct pbs_reservation *reservation)
{
    reservation->chunks = text_split(arena, select, "+");
    for (size_t i = 0; i < reservation->chunks.count; i++) {
        struct words parts = text_split(arena, reservation->chunks.items[i], ":");
        for (size_t k = 0; k < parts.count && reservation->chunk_hosts.count == i; k++)
            if (text_starts(parts.items[k], "host="))
                words_add(arena, &reservation->chunk_hosts, parts.items[k] + strlen("host="));
    }
    if (reservation->chunk_hosts.count != reservation->chunks.count)
        reservation->chunk_hosts.count = 0;
}

static struct pbs_reservation read_reservation(struct arena *arena, const struct pbs_server *server,
                                               struct words lines)
{
    char *owner = attribute(arena, lines, "Reserve_Owner"),
         *zone = strstr(attribute(arena, lines, "Variable_List"), "PBS_TZID=");
    const char *state = attribute(arena, lines, "reserve_state");
    struct pbs_reservation reservation = {
        .id = text_escape(arena, text_trim(arena, lines.items[0] + strlen("Resv ID:")), ""),
        .name = attribute(arena, lines, "Reserve_Name"),
        .is_own = text_equal(arena_strndup(arena, owner, strcspn(owner, "@")), server->user),
        .substate = number(attribute(arena, lines, "reserve_substate")),
        .start = read_time(attribute(arena, lines, "reserve_start")),
        .end = read_time(attribute(arena, lines, "reserve_end")),
        .hosts = pbs_hosts_of(arena, server, attribute(arena, lines, "resv_nodes")),
        .users = text_split(arena, attribute(arena, lines, "Authorized_Users"), ","),
        .rule = attribute(arena, lines, "reserve_rrule"),
        .zone = zone ? arena_strndup(arena, zone + strlen("PBS_TZID="),
                                     strcspn(zone + strlen("PBS_TZID="), ","))
                     : "UTC"};
    reservation.queue = arena_strndup(arena, reservation.id, strcspn(reservation.id, "."));
    reservation.maintenance = reservation.id[0] == 'M';
    reservation.leaving =
        (reservation.substate >= PBS_FINISHED && reservation.substate < PBS_DEGRADED) ||
        strstr(state, "DELET") || strstr(state, "FINISHED");
    reservation.substate = strstr(state, "ALTERED") ? PBS_BEING_ALTERED : reservation.substate;
    uint64_t count = number(attribute(arena, lines, "reserve_count")),
             index = number(attribute(arena, lines, "reserve_index"));
    reservation.later_occurrences = (uint32_t)MIN(count - MIN(count, MAX(index, 1)), REPEATS_MAX);
    for (size_t i = 0; i < reservation.users.count; i++)
        reservation.users.items[i][strcspn(reservation.users.items[i], "@")] = '\0';
    words_sort(&reservation.users);
    read_select(arena, attribute(arena, lines, "Resource_List.select"), &reservation);
    /* Once maintenance has cut hosts out of resv_nodes, what is left of that may be garbage. */
    if (reservation.chunk_hosts.count &&
        (reservation.substate == PBS_IN_CONFLICT || !reservation.hosts.count)) {
        reservation.hosts = (struct words){0};
        for (size_t i = 0; i < reservation.chunk_hosts.count; i++)
            if (pbs_find_host(server, reservation.chunk_hosts.items[i]))
                words_add(arena, &reservation.hosts, reservation.chunk_hosts.items[i]);
        hostlist_sort(&reservation.hosts);
    }
    return reservation;
}

bool pbs_read_reservations(struct arena *arena, const struct pbs_server *server, const char *text,
                           struct pbs_listing *listing, struct error *error)
{
    struct words lines = text_split(arena, text, "\n");
    for (size_t first = 0, end; first < lines.count; first = end) {
        for (end = first + 1; end < lines.count && !text_starts(lines.items[end], "Resv ID:");)
            end++;
        if (!text_starts(lines.items[first], "Resv ID:"))
            return error_set(error, "cannot read this line about a reservation: %.80s",
                             lines.items[first]);
        struct pbs_reservation reservation =
            read_reservation(arena, server, (struct words){lines.items + first, end - first});
        /* One that waits for the earliest start that fits has no window yet. */
        if (reservation.start && reservation.end > reservation.start)
            ARENA_PUSH(arena, listing->items, listing->count, reservation);
        else if (reservation.substate != PBS_UNCONFIRMED && !reservation.leaving)
            return error_set(error, "cannot read the window of reservation %s", reservation.id);
    }
    return true;
}

struct by_queue {
    UT_hash_handle hh;
    struct pbs_reservation *reservation;
};

static struct by_queue *index_queues(struct arena *arena, const struct pbs_listing *listing)
{
    struct by_queue *index = NULL;
    for (size_t i = 0; i < listing->count; i++) {
        struct by_queue *entry = ARENA_NEW(arena, struct by_queue);
        entry->reservation = &listing->items[i];
        HASH_ADD_KEYPTR(hh, index, listing->items[i].queue, strlen(listing->items[i].queue), entry);
    }
    return index;
}

static int64_t job_end(struct arena *arena, json_object *item)
{
    struct words parts =
        text_split(arena, json_get_text(json_get(item, "Resource_List"), "walltime"), ":");
    int64_t start = read_time(json_get_text(item, "stime")), length = 0;
    for (size_t i = 0; i < MIN(parts.count, 3); i++)
        length = length * 60 + (int64_t)number(parts.items[i]);
    return start && length ? MIN(start + length, TIME_MAX) : TIME_MAX;
}

static void read_job(struct arena *arena, const struct pbs_server *server, const char *id,
                     json_object *item, struct pbs_reservation *reservation,
                     struct pbs_listing *listing)
{
    static char *const states[] = {"running", "exiting", "suspended", "suspended",
                                   "pending", "held",    "pending",   "pending"};
    static const char letters[] = "RESUQHWT";
    char letter = json_get_text(item, "job_state")[0];
    const char *known = letter ? strchr(letters, letter) : NULL,
               *owner = json_get_text(item, "Job_Owner");
    bool runs = known && known - letters < 4, is_array = strstr(id, "[]"),
         is_element = !is_array && strchr(id, '[');
    /* An array that has begun cannot be moved, and its elements only move with it. */
    if (reservation && (runs || letter == 'B'))
        reservation->running++;
    else if (reservation && known && !is_element)
        words_add(arena, &reservation->queued, id);
    if (!known || is_array || (!runs && !reservation))
        return;
    Job *job = PB_NEW(arena, job);
    job->alias = text_escape(arena, id, "");
    job->id = arena_strndup(arena, job->alias, strcspn(job->alias, "."));
    job->user = text_escape(arena, arena_strndup(arena, owner, strcspn(owner, "@")), "");
    job->state = states[known - letters];
    job->stuck = job->running = runs;
    job->nodes =
        runs ? hostlist_fold(arena, pbs_hosts_of(arena, server, json_get_text(item, "exec_vnode")),
                             HOSTLIST_SHORT)
             : "";
    job->end = job_end(arena, item);
    job->end = reservation ? MIN(job->end, reservation->end) : job->end;
    job->native = reservation ? reservation->queue : "";
    ARENA_PUSH(arena, listing->jobs, listing->job_count, job);
}

bool pbs_read_jobs(struct arena *arena, const struct pbs_server *server, const char *text,
                   struct pbs_listing *listing, struct error *error)
{
    json_object *root = json_read(arena, text), *jobs = json_get(root, "Jobs");
    if (text[0] && !root)
        return error_set(error, "cannot read what qstat says of the jobs: it is not JSON");
    struct words ids = json_keys(arena, jobs);
    struct by_queue *index = index_queues(arena, listing), *found;
    for (size_t i = 0; i < ids.count; i++) {
        json_object *item = json_get(jobs, ids.items[i]);
        const char *queue = json_get_text(item, "queue");
        HASH_FIND_STR(index, queue, found);
        read_job(arena, server, ids.items[i], item, found ? found->reservation : NULL, listing);
    }
    HASH_CLEAR(hh, index);
    return true;
}

/* "" if it is someone else's. */
static char *tag_of(struct arena *arena, const struct pbs_reservation *reservation,
                    const Inventory *adopted)
{
    char id[ID_LENGTH_MAX + 1], *tag = native_adopter(adopted, reservation->queue);
    char *name = text_replace(arena, reservation->name, PBS_PARKED, "");
    return tag                                                                      ? tag
           : reservation->is_own && !reservation->rule[0] && id_of_native(name, id) ? name
                                                                                    : "";
}

static Native *native_of(struct arena *arena, const struct pbs_reservation *reservation)
{
    Native *native = PB_NEW(arena, native);
    native->name = reservation->queue;
    native->nodes = hostlist_fold(arena, reservation->hosts, HOSTLIST_SHORT);
    native->start = reservation->start;
    native->end = reservation->end;
    native->maintenance = reservation->maintenance;
    native->repeats = reservation->rule[0] != '\0';
    native->approximate = true;
    PB_SET_WORDS(native->access, users, reservation->users);
    return native;
}

/* PBS shows only the next occurrence, so the later ones are taken to be on the same hosts. */
static void add_repeats(struct arena *arena, const struct pbs_reservation *reservation,
                        const Native *first, Inventory *inventory)
{
    struct error error;
    Expansion *expansion = PB_NEW(arena, expansion);
    *expansion->series = (Series){.base = expansion->series->base,
                                  .rule = "",
                                  .zone = reservation->zone,
                                  .first_start = first->start,
                                  .duration = first->end - first->start,
                                  .booked_until = first->start + 1};
    expansion->until = TIME_MAX;
    expansion->limit = reservation->later_occurrences;
    if (!expansion->limit ||
        !series_set_rule(arena, expansion->series, reservation->rule, &error) ||
        !series_expand(arena, expansion, &error))
        return;
    for (size_t i = 0; i < expansion->n_starts; i++) {
        Native *again = arena_memdup(arena, first, sizeof *first);
        again->start = expansion->starts[i];
        again->end = MIN(again->start + expansion->series->duration, TIME_MAX);
        PB_ADD(arena, inventory, natives, again);
    }
}

struct by_tag {
    UT_hash_handle hh;
    Native *native;
    struct words hosts;
};

static void add_piece(struct arena *arena, struct by_tag *whole,
                      const struct pbs_reservation *reservation)
{
    Native *native = whole->native, *part = native_of(arena, reservation);
    if (strstr(reservation->name, PBS_PARKED) || reservation->substate == PBS_UNCONFIRMED) {
        native->untidy = true;
        return;
    }
    if (!native->n_pieces) {
        part->tag = native->tag;
        part->untidy = native->untidy;
        *native = *part;
    }
    bool both_begin = MAX(part->start, native->start) <= time(NULL) + NATIVE_LATE_SECONDS;
    native->untidy |= (!both_begin && llabs(part->start - native->start) > native->maintenance) ||
                      llabs(part->end - native->end) > native->maintenance ||
                      !pb_equal(arena, part->access, native->access);
    Piece *piece = PB_NEW(arena, piece);
    piece->name = part->name;
    piece->nodes = part->nodes;
    PB_ADD(arena, native, pieces, piece);
    words_add_copies(arena, &whole->hosts, reservation->hosts);
}

void pbs_describe(struct arena *arena, const struct pbs_listing *listing, const Inventory *adopted,
                  Inventory *inventory)
{
    struct by_tag *wholes = NULL, *whole;
    for (const struct pbs_reservation *item = listing->items;
         item && item < listing->items + listing->count; item++) {
        char *tag = tag_of(arena, item, adopted);
        if (!tag[0] && !item->leaving && item->substate != PBS_UNCONFIRMED) {
            PB_ADD(arena, inventory, natives, native_of(arena, item));
            add_repeats(arena, item, inventory->natives[inventory->n_natives - 1], inventory);
        }
        if (!tag[0] || item->leaving)
            continue;
        HASH_FIND_STR(wholes, tag, whole);
        if (!whole) {
            whole = ARENA_NEW(arena, struct by_tag);
            whole->native = native_of(arena, item);
            whole->native->tag = tag;
            whole->native->name = "";
            whole->native->maintenance = tag[0] == 'M';
            HASH_ADD_KEYPTR(hh, wholes, tag, strlen(tag), whole);
            PB_ADD(arena, inventory, natives, whole->native);
        }
        add_piece(arena, whole, item);
    }
    for (whole = wholes; whole; whole = whole->hh.next) {
        size_t listed = whole->hosts.count;
        hostlist_sort(&whole->hosts);
        whole->native->untidy |= whole->hosts.count < listed;
        whole->native->nodes = hostlist_fold(arena, whole->hosts, HOSTLIST_SHORT);
    }
    HASH_CLEAR(hh, wholes);
    struct by_queue *index = index_queues(arena, listing), *found;
    for (size_t i = 0; i < listing->job_count; i++) {
        Job *job = listing->jobs[i];
        HASH_FIND_STR(index, job->native, found);
        char *tag = found ? tag_of(arena, found->reservation, adopted) : "";
        job->native = tag[0] ? tag : job->native;
        PB_ADD(arena, inventory, jobs, job);
    }
    HASH_CLEAR(hh, index);
}

void pbs_read_dedicated_time(struct arena *arena, const char *text, Inventory *inventory)
{
    struct words lines = text_split(arena, text, "\n"), all = {0};
    PB_EACH (NodeGroup, group, inventory, groups)
        words_add(arena, &all, group->nodes);
    for (size_t i = 0; i < lines.count; i++) {
        struct tm from = {.tm_isdst = -1}, to = from;
        const char *rest = strptime(lines.items[i], " %m/%d/%Y %H:%M", &from);
        if (!rest || !strptime(rest, " %m/%d/%Y %H:%M", &to))
            continue;
        /* PBS takes a year of two digits too. */
        from.tm_year += from.tm_year < -1800 ? 2000 : 0;
        to.tm_year += to.tm_year < -1800 ? 2000 : 0;
        Native *native = PB_NEW(arena, native);
        native->name = "(dedicated time)";
        native->nodes = text_join(arena, all.items, all.count, ",");
        native->start = MIN(MAX(mktime(&from), 0), TIME_MAX);
        native->end = MIN(MAX(mktime(&to), 0), TIME_MAX);
        native->maintenance = native->repeats = true;
        PB_ADD(arena, inventory, natives, native);
    }
}
