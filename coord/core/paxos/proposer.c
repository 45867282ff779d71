#include "paxos/proposer.h"

#include "paxos/acceptor.h"
#include "paxos/commit_broadcast.h"
#include "paxos/learner.h"
#include "paxos/register.h"
#include "paxos/state.h"
#include "paxos/value_cache.h"
#include "runtime/outbox.h"
#include "runtime/review.h"
#include "runtime/task.h"

/* With no write queued, a proposer that gets no quorum gives up after this time. The entry's next
 * review tries again. */
#define GIVE_UP_MS 2000
#define BACKOFF_MS_MAX 800

enum stage {
    STAGE_IDLE, /* no ballot */
    STAGE_ELECTING,
    STAGE_WRITING,
    STAGE_HAS_BALLOT,
};

struct proposer {
    struct task task;
    struct entry *entry;
    enum stage stage;
    struct stamp last; /* the ballot, with the version of its last write */
    uint64_t highest_round;
    int64_t give_up_at, backoff_ms;
    struct link writes;
    struct queued_write *active;

    struct arena *arena; /* holds the fields below, for one election or write */
    struct juries juries;
    struct votes votes;
    Record *record; /* the highest value among the promises, or the one written */
    Bytes bytes;
    struct words others;
};

static void start_election(void *task);

static void unlink_proposer(void *task)
{
    struct proposer *proposer = task;
    proposer->entry->paxos->proposer = NULL;
    review_end_background(proposer->task.core);
    LIST_EACH (struct queued_write, queued, &proposer->writes, link) {
        link_remove(&queued->link);
        queued->proposer = NULL;
    }
    arena_adopt(proposer->task.arena, proposer->arena);
    review_soon(proposer->task.core, proposer->entry);
}

static struct proposer *proposer_of(struct core *core, struct entry *entry)
{
    if (!entry->paxos->proposer) {
        struct proposer *proposer = entry->paxos->proposer =
            task_start(core, NULL, sizeof *proposer);
        proposer->task.unlink = unlink_proposer;
        proposer->entry = entry;
        proposer->arena = arena_create();
        review_begin_background(core);
        task_wake_in(&proposer->task, 0, start_election);
    }
    return entry->paxos->proposer;
}

/* The old stage's data stays valid until the step ends. */
static void begin_stage(struct proposer *proposer, enum stage stage)
{
    arena_adopt(proposer->task.core->arena, proposer->arena);
    proposer->arena = arena_create();
    proposer->stage = stage;
    proposer->votes = (struct votes){0};
    proposer->others = (struct words){0};
    proposer->record = NULL;
    proposer->give_up_at = proposer->task.core->clock->now_ms + GIVE_UP_MS;
}

static void lose_ballot(struct proposer *proposer)
{
    struct core *core = proposer->task.core;
    struct queued_write *active = proposer->active;
    begin_stage(proposer, STAGE_IDLE);
    proposer->active = NULL;
    if (active)
        active->interrupt(active, false);
    proposer->backoff_ms = MIN(proposer->backoff_ms * 2 + 20, BACKOFF_MS_MAX);
    if (!list_is_empty(&proposer->writes)) {
        task_wake_in(&proposer->task, random_draw_between(core, 1, proposer->backoff_ms),
                     start_election);
        return;
    }
    proposer->entry->paxos->election_at =
        core->clock->now_ms + random_draw_between(core, 50, BACKOFF_MS_MAX);
    /* The next election must use a higher round than the one that won. */
    acceptor_raise_promise(proposer->entry, proposer->highest_round);
    task_end(proposer);
}

