#include "core/review.h"

#include "base/hash.h"
#include "core/claims.h"
#include "core/create.h"
#include "core/duties.h"
#include "core/entry.h"
#include "core/juror.h"
#include "core/lead.h"
#include "core/learn.h"
#include "core/outbox.h"
#include "core/peers.h"
#include "core/read.h"
#include "core/reconcile.h"

#define BACKGROUND_MAX 512
#define DOUBT_MS 1000
#define ASK_MS 500
#define ASKS_PER_JUROR 3
#define RANK_MS 300
#define RETRY_MS 1000
#define CLEAR_MS_MAX 3600000

/* The wall clock may jump, so an alarm is never trusted for longer than this. */
#define ALARM_CHECK_MS 1000

void review_soon(struct core *core, struct entry *entry)
{
    if (!link_is_listed(&entry->to_review))
        list_append(&core->to_review, &entry->to_review);
}

void review_in_turn(struct core *core, struct entry *entry)
{
    if (!entry->turn.place)
        heap_set(&core->turns, &entry->turn, entry->next_start);
}

void review_doubt_later(struct core *core, struct entry *entry)
{
    entry->ask_at = core->now_ms + DOUBT_MS;
    review_soon(core, entry);
}

void review_owned_by(struct core *core, struct peer *owner, bool audit)
{
    LIST_EACH (struct entry, entry, &owner->owned, of_owner) {
        if (entry->audit_at == NEVER && audit && !entry->duties)
            continue; /* No other peer has a say in it. */
        if (audit)
            entry->audit_at = core->now_ms;
        duties_hasten(core, entry);
        review_in_turn(core, entry);
    }
}

void review_all(struct core *core)
{
    for (struct entry *entry = core->entries; entry; entry = entry->hh.next) {
        entry->audit_at = core->now_ms;
        duties_hasten(core, entry);
        review_in_turn(core, entry);
    }
}

/* The stamp that a chosen record must reach to end this peer's doubt. False if it has none. */
static bool find_doubt(struct core *core, struct entry *entry, struct stamp *stamp)
{
    const Pointer *pointer = entry_pointer(core, entry);
    bool doubts =
        entry->accepted || entry->takes_back || (!entry->chosen && pointer && !pointer->decided);
    *stamp = entry->accepted ? entry->accepted->stamp : (struct stamp){0};
    for (const struct claim *claim = entry->claims; claim; claim = claim->next) {
        if (claim_is_committed(claim))
            continue;
        doubts = true;
        *stamp = stamp_before(*stamp, claim->stamp) ? claim->stamp : *stamp;
    }
    return doubts;
}

/* The owner first, then the jurors by rank, so that all who doubt ask the same one. */
static struct peer *whom_to_ask(struct core *core, struct entry *entry, struct juries juries)
{
    const Record *record = entry_record(core, entry);
    struct peer *owner = record ? juries_live_owner(core, record) : NULL;
    struct words members = juries_members(core, juries), up = {0};
    if (juries_are_extinct(core, juries)) {
        /* Only a lost juror's successor can take the reservation back from its scheduler. */
        struct peer *successor = peers_find(core, juries.jury[0]->peer);
        return successor && !successor->retired ? successor : core->self;
    }
    if (owner)
        words_add(core->arena, &up, owner->name);
    for (size_t i = 0; i < members.count; i++) {
        struct peer *peer = peers_find(core, members.items[i]);
        peers_expect(core, peer);
        if (peer_is_up(peer) && peer != owner)
            words_add(core->arena, &up, peer->name);
    }
    return up.count ? peers_find(core, up.items[entry->asks / ASKS_PER_JUROR % up.count]) : NULL;
}

static void ask_if_in_doubt(struct core *core, struct entry *entry, struct wake *wake)
{
    struct stamp stamp;
    if (!find_doubt(core, entry, &stamp) || create_is_holding(entry))
        return;
    struct juries juries = juror_known_juries(core, entry);
    if (core->now_ms >= entry->ask_at && juries.n_jury && !entry->lead) {
        Message *message = message_new(core, entry->id, MESSAGE__BODY_ASK);
        message->ask = PB_NEW(core->arena, ask);
        message->ask->stamp = stamp_message(core->arena, stamp);
        JURIES_SET(message->ask, juries);
        outbox_send(core, whom_to_ask(core, entry, juries), message);
        core->paths[PATH_CLAIM_ASKED] += entry->claims != NULL;
        entry->asks++;
    }
    if (core->now_ms >= entry->ask_at)
        entry->ask_at = core->now_ms + random_between(&core->random, ASK_MS, ASK_MS * 3 / 2);
    wake_at(wake, entry->ask_at);
}

