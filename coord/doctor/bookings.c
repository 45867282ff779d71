/* Dry runs of bookings. Each partition then asks its own scheduler, as its own daemon's
 * user, about that user's rights and about the users who are named. */
#include "base/invariant.h"
#include "base/quantity.h"
#include "doctor/checks.h"
#include "plan/record.h"

#define RESERVATIONS_TRIED_MAX 50

/* One node for a minute, as soon as one is free. An empty access stands for the caller. */
static const Failure *try_booking(struct doctor *doctor, const char *partition,
                                  const Access *access)
{
    Request *request = client_request(doctor->arena, REQUEST__BODY_CREATE, "");
    Create *create = request->create = PB_NEW(doctor->arena, create);
    Slot *slot = PB_NEW(doctor->arena, slot);
    Share *share = PB_NEW(doctor->arena, share);
    slot->start = doctor->now;
    slot->end = doctor->now + MINUTE;
    share->partition = pb_text(partition);
    share->count = 1;
    PB_ADD(doctor->arena, create, slots, slot);
    PB_ADD(doctor->arena, create->spec->need, shares, share);
    create->spec->access = pb_copy(doctor->arena, access);
    create->spec->reason = "resv doctor";
    request->dry_run = create->earliest = true;
    return client_send(doctor->client, doctor->arena, request)->failure;
}

/* Every scheduler takes root. So if that fails too, the users are not the cause. */
static bool takes_root(struct doctor *doctor, const char *partition)
{
    Access *access = PB_NEW(doctor->arena, access);
    PB_ADD(doctor->arena, access, users, "root");
    return !try_booking(doctor, partition, access)->status;
}

static bool is_about_the_caller(const Failure *failure)
{
    return text_equal(failure->code, "not_allowed") || text_equal(failure->code, "not_admitted");
}

static char *in_one_line(struct doctor *doctor, const char *message)
{
    return text_replace(doctor->arena, text_replace(doctor->arena, message, "\n  ", "; "), "\n",
                        ". ");
}

/* A peer is skipped if it has a problem that is reported already, or no scheduler to ask. */
static bool can_try(const struct doctor *doctor, const PeerStatus *peer)
{
    return peer->up && !peer->retired && !peer->scheduler_error[0] && !peer->store_error[0] &&
           peer->node_count && !scheduler_is_calendar_only(peer->scheduler) &&
           !(doctor->lacks_rights && text_equal(peer->name, doctor->config->core.partition));
}

struct trial {
    const char *partition;
    const Access *access;
};

struct trials {
    struct trial *items;
    size_t count;
};

/* False if this booking has been tried, or the limit on trials is reached. */
static bool is_new(struct arena *arena, struct trials *trials, struct trial trial)
{
    bool is_known = trials->count >= RESERVATIONS_TRIED_MAX;
    for (size_t i = 0; i < trials->count && !is_known; i++)
        is_known = text_equal(trials->items[i].partition, trial.partition) &&
                   pb_equal(arena, trials->items[i].access, trial.access);
    if (!is_known)
        ARENA_PUSH(arena, trials->items, trials->count, trial);
    return !is_known;
}

/* An association that is removed later leaves the reservation in place, and of no use. */
static void try_again(struct doctor *doctor, const Record *record, struct words partitions,
                      struct trials *trials)
{
    const Access *access = record->spec->access;
    struct words own = record_partitions(doctor->arena, record);
    for (size_t i = 0; record->spec->kind != KIND__MAINTENANCE && i < own.count; i++) {
        if (!words_have(partitions.items, partitions.count, own.items[i]) ||
            !is_new(doctor->arena, trials, (struct trial){own.items[i], access}))
            continue;
        const Failure *failure = try_booking(doctor, own.items[i], access);
        if (text_equal(failure->code, "does_not_fit") && takes_root(doctor, own.items[i]))
            doctor_report(doctor, "access_lost",
                          "give them access again, or name others with 'resv alter --users'",
                          "the users of %s can no longer run jobs on %s: %s", record->id,
                          own.items[i], in_one_line(doctor, failure->message));
    }
}

void doctor_try_bookings(struct doctor *doctor, const Reply *status, Record *const *records,
                         size_t count)
{
    struct words tried = {0};
    struct trials trials = {0};
    PB_EACH (PeerStatus, peer, status, peers) {
        if (!can_try(doctor, peer))
            continue;
        const Failure *failure = try_booking(doctor, peer->name, doctor->access);
        if (failure->status == FAILURE__STATUS__BAD_INPUT) {
            doctor->findings.failed = PB_NEW(doctor->arena, reply);
            failure_bad_input(doctor->arena, doctor->findings.failed->failure, "%s",
                              failure->message);
            return;
        }
        if (is_about_the_caller(failure)) {
            doctor->findings.is_partial = true;
            doctor_note(doctor, "not_checked", "no booking could be tried: %s", failure->message);
            return;
        }
        if (failure->status)
            doctor_report(doctor, "cannot_book",
                          "give the users or the daemon the access that it names; if jobs with no "
                          "time limit have every node, give the queues a limit",
                          "a booking of one node on %s would fail: %s", peer->name,
                          in_one_line(doctor, failure->message));
        words_add(doctor->arena, &tried, peer->name);
    }
    for (size_t i = 0; i < count; i++)
        try_again(doctor, records[i], tried, &trials);
}