static void send_to_acceptors(void *task)
{
    struct proposer *proposer = task;
    struct core *core = proposer->task.core;
    /* If jurors have lost their disks meanwhile, the votes so far may be a quorum, and no other
     * vote will come to show that. */
    if (core->clock->now_ms >= proposer->give_up_at &&
        (list_is_empty(&proposer->writes) ||
         juries_have_quorum(core, proposer->juries, &proposer->votes))) {
        lose_ballot(proposer);
        return;
    }
    bool electing = proposer->stage == STAGE_ELECTING;
    Message *message = message_new(core, proposer->entry->id,
                                   electing ? MESSAGE__BODY_PREPARE : MESSAGE__BODY_WRITE);
    if (electing) {
        message->prepare = PB_NEW(core->arena, prepare);
        message->prepare->ballot = stamp_message(core->arena, proposer->last);
        message->prepare->now = core->clock->now;
        JURIES_SET(message->prepare, proposer->juries);
    } else {
        message->write = proposer->bytes;
    }
    struct words members = juries_members(core, proposer->juries);
    for (size_t i = 0; i < members.count; i++) {
        const struct peer *peer = peers_find(core, members.items[i]);
        if (peer && !votes_have(&proposer->votes, peer)) {
            peers_expect(core, peer);
            outbox_send(core, peer, message);
        }
    }
    task_wake_in(&proposer->task, RESEND_MS, send_to_acceptors);
}

static void start_election(void *task)
{
    struct proposer *proposer = task;
    struct core *core = proposer->task.core;
    struct entry *entry = proposer->entry;
    const struct packed_value *highest = register_highest(entry);
    uint64_t round = MAX(MAX(proposer->highest_round, entry->paxos->promise.round),
                         highest ? highest->stamp.round : 0);
    begin_stage(proposer, STAGE_ELECTING);
    proposer->highest_round = round + 1;
    proposer->last = stamp_make(round + 1, core->self->name, core->identity->run, 0);
    /* A ballot must never be used twice, even by a candidate that is no juror and so never promises
     * it. */
    acceptor_raise_promise(entry, round + 1);
    proposer->juries = juries_copy(proposer->arena, register_juries(core, entry));
    if (highest) {
        proposer->record = pb_copy(proposer->arena, value_decode(core, highest->bytes));
        proposer->juries = JURIES_OF(proposer->record);
    }
    if (proposer->juries.n_jury)
        send_to_acceptors(proposer);
    else
        proposer_abandon(proposer);
}

struct stamp proposer_next_stamp(const struct proposer *proposer)
{
    struct stamp next = proposer->last;
    next.version++;
    return next;
}

void proposer_write(struct proposer *proposer, Record *record, struct words others)
{
    struct core *core = proposer->task.core;
    proposer->last = proposer_next_stamp(proposer);
    record->stamp = stamp_message(core->arena, proposer->last);
    /* Every peer that had a part in the earlier values must hear of this one too. */
    const Record *earlier[] = {proposer->record, register_chosen(core, proposer->entry)};
    begin_stage(proposer, STAGE_WRITING);
    words_add_copies(proposer->arena, &proposer->others, others);
    for (size_t i = 0; i < COUNT_OF(earlier); i++) {
        if (!earlier[i])
            continue;
        words_add_copies(proposer->arena, &proposer->others,
                         core->paxos->hooks->audience(core->arena, earlier[i]));
        words_add_copies(proposer->arena, &proposer->others,
                         juries_members(core, JURIES_OF(earlier[i])));
    }
    proposer->bytes = pb_pack(proposer->arena, record);
    const Record *as_others_see_it = value_decode(core, proposer->bytes);
    INVARIANT(as_others_see_it != NULL);
    proposer->record = pb_copy(proposer->arena, as_others_see_it);
    proposer->juries = JURIES_OF(proposer->record);
    send_to_acceptors(proposer);
}

void proposer_write_first(struct core *core, struct entry *entry, const Record *record)
{
    INVARIANT(!entry->paxos->proposer && record->stamp->round == 0 && record->stamp->version == 1);
    struct proposer *proposer = proposer_of(core, entry);
    proposer->last = stamp_ballot(stamp_from(record->stamp));
    proposer_write(proposer, pb_copy(core->arena, record), (struct words){0});
}