static void stand(struct core *core, struct entry *entry, const Record *record, int64_t not_before,
                  struct wake *wake)
{
    not_before = MAX(not_before, entry->stand_at);
    if (entry->lead)
        return;
    if (core->now_ms < not_before) {
        wake_at(wake, not_before);
    } else if (juries_are_reachable(core, JURIES_OF(record))) {
        lead_settle(core, entry, (struct stamp){0});
    } else {
        wake_at(wake, core->now_ms + RETRY_MS);
    }
}

static void replace_owner(struct core *core, struct entry *entry, const Record *record,
                          struct wake *wake)
{
    struct juries juries = JURIES_OF(record);
    const struct peer *owner = peers_find(core, record->owner);
    if (!juries_seat(juries, core->self) && !juries_are_extinct(core, juries)) {
        /* The new owner may not know of this peer. */
        entry->audit_at = MIN(entry->audit_at, core->now_ms + RETRY_MS);
        return;
    }
    if (entry->has_natives && !core->scheduler.seen && juries_are_extinct(core, juries)) {
        /* The record is from a backup, and the scheduler may know better. */
        wake_at(wake, core->now_ms + RANK_MS);
        return;
    }
    struct words members = juries_members(core, juries);
    int64_t not_before = owner ? owner->lost_at : 0;
    for (size_t i = 0; i < members.count && !text_equal(members.items[i], core->self->name); i++)
        if (peer_is_up(peers_find(core, members.items[i])) && i < JURY_MAX)
            not_before += RANK_MS;
    stand(core, entry, record, not_before, wake);
}

static void report_trouble(struct core *core, struct entry *entry, const Record *record,
                           struct wake *wake)
{
    Trouble *trouble = claims_trouble(core, entry, record);
    if (!trouble)
        return;
    if (core->now_ms >= entry->report_at) {
        Message *message = message_new(core, entry->id, MESSAGE__BODY_TROUBLE);
        message->trouble = trouble;
        outbox_send(core, peers_find(core, record->owner), message);
        entry->report_at = core->now_ms + RETRY_MS;
    }
    wake_at(wake, entry->report_at);
}

static void audit(struct core *core, struct entry *entry, struct wake *wake)
{
    if (!entry->audit_at || entry->audit_at == NEVER)
        entry->audit_at = core->now_ms + random_between(&core->random, core->config.audit_ms / 2,
                                                        core->config.audit_ms);
    if (entry->auditing)
        return;
    if (core->now_ms >= entry->audit_at)
        read_audit(core, entry);
    else
        wake_at(wake, entry->audit_at);
}

static void review_open(struct core *core, struct entry *entry, const Record *record,
                        struct wake *wake)
{
    const struct peer *owner = juries_live_owner(core, record);
    if (owner != core->self)
        duties_end(entry);
    if (!owner)
        replace_owner(core, entry, record, wake);
    else if (owner == core->self && !entry->lead && duties_review(core, entry, record, wake))
        stand(core, entry, record, 0, wake);
    report_trouble(core, entry, record, wake);
    if (reconcile_awaits_audit(core, entry) && !entry->auditing)
        entry->audit_at = MIN(entry->audit_at ? entry->audit_at : NEVER, core->now_ms + RETRY_MS);
    if (juries_are_local(core, JURIES_OF(record)) && !reconcile_awaits_audit(core, entry))
        entry->audit_at = NEVER;
    else
        audit(core, entry, wake);
}

/* These return false if the entry is gone. */
static bool review_closed(struct core *core, struct entry *entry, int64_t closed_at,
                          struct wake *wake)
{
    duties_end(entry);
    if (core->now < closed_at + core->config.history) {
        wake_at_wall(wake, closed_at + core->config.history);
        return true;
    }
    if (entry->lead || entry->create) {
        wake_at(wake, core->now_ms + RETRY_MS);
        return true;
    }
    core->paths[PATH_FORGOTTEN]++;
    learn_final(core, arena_strdup(core->arena, entry->id));
    return false;
}

