#include "core/lead.h"

#include "base/hash.h"
#include "core/chronicle.h"
#include "core/decode.h"
#include "core/duties.h"
#include "core/entry.h"
#include "core/juror.h"
#include "core/learn.h"
#include "core/outbox.h"
#include "core/peers.h"
#include "core/review.h"
#include "core/takeback.h"

/* With no client waiting, a lead that gets no majority gives up. Its entry's review tries again. */
#define PATIENCE_MS 2000
#define BACKOFF_MS_MAX 800

enum stage {
    STAGE_RESTING, /* no ballot */
    STAGE_ELECTING,
    STAGE_WRITING,
    STAGE_LEADING,
};

struct lead {
    struct task task;
    struct entry *entry;
    enum stage stage;
    struct stamp last; /* the ballot, with the version of its last write */
    uint64_t highest_round;
    int64_t give_up_at, backoff_ms;
    struct link turns;
    struct turn *active;

    struct arena *arena; /* of the rest, which lasts for one election or write */
    struct juries juries;
    struct votes votes;
    Record *record; /* the highest that was promised, or the one written */
    Bytes bytes;
    struct words others;
};

static void stand(void *task);

static void unlink_lead(void *task)
{
    struct lead *lead = task;
    lead->entry->lead = NULL;
    lead->task.core->background_count--;
    LIST_EACH (struct turn, turn, &lead->turns, link) {
        link_remove(&turn->link);
        turn->lead = NULL;
    }
    arena_adopt(lead->task.arena, lead->arena);
    review_soon(lead->task.core, lead->entry);
}

static struct lead *lead_of(struct core *core, struct entry *entry)
{
    if (!entry->lead) {
        struct lead *lead = entry->lead = task_start(core, NULL, sizeof *lead);
        lead->task.unlink = unlink_lead;
        lead->entry = entry;
        lead->arena = arena_create();
        core->background_count++;
        task_wake_in(&lead->task, 0, stand);
    }
    return entry->lead;
}

/* What the old stage had stays valid until the step ends. */
static void begin_stage(struct lead *lead, enum stage stage)
{
    arena_adopt(lead->task.core->arena, lead->arena);
    lead->arena = arena_create();
    lead->stage = stage;
    lead->votes = (struct votes){0};
    lead->others = (struct words){0};
    lead->record = NULL;
    lead->give_up_at = lead->task.core->now_ms + PATIENCE_MS;
}

static void lose_ballot(struct lead *lead)
{
    struct core *core = lead->task.core;
    struct turn *active = lead->active;
    begin_stage(lead, STAGE_RESTING);
    lead->active = NULL;
    if (active)
        active->interrupt(active, false);
    lead->backoff_ms = MIN(lead->backoff_ms * 2 + 20, BACKOFF_MS_MAX);
    if (!list_is_empty(&lead->turns)) {
        task_wake_in(&lead->task, random_between(&core->random, 1, lead->backoff_ms), stand);
        return;
    }
    lead->entry->stand_at = core->now_ms + random_between(&core->random, 50, BACKOFF_MS_MAX);
    /* The next try must outbid the round that won. Promising more than was asked is always safe. */
    struct stamp floor = stamp_make(lead->highest_round, "", 0, 0);
    if (stamp_before(lead->entry->promise, floor))
        lead->entry->promise = floor;
    task_end(lead);
}

static void solicit(void *task)
{
    struct lead *lead = task;
    struct core *core = lead->task.core;
    if (core->now_ms >= lead->give_up_at && list_is_empty(&lead->turns)) {
        lose_ballot(lead);
        return;
    }
    bool electing = lead->stage == STAGE_ELECTING;
    Message *message =
        message_new(core, lead->entry->id, electing ? MESSAGE__BODY_PREPARE : MESSAGE__BODY_WRITE);
    if (electing) {
        message->prepare = PB_NEW(core->arena, prepare);
        message->prepare->ballot = stamp_message(core->arena, lead->last);
        JURIES_SET(message->prepare, lead->juries);
    } else {
        message->write = lead->bytes;
    }
    struct words members = juries_members(core, lead->juries);
    for (size_t i = 0; i < members.count; i++) {
        struct peer *peer = peers_find(core, members.items[i]);
        if (peer && !votes_have(&lead->votes, peer)) {
            peers_expect(core, peer);
            outbox_send(core, peer, message);
        }
    }
    task_wake_in(&lead->task, RESEND_MS, solicit);
}