void proposer_settle(struct core *core, struct entry *entry, struct stamp stamp)
{
    struct proposer *proposer = proposer_of(core, entry);
    proposer->highest_round = MAX(proposer->highest_round, stamp.round);
    if (proposer->stage != STAGE_IDLE &&
        stamp_before(stamp_ballot(proposer->last), stamp_ballot(stamp)))
        lose_ballot(proposer);
}

/* Gives the ballot to the owner's own next value or to a queued write. Ends if there is neither. */
static void write_next(void *task)
{
    struct proposer *proposer = task;
    struct core *core = proposer->task.core;
    const Record *current = proposer->record;
    bool owns = juries_live_owner(core, current) == core->self;
    if (proposer->last.round == 0) {
        /* Ballot 0 writes the first record and no other. */
        if (list_is_empty(&proposer->writes))
            task_end(proposer);
        else
            start_election(proposer);
        return;
    }
    const struct paxos_hooks *hooks = core->paxos->hooks;
    Record *next =
        owns && !proposer->active ? hooks->next_value(core, proposer->entry, current) : NULL;
    if (next) {
        proposer_write(proposer, next, (struct words){0});
        return;
    }
    if (owns && list_is_empty(&proposer->writes))
        hooks->on_idle(core, proposer->entry, current);
    proposer->active = LIST_FIRST(struct queued_write, &proposer->writes, link);
    if (proposer->active)
        proposer->active->proceed(proposer->active, current);
    else
        task_end(proposer);
}

void proposer_queue(struct core *core, struct entry *entry, struct queued_write *queued)
{
    queued->proposer = proposer_of(core, entry);
    list_append(&queued->proposer->writes, &queued->link);
}

void proposer_leave(struct queued_write *queued, bool cleanly)
{
    struct proposer *proposer = queued->proposer;
    link_remove(&queued->link);
    queued->proposer = NULL;
    if (!proposer || proposer->active != queued)
        return;
    proposer->active = NULL;
    if (proposer->stage != STAGE_HAS_BALLOT)
        return;
    if (cleanly)
        task_wake_in(&proposer->task, 0, write_next);
    else
        lose_ballot(proposer);
}

void proposer_abandon(struct proposer *proposer)
{
    proposer->active = NULL;
    for (struct queued_write *queued;
         (queued = LIST_FIRST(struct queued_write, &proposer->writes, link));) {
        proposer_leave(queued, true);
        queued->interrupt(queued, true);
    }
    task_end(proposer);
}

static void choose_owner(struct proposer *proposer, Record *record)
{
    struct core *core = proposer->task.core;
    const struct peer *owner = juries_live_owner(core, record);
    bool wanted = !owner;
    LIST_EACH (struct queued_write, queued, &proposer->writes, link)
        wanted |= queued->takes_over;
    if (!wanted || owner == core->self || !juries_have_seat(JURIES_OF(record), core->self))
        return;
    if (!text_equal(record->owner, core->self->name))
        core->paxos->hooks->on_takeover(core, record);
    record->owner = pb_text(core->self->name);
}

/* A quorum has promised. Write the highest value again or, if there is none, the recovery value. */
static void on_phase1_done(struct proposer *proposer)
{
    struct core *core = proposer->task.core;
    Record *record = proposer->record ? pb_copy(core->arena, proposer->record)
                                      : core->paxos->hooks->recover_value(core, proposer->entry,
                                                                          proposer->juries);
    if (juries_are_extinct(core, JURIES_OF(record))) {
        if (proposer->record)
            core->paxos->hooks->on_jury_lost(core, proposer->entry, record);
        /* Every peer has promised, so no other jury can be in force. */
        record->n_jury = record->n_next_jury = 0;
        struct juries new_jury =
            juries_wanted(core, record, core->paxos->hooks->audience(core->arena, record));
        JURIES_SET(record, new_jury);
        record->owner = record->jury[0]->peer;
        path_note(core, PATH_JURY_REFOUNDED);
    }
    choose_owner(proposer, record);
    proposer_write(proposer, record, juries_members(core, proposer->juries));
}

