#include "api/create.h"

#include "api/indexes.h"
#include "api/rights.h"
#include "api/state.h"
#include "api/user_count.h"
#include "api/validate.h"
#include "owner/amend.h"
#include "owner/gather.h"
#include "owner/history.h"
#include "owner/lifecycle.h"
#include "partition/inventory.h"
#include "paxos/learner.h"
#include "paxos/proposer.h"
#include "paxos/read.h"
#include "paxos/register.h"
#include "placement/booking.h"
#include "placement/plans.h"
#include "placement/refusal.h"
#include "plan/record.h"
#include "plan/spec.h"
#include "plan/update.h"
#include "runtime/fanout.h"
#include "runtime/identity.h"
#include "runtime/outbox.h"
#include "runtime/persist.h"
#include "runtime/review.h"

#define WAIT_MS 20
#define GIVE_UP_MS 30000
#define DECISION_MS 10000

enum stage {
    STAGE_WAITING,
    STAGE_PLANNING,
    STAGE_HOLDING,
    STAGE_WRITING,
    STAGE_OPENING
};

struct create {
    struct task task;
    struct link link; /* in api->creates, once no earlier request holds it up */
    struct origin origin;
    Request *request;
    char *key;            /* the user's name and the retry key; NULL if none */
    const Reply *refusal; /* of the door; NULL if it was let through */
    enum stage stage;
    int64_t started_at;
    Record *draft;
    struct booking *booking;
    struct entry *entry; /* of the present attempt */
    struct first_write first_write;
    struct words holders;
    struct juries jury;
    bool calendar_only; /* no native has to be opened to the users */
    Reply *reply;       /* once it is decided */
};

static void try_to_start(void *task);
static void book(struct create *create);

static void release_entry(struct create *create)
{
    if (create->entry) {
        register_set_first_write(create->entry, NULL);
        review_soon(create->task.core, create->entry);
    }
    create->entry = NULL;
}

static void unlink_create(void *task)
{
    struct create *create = task;
    link_remove(&create->link);
    release_entry(create);
}

static void finish(struct create *create, const Reply *reply)
{
    struct core *core = create->task.core;
    reply_send(core, create->origin, rights_offer_request(core, create->request, reply));
    task_end(create);
}

uint32_t create_count_under_way(struct core *core, const char *user, bool are_requests)
{
    uint32_t count = 0;
    LIST_EACH (struct create, create, &core->api->creates, link) {
        const Request *request = create->request;
        if (text_equal(request->caller->user, user) && create->stage != STAGE_OPENING &&
            !request->dry_run && request->create->is_request == are_requests)
            count += are_requests ? 1 : (uint32_t)request->create->n_slots;
    }
    return count;
}

/* Ballot 0 has written nothing and never will, so no election can find a value for the id. */
static void abort_attempt(struct create *create)
{
    struct core *core = create->task.core;
    char *id = arena_strdup(core->arena, create->entry->id);
    release_entry(create);
    for (size_t i = 0; i < create->holders.count; i++)
        outbox_send_empty(core, peers_find(core, create->holders.items[i]),
                          message_new(core, id, MESSAGE__BODY_FINAL));
    learner_finalize(core, id);
    create->stage = STAGE_PLANNING;
}

static struct stamp first_stamp(const struct core *core)
{
    return stamp_make(0, core->self->name, core->identity->run, 1);
}

/* Begins an attempt: issues its id, and picks its jury. */
static void take_id(struct create *create, struct words holders)
{
    struct core *core = create->task.core;
    struct arena *arena = create->task.arena;
    create->holders = (struct words){0};
    words_add_copies(arena, &create->holders, holders);
    Record *sketch = PB_NEW(core->arena, record);
    sketch->id =
        identity_issue(core, kind_letter(create->draft->spec->kind), inventory_has_lookalike);
    sketch->phase = create->draft->phase;
    sketch->spec = create->draft->spec;
    create->jury = juries_copy(arena, juries_wanted(core, sketch, holders));
    create->stage = STAGE_HOLDING;
    create->entry = entry_get(core, sketch->id);
    create->first_write.is_preparing = true;
    register_set_first_write(create->entry, &create->first_write);
}

/* This is synced while the partitions hold, and so before the first write leaves. */
static void store_attempt(struct create *create)
{
    struct core *core = create->task.core;
    register_note_juries(core, create->entry, create->jury, first_stamp(core));
    struct entry *old = create->key ? indexes_find_retry_key(core, create->key, NULL) : NULL;
    if (old)
        persist_entry(core, old, URGENT);
    if (create->key)
        indexes_set_retry_key(core, create->entry, create->key,
                              create->request->create->fingerprint);
    persist_entry(core, create->entry, URGENT);
}

