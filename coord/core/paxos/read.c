#include "paxos/read.h"

#include "paxos/decision.h"
#include "paxos/learner.h"
#include "paxos/register.h"
#include "paxos/state.h"
#include "paxos/value_cache.h"
#include "runtime/fanout.h"
#include "runtime/outbox.h"
#include "runtime/peers.h"
#include "runtime/tombstones.h"

#define FANOUT_MS 2000
#define READ_MS (READ_MS_MAX - FANOUT_MS)
#define AGAIN_MS 10
#define SETTLE_AFTER_MS 1000

enum scope {
    ASK_JURY,
    ASK_ISSUER,
    ASK_EVERYONE
};

struct read {
    struct task task;
    char id[ID_LENGTH_MAX + 1];
    read_done_fn *done;
    bool is_audit;
    enum scope scope;
    bool asked_issuer, asked_everyone;
    bool lacks_answer; /* a peer that would know has not answered */
    int64_t started_at, delay_ms;
    Record *best;
    Bytes best_bytes;
    struct juries juries;
};

static void ask(void *task);

static struct stamp best_stamp(const struct read *read)
{
    return read->best ? stamp_from(read->best->stamp) : (struct stamp){0};
}

static void finish(struct read *read, enum found found)
{
    task_end(read);
    read->done(read->task.parent, found, found <= FOUND_CHOSEN ? read->best : NULL);
}

static bool consider(struct read *read, Bytes bytes)
{
    const Record *record = bytes.len ? value_decode(read->task.core, bytes) : NULL;
    if (!record || !text_equal(record->id, read->id) ||
        !stamp_before(best_stamp(read), stamp_from(record->stamp)))
        return false;
    read->best = pb_copy(read->task.arena, record);
    read->best_bytes = pb_copy_bytes(read->task.arena, bytes);
    read->juries = JURIES_OF(read->best);
    return true;
}

/* Whether a quorum has accepted nothing after the best record, or after the one that it reports. */
static bool is_confirmed(void *task, const struct fanout *fanout)
{
    struct read *read = task;
    struct core *core = read->task.core;
    struct votes votes = {0};
    for (size_t i = 0; i < fanout->count; i++)
        if (fanout->questions[i].answer)
            consider(read, fanout->questions[i].answer->report->chosen);
    for (const struct question *question = fanout->questions;
         question < fanout->questions + fanout->count; question++)
        if (question->answer &&
            !stamp_before(best_stamp(read), stamp_from(question->answer->report->accepted)))
            votes_add(core->arena, &votes, question->peer, question->incarnation);
    return read->best && juries_have_quorum(core, read->juries, &votes);
}

static void ask_to_settle(struct read *read, const struct peer *juror, const Report *report)
{
    struct core *core = read->task.core;
    Message *message = message_new(core, read->id, MESSAGE__BODY_ASK);
    message->ask = PB_NEW(core->arena, ask);
    message->ask->stamp = report->accepted;
    JURIES_SET(message->ask, JURIES_OF(report));
    outbox_send(core, juror, message);
}

/* Returns whether a write is under way. Passes the best record on to jurors that lack it. */
static bool take_report(struct read *read, const struct question *question)
{
    struct core *core = read->task.core;
    const Report *report = question->answer->report;
    if (!read->best && juries_are_valid(JURIES_OF(report)) && read->scope != ASK_JURY)
        read->juries = juries_copy(read->task.arena, JURIES_OF(report));
    if (read->best && stamp_before(stamp_from(report->known), best_stamp(read)) &&
        juries_have_seat(read->juries, question->peer)) {
        Message *message = message_new(core, read->id, MESSAGE__BODY_CHOSEN);
        message->chosen = read->best_bytes;
        outbox_send(core, question->peer, message);
    }
    return stamp_before(best_stamp(read), stamp_from(report->accepted));
}

static bool covers_jury(struct read *read, const struct fanout *fanout)
{
    struct words members = juries_members(read->task.core, read->juries);
    size_t asked = 0;
    for (size_t i = 0; i < fanout->count; i++)
        asked += words_have(members.items, members.count, fanout->questions[i].name);
    return asked == members.count;
}

