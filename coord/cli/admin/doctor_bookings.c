/* doctor: dry runs of bookings. Each partition then asks its own scheduler, as its own daemon's
 * user, about that user's rights and about the users who are named. */
#include "base/invariant.h"
#include "base/quantity.h"
#include "cli/admin/doctor.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "plan/record.h"

#define RESERVATIONS_TRIED_MAX 50

/* One node for a minute, as soon as one is free. An empty access stands for the caller. */
static const Failure *try_booking(struct cli *cli, const char *partition, const Access *access)
{
    Request *request = client_request(cli->arena, REQUEST__BODY_CREATE, "");
    Create *create = request->create = PB_NEW(cli->arena, create);
    Slot *slot = PB_NEW(cli->arena, slot);
    Share *share = PB_NEW(cli->arena, share);
    slot->start = cli->now;
    slot->end = cli->now + MINUTE;
    share->partition = pb_text(partition);
    share->count = 1;
    PB_ADD(cli->arena, create, slots, slot);
    PB_ADD(cli->arena, create->spec->need, shares, share);
    create->spec->access = pb_copy(cli->arena, access);
    create->spec->reason = "resv doctor";
    request->dry_run = create->earliest = true;
    return ask_and_see(cli, request)->failure;
}

/* Every scheduler takes root. So if that fails too, the users are not the cause. */
static bool takes_root(struct cli *cli, const char *partition)
{
    Access *access = PB_NEW(cli->arena, access);
    PB_ADD(cli->arena, access, users, "root");
    return !try_booking(cli, partition, access)->status;
}

static bool is_about_the_caller(const Failure *failure)
{
    return text_equal(failure->code, "not_allowed") || text_equal(failure->code, "not_admitted");
}

static char *in_one_line(struct cli *cli, const char *message)
{
    return text_replace(cli->arena, text_replace(cli->arena, message, "\n  ", "; "), "\n", ". ");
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
    struct cli *cli = doctor->cli;
    const Access *access = record->spec->access;
    struct words own = record_partitions(cli->arena, record);
    for (size_t i = 0; record->spec->kind != KIND__MAINTENANCE && i < own.count; i++) {
        if (!words_have(partitions.items, partitions.count, own.items[i]) ||
            !is_new(cli->arena, trials, (struct trial){own.items[i], access}))
            continue;
        const Failure *failure = try_booking(cli, own.items[i], access);
        if (text_equal(failure->code, "does_not_fit") && takes_root(cli, own.items[i]))
            doctor_report(doctor, "access_lost",
                          "give them access again, or name others with 'resv alter --users'",
                          "the users of %s can no longer run jobs on %s: %s", record->id,
                          own.items[i], in_one_line(cli, failure->message));
    }
}

void doctor_try_bookings(struct doctor *doctor, const Reply *status, Record *const *records,
                         size_t count)
{
    struct cli *cli = doctor->cli;
    Access *access = PB_NEW(cli->arena, access);
    struct words tried = {0};
    struct trials trials = {0};
    PB_SET_WORDS(access, users, input_names(cli, FLAG_USERS));
    PB_SET_WORDS(access, accounts, input_names(cli, FLAG_ACCOUNTS));
    PB_EACH (PeerStatus, peer, status, peers) {
        if (!can_try(doctor, peer))
            continue;
        const Failure *failure = try_booking(cli, peer->name, access);
        if (failure->status == FAILURE__STATUS__BAD_INPUT)
            cli_bad_input(cli, "%s", failure->message);
        if (is_about_the_caller(failure)) {
            doctor->is_partial = true;
            doctor_note(doctor, "not_checked", "no booking could be tried: %s", failure->message);
            return;
        }
        if (failure->status)
            doctor_report(doctor, "cannot_book",
                          "give the users or the daemon the access that it names; if jobs with no "
                          "time limit have every node, give the queues a limit",
                          "a booking of one node on %s would fail: %s", peer->name,
                          in_one_line(cli, failure->message));
        words_add(cli->arena, &tried, peer->name);
    }
    for (size_t i = 0; i < count; i++)
        try_again(doctor, records[i], tried, &trials);
}