static void hold(struct create *create)
{
    take_id(create, booking_holders(create->booking));
    booking_hold(create->booking, create->entry->id, first_stamp(create->task.core), create->jury);
    store_attempt(create);
}

static void give_up_waiting(void *task)
{
    struct create *create = task;
    const char *id = create->entry->id;
    finish(create,
           reply_failure(
               create->task.core, FAILURE__STATUS__UNKNOWN, "outcome_unknown",
               "too few of the peers that keep %s answered, so it may or may not be booked. Find "
               "out with 'resv show %s'%s",
               id, id, create->key ? ", or repeat the command with the same --key" : ""));
}

static Record *complete_draft(struct create *create)
{
    struct core *core = create->task.core;
    const struct booking *booking = create->booking;
    Record *record = pb_copy(core->arena, booking->draft);
    refusal_note_missed(booking, record);
    PB_EACH (Slot, slot, record, slots)
        lifecycle_reset_reminders(core, record, slot);
    return record;
}

static void add_first_history(struct create *create, Record *record)
{
    struct core *core = create->task.core;
    const Caller *caller = create->request->caller;
    const Slot *slot = record->slots[0];
    bool is_request = record->phase == PHASE__REQUESTED;
    uint32_t nodes = is_request ? spec_most_nodes(core->arena, record->spec->need)
                                : slot_node_count(update_or_current_slot(core->arena, record, 0));
    const char *whose = text_equal(record->creator, caller->user)
                            ? ""
                            : arena_printf(core->arena, "for %s: ", record->creator),
               *detail = arena_printf(core->arena, "%s%s%s, %s", whose,
                                      spec_is_urgent(record->spec) ? "urgent, " : "",
                                      need_describe_size(core->arena, record->spec->need, nodes),
                                      slot_describe_window(core->arena, record, slot));
    history_add(core, record, caller, is_request ? "request" : "create", detail);
    history_queue_event(core, record, is_request ? "request" : "confirm", NULL,
                        is_request ? detail : "");
    history_note_health(core, record, NULL, "");
}

/* `outcome` is the reply that the record will be added to. */
static void write_first(struct create *create, Record *record, const Reply *outcome)
{
    struct core *core = create->task.core;
    record->id = create->entry->id;
    record->stamp = stamp_message(core->arena, first_stamp(core));
    record->owner = create->jury.jury[0]->peer;
    JURIES_SET(record, create->jury);
    add_first_history(create, record);
    const Reply *too_large = amend_refuse_size(core, record);
    if (too_large) {
        abort_attempt(create);
        finish(create, too_large);
        return;
    }
    create->stage = STAGE_WRITING;
    create->first_write.is_preparing = false;
    create->calendar_only = !create->booking || !create->booking->has_natives;
    create->reply = pb_copy(create->task.arena, outcome);
    task_end_child(&create->task);
    create->booking = NULL;
    task_wake_in(&create->task, DECISION_MS, give_up_waiting);
    register_ask_later(core, create->entry);
    proposer_write_first(core, create->entry, record);
}

/* For a request or a rolling update, which hold nothing. */
static void write_without_holds(struct create *create, Record *record)
{
    struct core *core = create->task.core;
    if (create->request->dry_run) {
        finish(create, reply_record(core, record));
        return;
    }
    take_id(create, (struct words){0});
    store_attempt(create);
    write_first(create, record, reply_new(core));
}

static void write_request(struct create *create)
{
    struct core *core = create->task.core;
    struct error error;
    if (!validate_lapse(core, create->request->create, &error))
        finish(create, reply_bad_input(core, &error));
    else
        write_without_holds(create, pb_copy(core->arena, create->draft));
}

/* The limits are checked again, since only the partitions know a job's nodes and end. */
static Reply *check_job_size(const struct create *create)
{
    struct core *core = create->task.core;
    const Record *draft = create->booking->draft;
    if (draft->spec->kind != KIND__JOB)
        return NULL;
    return rights_check_size(core, create->request->caller,
                             spec_most_nodes(core->arena, draft->spec->need),
                             draft->slots[0]->end - draft->slots[0]->start);
}