static void on_reports(void *task, const struct fanout *fanout)
{
    struct read *read = task;
    struct core *core = read->task.core;
    bool confirmed = is_confirmed(read, fanout);
    const struct question *writing = NULL;
    for (const struct question *question = fanout->questions;
         fanout->count && question < fanout->questions + fanout->count; question++) {
        read->lacks_answer |= read->scope != ASK_EVERYONE && !question->answer &&
                              (question->peer ? !question->peer->retired : read->scope == ASK_JURY);
        if (question->answer && question->answer->report->final) {
            if (entry_find(core, read->id))
                learner_finalize(core, read->id);
            finish(read, FOUND_FINAL);
            return;
        }
        if (question->answer && take_report(read, question) && !writing)
            writing = question;
    }
    const struct entry *entry = entry_find(core, read->id);
    if (read->best) {
        path_note_if(core, PATH_AUDIT_FOUND_NEWER,
                     read->is_audit && entry && entry->paxos->chosen &&
                         stamp_before(entry->paxos->chosen->stamp, best_stamp(read)));
        decision_learn(core, read->best, read->best_bytes);
    }
    int64_t spent_ms = core->clock->now_ms - read->started_at;
    bool has_unasked_jurors = read->juries.n_jury && !covers_jury(read, fanout);
    if (confirmed) {
        finish(read, FOUND_NEWEST);
    } else if (spent_ms < READ_MS &&
               (has_unasked_jurors || (!read->best && !writing && !read->asked_everyone))) {
        if (!has_unasked_jurors)
            read->juries = (struct juries){0};
        ask(read);
    } else if (spent_ms < READ_MS && writing && juries_are_reachable(core, read->juries)) {
        if (spent_ms >= SETTLE_AFTER_MS)
            ask_to_settle(read, writing->peer, writing->answer->report);
        read->delay_ms = MIN(read->delay_ms * 2 + AGAIN_MS, RESEND_MS);
        task_wake_in(&read->task, read->delay_ms, ask);
    } else if (read->best) {
        finish(read, FOUND_CHOSEN);
    } else {
        bool has_jury = read->juries.n_jury && !juries_are_extinct(core, read->juries);
        finish(read, has_jury || read->lacks_answer ? FOUND_UNDECIDED : FOUND_NOTHING);
    }
}

static struct words choose_scope(struct read *read)
{
    struct core *core = read->task.core;
    if (read->juries.n_jury) {
        read->scope = ASK_JURY;
        return juries_members(core, read->juries);
    }
    if (read->asked_issuer) {
        read->scope = ASK_EVERYONE;
        read->asked_everyone = true;
        path_note(core, PATH_READ_BROADCAST);
        return peers_active(core);
    }
    struct id id;
    struct words issuer = {0};
    INVARIANT(id_parse(read->id, &id));
    words_add(core->arena, &issuer, arena_strdup(core->arena, id.issuer));
    read->scope = ASK_ISSUER;
    read->asked_issuer = true;
    return issuer;
}

static void ask(void *task)
{
    struct read *read = task;
    struct core *core = read->task.core;
    Message *query = message_new(core, read->id, MESSAGE__BODY_QUERY);
    query->query = stamp_message(core->arena, best_stamp(read));
    struct fanout *fanout = fanout_new(&read->task, MESSAGE__BODY_REPORT, FANOUT_MS, on_reports);
    fanout->enough = is_confirmed;
    fanout_add_all(fanout, choose_scope(read), query);
    fanout_start(fanout);
}

static void begin(void *task)
{
    struct read *read = task;
    struct core *core = read->task.core;
    struct entry *entry = entry_find(core, read->id);
    if (tombstones_have(core, read->id)) {
        finish(read, FOUND_FINAL);
        return;
    }
    read->juries = juries_copy(read->task.arena, register_juries(core, entry));
    if (entry && entry->paxos->chosen)
        consider(read, entry->paxos->chosen->bytes);
    ask(read);
}

static struct read *start(struct task *parent, const char *id, read_done_fn *done)
{
    INVARIANT(id_parse(id, NULL));
    struct read *read = task_start(parent->core, parent, sizeof *read);
    memcpy(read->id, id, strlen(id));
    read->done = done;
    read->started_at = parent->core->clock->now_ms;
    task_wake_in(&read->task, 0, begin);
    return read;
}

void read_start(struct task *parent, const char *id, read_done_fn *done)
{
    start(parent, id, done);
}

void read_audit(struct task *parent, const char *id, read_done_fn *done)
{
    start(parent, id, done)->is_audit = true;
}