/* A scheduler that crashes may bring back a native, and a command that timed out may yet make one.
 * So the entry stays until the scheduler has been seen to have none for a while. */
static bool review_final(struct core *core, struct entry *entry, struct wake *wake)
{
    if (!entry->clear_until || !reconcile_is_clear(core, entry))
        entry->clear_until = core->now_ms + MIN(core->config.history * 1000, CLEAR_MS_MAX);
    if ((core->config.calendar_only ? core->now_ms : core->scheduler.seen_as_of) <
        entry->clear_until) {
        wake_at(wake, MAX(entry->clear_until, core->now_ms + RETRY_MS));
        return true;
    }
    learn_discard_entry(core, entry, true);
    return false;
}

static bool review_pointer(struct core *core, struct entry *entry, struct wake *wake)
{
    const Pointer *pointer = entry_pointer(core, entry);
    if (!pointer || !pointer->decided)
        return true;
    if (!entry->lead && !entry->claims && !entry->accepted && !entry->takes_back &&
        !entry->create && core->now >= pointer->end + core->config.history &&
        juries_are_extinct(core, JURIES_OF(pointer))) {
        learn_discard_entry(core, entry, true);
        return false;
    }
    /* The owner tells the issuer of every write, so that one only needs to ask about a missed end.
     */
    bool is_issuer = text_equal(strchr(entry->id, '.') + 1, core->self->name);
    if (!is_issuer || core->now >= pointer->end)
        audit(core, entry, wake);
    else
        wake_at_wall(wake, pointer->end);
    return true;
}

static void review(struct core *core, struct entry *entry)
{
    struct wake wake = {NEVER, NEVER};
    link_remove(&entry->to_review);
    heap_remove(&core->turns, &entry->turn);
    const Record *record = entry_record(core, entry);
    bool remains = true;
    if (!entry->is_final)
        ask_if_in_doubt(core, entry, &wake);
    if (entry->is_final)
        remains = review_final(core, entry, &wake);
    else if (!record)
        remains = review_pointer(core, entry, &wake);
    else if (record_is_open(record))
        review_open(core, entry, record, &wake);
    else
        remains = review_closed(core, entry, record->closed_at, &wake);
    if (!remains)
        return;
    if (wake.at_ms == NEVER)
        heap_remove(&core->entry_timers, &entry->timer);
    else
        heap_set(&core->entry_timers, &entry->timer, MAX(wake.at_ms, core->now_ms + 1));
    if (wake.wall == NEVER)
        heap_remove(&core->entry_alarms, &entry->alarm);
    else
        heap_set(&core->entry_alarms, &entry->alarm, MAX(wake.wall, core->now + 1));
}

static bool has_capacity(const struct core *core)
{
    return core->turns.count && core->background_count < BACKGROUND_MAX;
}

bool review_next(struct core *core)
{
    struct entry *entry = LIST_FIRST(struct entry, &core->to_review, to_review);
    struct heap_node *node;
    if (entry)
        review(core, entry);
    else if ((node = heap_take(&core->entry_timers, core->now_ms)))
        review_in_turn(core, CONTAINER_OF(node, struct entry, timer));
    else if ((node = heap_take(&core->entry_alarms, core->now)))
        review_in_turn(core, CONTAINER_OF(node, struct entry, alarm));
    else if (has_capacity(core))
        review(core, CONTAINER_OF(heap_first(&core->turns), struct entry, turn));
    else
        return false;
    return true;
}

int64_t review_wake_at(const struct core *core)
{
    if (!list_is_empty(&core->to_review) || has_capacity(core))
        return core->now_ms;
    const struct heap_node *timer = heap_first(&core->entry_timers),
                           *alarm = heap_first(&core->entry_alarms);
    int64_t at = timer ? timer->key : NEVER;
    return alarm ? MIN(at, core->now_ms + MIN(alarm->key * 1000 - core->wall_ms, ALARM_CHECK_MS))
                 : at;
}