static void stand(void *task)
{
    struct lead *lead = task;
    struct core *core = lead->task.core;
    struct entry *entry = lead->entry;
    const struct copy *highest = entry_highest(entry);
    uint64_t round =
        MAX(MAX(lead->highest_round, entry->promise.round), highest ? highest->stamp.round : 0);
    begin_stage(lead, STAGE_ELECTING);
    lead->highest_round = round + 1;
    lead->last = stamp_make(round + 1, core->self->name, core->identity.run, 0);
    /* A ballot is used once, even by a candidate that is no juror and so never promises it. */
    entry->promise = stamp_make(round + 1, "", 0, 0);
    lead->juries = juries_copy(lead->arena, juror_known_juries(core, entry));
    if (highest) {
        lead->record = pb_copy(lead->arena, decode_record(core, highest->bytes));
        lead->juries = JURIES_OF(lead->record);
    }
    if (lead->juries.n_jury)
        solicit(lead);
    else
        lead_abandon(lead);
}

struct stamp lead_next_stamp(const struct lead *lead)
{
    struct stamp next = lead->last;
    next.version++;
    return next;
}

void lead_write(struct lead *lead, Record *record, struct words others)
{
    struct core *core = lead->task.core;
    lead->last = lead_next_stamp(lead);
    record->stamp = stamp_message(core->arena, lead->last);
    /* Whoever had a part in what this write follows must hear of it too. */
    const Record *earlier[] = {lead->record, entry_record(core, lead->entry)};
    begin_stage(lead, STAGE_WRITING);
    words_add_copies(lead->arena, &lead->others, others);
    for (size_t i = 0; i < COUNT_OF(earlier); i++) {
        if (!earlier[i])
            continue;
        words_add_copies(lead->arena, &lead->others, record_partitions(core->arena, earlier[i]));
        words_add_copies(lead->arena, &lead->others, juries_members(core, JURIES_OF(earlier[i])));
    }
    lead->bytes = pb_pack(lead->arena, record);
    const Record *as_others_see_it = decode_record(core, lead->bytes);
    INVARIANT(as_others_see_it != NULL);
    lead->record = pb_copy(lead->arena, as_others_see_it);
    lead->juries = JURIES_OF(lead->record);
    solicit(lead);
}

void lead_write_first(struct core *core, struct entry *entry, const Record *record)
{
    INVARIANT(!entry->lead && record->stamp->round == 0 && record->stamp->version == 1);
    struct lead *lead = lead_of(core, entry);
    lead->last = stamp_ballot(stamp_from(record->stamp));
    lead_write(lead, pb_copy(core->arena, record), (struct words){0});
}

void lead_settle(struct core *core, struct entry *entry, struct stamp stamp)
{
    struct lead *lead = lead_of(core, entry);
    lead->highest_round = MAX(lead->highest_round, stamp.round);
    if (lead->stage != STAGE_RESTING && stamp_before(stamp_ballot(lead->last), stamp_ballot(stamp)))
        lose_ballot(lead);
}

/* Lets the next turn or duty have the ballot, or ends the lead if there is none. */
static void carry_on(void *task)
{
    struct lead *lead = task;
    struct core *core = lead->task.core;
    const Record *current = lead->record;
    bool owns = juries_live_owner(core, current) == core->self;
    if (lead->last.round == 0) {
        /* Ballot 0 writes the first record and no other. */
        if (list_is_empty(&lead->turns))
            task_end(lead);
        else
            stand(lead);
        return;
    }
    Record *duty = owns && !lead->active ? duties_draft(core, lead->entry, current, true) : NULL;
    if (duty) {
        lead_write(lead, duty, (struct words){0});
        return;
    }
    if (owns && list_is_empty(&lead->turns))
        duties_launch(core, lead->entry, current);
    lead->active = LIST_FIRST(struct turn, &lead->turns, link);
    if (lead->active)
        lead->active->proceed(lead->active, current);
    else
        task_end(lead);
}

void lead_queue(struct core *core, struct entry *entry, struct turn *turn)
{
    turn->lead = lead_of(core, entry);
    list_append(&turn->lead->turns, &turn->link);
}

void lead_leave(struct turn *turn, bool cleanly)
{
    struct lead *lead = turn->lead;
    link_remove(&turn->link);
    turn->lead = NULL;
    if (!lead || lead->active != turn)
        return;
    lead->active = NULL;
    if (lead->stage != STAGE_LEADING)
        return;
    if (cleanly)
        task_wake_in(&lead->task, 0, carry_on);
    else
        lose_ballot(lead);
}

void lead_abandon(struct lead *lead)
{
    lead->active = NULL;
    for (struct turn *turn; (turn = LIST_FIRST(struct turn, &lead->turns, link));) {
        lead_leave(turn, true);
        turn->interrupt(turn, true);
    }
    task_end(lead);
}

