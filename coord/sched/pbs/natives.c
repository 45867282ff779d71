/* PBS's reservations and dedicated time, as natives. */
#include <stdlib.h>
#include <time.h>

#include "base/hostlist.h"
#include "base/id.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "plan/counts.h"
#include "plan/native.h"
#include "sched/pbs/text.h"
#include "series/series.h"

/* How many later occurrences of someone else's standing reservation go into the calendar. */
#define REPEATS_MAX 180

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
    native->amount = reservation->amount;
    native->licenses = reservation->licenses;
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
    expansion->limit = MIN(reservation->later_occurrences, REPEATS_MAX);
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
    } else {
        native->licenses = counts_write(
            arena,
            counts_read(arena, arena_printf(arena, "%s,%s", native->licenses, part->licenses)));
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

static void add_jobs(struct arena *arena, const struct pbs_listing *listing,
                     const Inventory *adopted, Inventory *inventory)
{
    for (size_t i = 0; i < listing->job_count; i++) {
        Job *job = listing->jobs[i];
        const struct pbs_reservation *reservation = pbs_find_queue(listing, job->native);
        char *tag = reservation ? tag_of(arena, reservation, adopted) : "";
        job->native = tag[0] ? tag : job->native;
        PB_ADD(arena, inventory, jobs, job);
    }
}

void pbs_describe(struct arena *arena, const struct pbs_listing *listing, const Inventory *adopted,
                  Inventory *inventory)
{
    struct by_tag *wholes = NULL, *whole;
    for (const struct pbs_reservation *item = listing->items;
         item && item < listing->items + listing->count; item++) {
        char *tag = tag_of(arena, item, adopted);
        if (!tag[0] && !item->leaving && item->substate != PBS_UNCONFIRMED) {
            Native *native = native_of(arena, item);
            native->of_other_site = item->of_other_site;
            PB_ADD(arena, inventory, natives, native);
            add_repeats(arena, item, native, inventory);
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
    add_jobs(arena, listing, adopted, inventory);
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
        /* Past periods stay in the file, and PBS ships it with one. */
        if (native->end > MAX(native->start, time(NULL)))
            PB_ADD(arena, inventory, natives, native);
    }
}