static void on_booking(void *task, enum booking_result result)
{
    struct create *create = task;
    struct core *core = create->task.core;
    Reply *outcome = create->booking->outcome;
    Reply *refusal = result == BOOKING_REFUSED                              ? outcome
                     : result == BOOKING_PLACED || create->request->dry_run ? check_job_size(create)
                                                                            : NULL;
    if (refusal) {
        if (create->stage == STAGE_HOLDING)
            abort_attempt(create);
        finish(create, refusal);
    } else if (create->draft->spec->when_idle) {
        write_without_holds(create, complete_draft(create));
    } else if (result == BOOKING_PLACED) {
        hold(create);
    } else if (create->request->dry_run) {
        PB_ADD(core->arena, outcome, records, pb_pack(core->arena, complete_draft(create)));
        finish(create, outcome);
    } else if (result == BOOKING_HOLD_FAILED) {
        abort_attempt(create);
        booking_plan(create->booking);
    } else if (proposer_is_active(create->entry)) {
        abort_attempt(create);
        book(create);
    } else {
        write_first(create, complete_draft(create), outcome);
    }
}

static void book(struct create *create)
{
    struct core *core = create->task.core;
    const Create *asked = create->request->create;
    const Caller *caller = create->request->caller;
    if (asked->is_request) {
        write_request(create);
        return;
    }
    struct booking *booking = create->booking =
        booking_start(&create->task, create->draft, on_booking);
    int64_t ahead = caller->is_operator ? 0 : core->config->self_service.max_ahead;
    booking->caller = caller;
    booking->dry_run = create->request->dry_run;
    booking->earliest = asked->earliest;
    booking->counts_all = asked->is_search && booking->dry_run &&
                          asked->spec->need->min_nodes < asked->spec->need->max_nodes;
    booking->before = ahead && (!asked->before || asked->before > core->clock->now + ahead)
                          ? core->clock->now + ahead + 1
                          : asked->before;
    booking->until_job_ends = asked->until_job_ends;
    for (size_t i = 0; i < create->draft->n_slots; i++)
        booking_add_plan(booking, i)->optional = asked->spec->series->endless;
    create->stage = STAGE_PLANNING;
    timer_cancel(core, &create->task.timer);
    booking_plan(booking);
}

static void on_opened(void *task, const struct fanout *fanout)
{
    struct create *create = task;
    struct core *core = create->task.core;
    Bytes *bytes = &create->reply->records[0];
    *bytes = pb_pack(core->arena,
                     gather_with_reports(core, PB_UNPACK(core->arena, record, *bytes), fanout));
    finish(create, create->reply);
}

static void answer_when_open(struct create *create, const Record *record)
{
    struct core *core = create->task.core;
    create->stage = STAGE_OPENING;
    timer_cancel(core, &create->task.timer);
    create->reply = create->reply ? create->reply : PB_NEW(create->task.arena, reply);
    PB_ADD(create->task.arena, create->reply, records, pb_pack(create->task.arena, record));
    if (create->calendar_only)
        finish(create, create->reply);
    else
        gather_applied(&create->task, record, record_partitions(core->arena, record), on_opened);
}

static void on_decided(struct first_write *first, const Record *record)
{
    struct create *create = CONTAINER_OF(first, struct create, first_write);
    bool written = create->stage == STAGE_WRITING;
    if (!record)
        create->entry = NULL; /* It may be gone. */
    release_entry(create);
    if (written && record && record->phase != PHASE__ABORTED) {
        answer_when_open(create, record);
    } else if (create->task.core->clock->now_ms - create->started_at < GIVE_UP_MS) {
        book(create);
    } else {
        finish(
            create,
            reply_failure(create->task.core, FAILURE__STATUS__REFUSED, "aborted",
                          "the peers lost touch while booking, and nothing was booked; try again"));
    }
}

static void try_later(struct create *create)
{
    struct core *core = create->task.core;
    link_remove(&create->link);
    if (core->clock->now_ms - create->started_at < GIVE_UP_MS)
        task_wake_in(&create->task, random_draw_between(core, 1, WAIT_MS), try_to_start);
    else
        finish(create,
               reply_failure(core, FAILURE__STATUS__UNKNOWN, "outcome_unknown",
                             "an earlier request is still undecided; repeat this one later"));
}

static void on_counted(void *task, const Reply *refusal, bool is_contended)
{
    if (refusal)
        finish(task, refusal);
    else if (is_contended)
        try_later(task);
    else
        book(task);
}