static Record *draft_abort(struct lead *lead)
{
    struct core *core = lead->task.core;
    Record *record = PB_NEW(core->arena, record);
    record->id = lead->entry->id;
    record->phase = PHASE__ABORTED;
    record->closed_at = core->now;
    record->owner = core->self->name;
    JURIES_SET(record, lead->juries);
    core->paths[PATH_ABORTED_BY_JURY]++;
    return record;
}

static void choose_owner(struct lead *lead, Record *record)
{
    struct core *core = lead->task.core;
    struct peer *owner = juries_live_owner(core, record);
    bool wanted = !owner;
    LIST_EACH (struct turn, turn, &lead->turns, link)
        wanted |= turn->takes_over;
    if (!wanted || owner == core->self || !juries_seat(JURIES_OF(record), core->self))
        return;
    if (record_is_open(record) && !text_equal(record->owner, core->self->name)) {
        core->paths[PATH_OWNER_REPLACED]++;
        chronicle_deed(
            core, record, NULL, "elect",
            arena_printf(core->arena, "%s takes over from %s", core->self->name, record->owner));
    }
    record->owner = core->self->name;
}

/* A majority has promised: write the highest record again, or abort if there is none. */
static void take_office(struct lead *lead)
{
    struct core *core = lead->task.core;
    Record *record = lead->record ? pb_copy(core->arena, lead->record)
                                  : takeback_draft(core, lead->entry, lead->juries);
    record = record ? record : draft_abort(lead);
    if (juries_are_extinct(core, JURIES_OF(record))) {
        if (lead->record)
            takeback_follow(core, lead->entry, record);
        /* Every peer has promised, so no other jury can be in force. */
        record->n_jury = record->n_next_jury = 0;
        struct juries founded = juries_wanted(core, record, record_partitions(core->arena, record));
        JURIES_SET(record, founded);
        record->owner = record->jury[0]->peer;
        core->paths[PATH_JURY_REFOUNDED]++;
    }
    choose_owner(lead, record);
    lead_write(lead, record, juries_members(core, lead->juries));
}

static struct lead *find(struct core *core, const char *id, enum stage stage, const Stamp *stamp)
{
    const struct entry *entry = entry_find(core, id);
    struct lead *lead = entry ? entry->lead : NULL;
    return lead && lead->stage == stage && stamp_equal(lead->last, stamp_from(stamp)) ? lead : NULL;
}

void lead_on_promise(struct core *core, struct peer *from, const Message *message)
{
    const Promise *promise = message->promise;
    struct lead *lead = find(core, message->id, STAGE_ELECTING, promise->ballot);
    if (!lead)
        return;
    const Record *record = promise->record.len ? decode_record(core, promise->record) : NULL;
    if (promise->record.len && (!record || !text_equal(record->id, message->id)))
        return;
    votes_add(lead->arena, &lead->votes, from, from->incarnation);
    bool moved = false;
    if (record && (!lead->record ||
                   stamp_before(stamp_from(lead->record->stamp), stamp_from(record->stamp)))) {
        lead->record = pb_copy(lead->arena, record);
        moved = !juries_equal(lead->juries, JURIES_OF(record));
        lead->juries = JURIES_OF(lead->record);
    }
    core->paths[PATH_JURY_FOLLOWED] += moved;
    if (juries_agree(core, lead->juries, &lead->votes))
        take_office(lead);
    else if (moved)
        solicit(lead);
}

void lead_on_accepted(struct core *core, struct peer *from, const Message *message)
{
    struct lead *lead = find(core, message->id, STAGE_WRITING, message->accepted);
    if (!lead)
        return;
    votes_add(lead->arena, &lead->votes, from, from->incarnation);
    if (!juries_agree(core, lead->juries, &lead->votes))
        return;
    lead->stage = STAGE_LEADING;
    lead->backoff_ms = 0;
    task_wake_in(&lead->task, 0, carry_on);
    learn_tell(core, lead->entry, lead->record, lead->bytes, lead->others);
    learn_chosen(core, lead->record, lead->bytes);
}

void lead_on_rejected(struct core *core, struct peer *from, const Message *message)
{
    (void)from;
    const Rejected *rejected = message->rejected;
    struct lead *lead = find(core, message->id, STAGE_ELECTING, rejected->stamp);
    lead = lead ? lead : find(core, message->id, STAGE_WRITING, rejected->stamp);
    if (!lead)
        return;
    core->paths[PATH_BALLOT_LOST]++;
    lead->highest_round = MAX(lead->highest_round, rejected->round);
    lose_ballot(lead);
}

void lead_on_chosen(struct lead *lead, const Record *record)
{
    struct stamp stamp = stamp_from(record->stamp);
    lead->highest_round = MAX(lead->highest_round, stamp.round);
    if (lead->stage != STAGE_RESTING && stamp_before(lead->last, stamp))
        lose_ballot(lead);
}