static struct proposer *find(struct core *core, const char *id, enum stage stage,
                             const Stamp *stamp)
{
    const struct entry *entry = entry_find(core, id);
    struct proposer *proposer = entry ? entry->paxos->proposer : NULL;
    return proposer && proposer->stage == stage && stamp_equal(proposer->last, stamp_from(stamp))
               ? proposer
               : NULL;
}

void proposer_on_promise(struct core *core, const struct peer *from, const Message *message)
{
    const Promise *promise = message->promise;
    struct proposer *proposer = find(core, message->id, STAGE_ELECTING, promise->ballot);
    if (!proposer)
        return;
    const Record *record = promise->record.len ? value_decode(core, promise->record) : NULL;
    if (promise->record.len && (!record || !text_equal(record->id, message->id)))
        return;
    votes_add(proposer->arena, &proposer->votes, from, from->incarnation);
    bool moved = false;
    if (record && (!proposer->record ||
                   stamp_before(stamp_from(proposer->record->stamp), stamp_from(record->stamp)))) {
        proposer->record = pb_copy(proposer->arena, record);
        moved = !juries_equal(proposer->juries, JURIES_OF(record));
        proposer->juries = JURIES_OF(proposer->record);
    }
    path_note_if(core, PATH_JURY_FOLLOWED, moved);
    if (juries_have_quorum(core, proposer->juries, &proposer->votes))
        on_phase1_done(proposer);
    else if (moved)
        send_to_acceptors(proposer);
}

void proposer_on_accepted(struct core *core, const struct peer *from, const Message *message)
{
    struct proposer *proposer = find(core, message->id, STAGE_WRITING, message->accepted);
    if (!proposer)
        return;
    votes_add(proposer->arena, &proposer->votes, from, from->incarnation);
    if (!juries_have_quorum(core, proposer->juries, &proposer->votes))
        return;
    proposer->stage = STAGE_HAS_BALLOT;
    proposer->backoff_ms = 0;
    task_wake_in(&proposer->task, 0, write_next);
    commit_broadcast_start(core, proposer->entry, proposer->record, proposer->bytes,
                           proposer->others);
    const Record *chosen = proposer->record;
    struct entry *entry = learner_keep(core, chosen, proposer->bytes);
    if (entry)
        learner_end_first_write(entry, chosen);
}

void proposer_on_rejected(struct core *core, const struct peer *from, const Message *message)
{
    (void)from;
    const Rejected *rejected = message->rejected;
    struct proposer *proposer = find(core, message->id, STAGE_ELECTING, rejected->stamp);
    proposer = proposer ? proposer : find(core, message->id, STAGE_WRITING, rejected->stamp);
    if (!proposer)
        return;
    path_note(core, PATH_BALLOT_LOST);
    proposer->highest_round = MAX(proposer->highest_round, rejected->round);
    lose_ballot(proposer);
}

void proposer_on_chosen(struct proposer *proposer, const Record *record)
{
    struct stamp stamp = stamp_from(record->stamp);
    proposer->highest_round = MAX(proposer->highest_round, stamp.round);
    /* With its jury gone no promise will bring this value, and the election would abort it. */
    bool would_miss_it = proposer->stage == STAGE_ELECTING && !proposer->record &&
                         juries_are_extinct(proposer->task.core, proposer->juries);
    if (would_miss_it || (proposer->stage != STAGE_IDLE && stamp_before(proposer->last, stamp)))
        lose_ballot(proposer);
}

bool proposer_is_active(const struct entry *entry)
{
    return entry->paxos->proposer != NULL;
}