static void check_limits(struct create *create)
{
    if (create->refusal)
        finish(create, create->refusal);
    else if (user_count_is_needed(create->task.core, create->request))
        user_count_start(&create->task, create->request, on_counted);
    else
        book(create);
}

static void on_earlier_attempt(void *task, enum found found, const Record *record)
{
    struct create *create = task;
    if (record && record->phase != PHASE__ABORTED) {
        path_note(create->task.core, PATH_RETRY_KEY_FOUND);
        answer_when_open(create, record);
    } else if (found != FOUND_UNDECIDED) {
        check_limits(create);
    } else {
        try_later(create);
    }
}

static void try_to_start(void *task)
{
    struct create *create = task;
    struct core *core = create->task.core;
    bool must_wait = !peers_have_answered(core);
    if (create->key)
        LIST_EACH (struct create, other, &core->api->creates, link)
            must_wait |= other->key && text_equal(other->key, create->key);
    if (must_wait) {
        try_later(create);
        return;
    }
    list_append(&core->api->creates, &create->link);
    uint64_t fingerprint = 0;
    const struct entry *earlier =
        create->key ? indexes_find_retry_key(core, create->key, &fingerprint) : NULL;
    if (!earlier)
        check_limits(create);
    else if (fingerprint == create->request->create->fingerprint)
        read_start(&create->task, earlier->id, on_earlier_attempt);
    else
        finish(create, reply_failure(
                           core, FAILURE__STATUS__BAD_INPUT, "key_reused",
                           "the key '%s' was used for a different request, %s; choose another key",
                           create->request->create->retry_key, earlier->id));
}

static void set_creator(Record *draft, const Request *request)
{
    const Create *asked = request->create;
    const Caller *caller = request->caller;
    draft->creator = asked->for_user[0] ? asked->for_user : caller->user;
    bool is_for_other = !text_equal(draft->creator, caller->user);
    draft->creator_role =
        caller->is_operator && !is_for_other ? CREATOR_ROLE__OPERATOR : CREATOR_ROLE__SELF_SERVICE;
    if (asked->is_request) {
        draft->phase = PHASE__REQUESTED;
        draft->petition->earliest = asked->earliest;
        draft->petition->lapses_at = asked->earliest ? asked->before : asked->slots[0]->start;
    } else if (is_for_other) {
        draft->granted_by = caller->user;
    }
}

/* How much later than asked the search for the earliest start must begin. */
static int64_t missing_notice(struct core *core, const Request *request)
{
    const Create *asked = request->create;
    int64_t least = core->config->self_service.min_ahead;
    if (!least || !asked->earliest || asked->is_request || request->caller->is_operator)
        return 0;
    return MAX(core->clock->now + least - asked->slots[0]->start, 0);
}

static Record *first_draft(struct core *core, struct arena *arena, const Request *request)
{
    const Create *asked = request->create;
    Record *draft = PB_NEW(arena, record);
    set_creator(draft, request);
    draft->spec = asked->spec;
    draft->named_at_ms = asked->spec->name[0] ? (uint64_t)core->clock->wall_ms : 0;
    draft->revision = 1;
    draft->spec->need->spread |= core->config->spread && draft->spec->need->max_nodes;
    Access *access = draft->spec->access;
    if (!access->n_users && !access->n_accounts && draft->spec->kind != KIND__JOB &&
        draft->creator[0])
        PB_ADD(arena, access, users, draft->creator);
    PB_EACH (Slot, window, asked, slots) {
        Slot *slot = PB_NEW(arena, slot);
        slot->number = asked->spec->series->rule[0] ? ++draft->last_slot_number : 0;
        slot->start = window->start + missing_notice(core, request);
        slot->end = window->end + missing_notice(core, request);
        PB_ADD(arena, draft, slots, slot);
    }
    return draft;
}

void create_start(struct core *core, struct origin origin, const Request *request,
                  const Reply *refusal)
{
    const Create *asked = request->create;
    struct create *create = task_start(core, NULL, sizeof *create);
    struct arena *arena = create->task.arena;
    create->task.unlink = unlink_create;
    create->first_write.on_decided = on_decided;
    create->origin = origin;
    create->started_at = core->clock->now_ms;
    create->request = pb_copy(arena, request);
    create->refusal = refusal ? pb_copy(arena, refusal) : NULL;
    create->draft = first_draft(core, arena, create->request);
    if (asked->retry_key[0] && !request->dry_run)
        create->key = arena_printf(arena, "%s %s", request->caller->user, asked->retry_key);
    try_to_start(create);
}
