#include "core/read.h"

#include "core/decode.h"
#include "core/entry.h"
#include "core/finals.h"
#include "core/juror.h"
#include "core/learn.h"
#include "core/outbox.h"
#include "core/peers.h"
#include "core/review.h"

#define READ_MS 4000
#define ROUND_MS 2000
#define AGAIN_MS 10
#define NUDGE_AFTER_MS 1000
#define AUDIT_AGAIN_MS 2000

enum circle {
    ASK_JURY,
    ASK_ISSUER,
    ASK_EVERYONE
};

struct read {
    struct task task;
    char id[ID_LENGTH_MAX + 1];
    read_done_fn *done; /* NULL in an audit */
    enum circle circle;
    bool asked_issuer, asked_everyone;
    bool in_doubt; /* someone who would know has not answered */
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
    struct core *core = read->task.core;
    struct entry *entry = entry_find(core, read->id);
    task_end(read);
    if (read->done) {
        read->done(read->task.parent, found, found <= FOUND_CHOSEN ? read->best : NULL);
    } else if (entry) {
        entry->auditing = false;
        entry->audited |= found == FOUND_NEWEST;
        /* If something cast new doubt on it meanwhile, that stands. */
        if (entry->audit_at > core->now_ms)
            entry->audit_at = found == FOUND_NEWEST ? 0 : core->now_ms + AUDIT_AGAIN_MS;
        review_soon(core, entry);
    }
}

static bool consider(struct read *read, Bytes bytes)
{
    const Record *record = bytes.len ? decode_record(read->task.core, bytes) : NULL;
    if (!record || !text_equal(record->id, read->id) ||
        !stamp_before(best_stamp(read), stamp_from(record->stamp)))
        return false;
    read->best = pb_copy(read->task.arena, record);
    read->best_bytes = pb_copy_bytes(read->task.arena, bytes);
    read->juries = JURIES_OF(read->best);
    return true;
}

/* Whether a quorum has accepted nothing after the best record, or after the one that it reports. */
static bool is_confirmed(void *task, const struct round *round)
{
    struct read *read = task;
    struct core *core = read->task.core;
    struct votes votes = {0};
    for (size_t i = 0; i < round->count; i++)
        if (round->questions[i].answer)
            consider(read, round->questions[i].answer->report->chosen);
    for (const struct question *question = round->questions;
         question < round->questions + round->count; question++)
        if (question->answer &&
            !stamp_before(best_stamp(read), stamp_from(question->answer->report->accepted)))
            votes_add(core->arena, &votes, question->peer, question->incarnation);
    return read->best && juries_agree(core, read->juries, &votes);
}

static void nudge(struct read *read, struct peer *juror, const Report *report)
{
    struct core *core = read->task.core;
    Message *message = message_new(core, read->id, MESSAGE__BODY_ASK);
    message->ask = PB_NEW(core->arena, ask);
    message->ask->stamp = report->accepted;
    JURIES_SET(message->ask, JURIES_OF(report));
    outbox_send(core, juror, message);
}

/* Returns whether a write is under way. Passes the best record on to jurors that lack it. */
static bool weigh(struct read *read, const struct question *question)
{
    struct core *core = read->task.core;
    const Report *report = question->answer->report;
    if (!read->best && juries_are_valid(JURIES_OF(report)) && read->circle != ASK_JURY)
        read->juries = juries_copy(read->task.arena, JURIES_OF(report));
    if (read->best && stamp_before(stamp_from(report->known), best_stamp(read)) &&
        juries_seat(read->juries, question->peer)) {
        Message *message = message_new(core, read->id, MESSAGE__BODY_CHOSEN);
        message->chosen = read->best_bytes;
        outbox_send(core, question->peer, message);
    }
    return stamp_before(best_stamp(read), stamp_from(report->accepted));
}

static bool covers_jury(struct read *read, const struct round *round)
{
    struct words members = juries_members(read->task.core, read->juries);
    size_t asked = 0;
    for (size_t i = 0; i < round->count; i++)
        asked += words_have(members.items, members.count, round->questions[i].name);
    return asked == members.count;
}

static void on_reports(void *task, const struct round *round)
{
    struct read *read = task;
    struct core *core = read->task.core;
    bool confirmed = is_confirmed(read, round);
    const struct question *writing = NULL;
    for (const struct question *question = round->questions;
         round->count && question < round->questions + round->count; question++) {
        read->in_doubt |= read->circle != ASK_EVERYONE && !question->answer &&
                          (question->peer ? !question->peer->retired : read->circle == ASK_JURY);
        if (question->answer && question->answer->report->final) {
            if (entry_find(core, read->id))
                learn_final(core, read->id);
            finish(read, FOUND_FINAL);
            return;
        }
        if (question->answer && weigh(read, question) && !writing)
            writing = question;
    }
    const struct entry *entry = entry_find(core, read->id);
    if (read->best) {
        core->paths[PATH_AUDIT_FOUND_NEWER] += !read->done && entry && entry->chosen &&
                                               stamp_before(entry->chosen->stamp, best_stamp(read));
        learn_chosen(core, read->best, read->best_bytes);
    }
    int64_t spent_ms = core->now_ms - read->started_at;
    bool has_lead = read->juries.n_jury && !covers_jury(read, round);
    if (confirmed) {
        finish(read, FOUND_NEWEST);
    } else if (spent_ms < READ_MS &&
               (has_lead || (!read->best && !writing && !read->asked_everyone))) {
        if (!has_lead)
            read->juries = (struct juries){0};
        ask(read);
    } else if (spent_ms < READ_MS && writing && juries_are_reachable(core, read->juries)) {
        if (spent_ms >= NUDGE_AFTER_MS)
            nudge(read, writing->peer, writing->answer->report);
        read->delay_ms = MIN(read->delay_ms * 2 + AGAIN_MS, RESEND_MS);
        task_wake_in(&read->task, read->delay_ms, ask);
    } else if (read->best) {
        finish(read, FOUND_CHOSEN);
    } else {
        bool has_jury = read->juries.n_jury && !juries_are_extinct(core, read->juries);
        finish(read, has_jury || read->in_doubt ? FOUND_UNDECIDED : FOUND_NOTHING);
    }
}

static struct words choose_circle(struct read *read)
{
    struct core *core = read->task.core;
    if (read->juries.n_jury) {
        read->circle = ASK_JURY;
        return juries_members(core, read->juries);
    }
    if (read->asked_issuer) {
        read->circle = ASK_EVERYONE;
        read->asked_everyone = true;
        core->paths[PATH_READ_BROADCAST]++;
        return peers_active(core);
    }
    struct id id;
    struct words issuer = {0};
    INVARIANT(id_parse(read->id, &id));
    words_add(core->arena, &issuer, arena_strdup(core->arena, id.issuer));
    read->circle = ASK_ISSUER;
    read->asked_issuer = true;
    return issuer;
}

static void ask(void *task)
{
    struct read *read = task;
    struct core *core = read->task.core;
    Message *query = message_new(core, read->id, MESSAGE__BODY_QUERY);
    query->query = stamp_message(core->arena, best_stamp(read));
    struct round *round = round_new(&read->task, MESSAGE__BODY_REPORT, ROUND_MS, on_reports);
    round->enough = is_confirmed;
    round_add_all(round, choose_circle(read), query);
    round_start(round);
}

static void begin(void *task)
{
    struct read *read = task;
    struct core *core = read->task.core;
    struct entry *entry = entry_find(core, read->id);
    if (finals_have(core, read->id)) {
        finish(read, FOUND_FINAL);
        return;
    }
    read->juries = juries_copy(read->task.arena, juror_known_juries(core, entry));
    if (entry && entry->chosen)
        consider(read, entry->chosen->bytes);
    ask(read);
}

static struct read *start(struct core *core, struct task *parent, const char *id)
{
    INVARIANT(id_parse(id, NULL));
    struct read *read = task_start(core, parent, sizeof *read);
    memcpy(read->id, id, strlen(id));
    read->started_at = core->now_ms;
    task_wake_in(&read->task, 0, begin);
    return read;
}

void read_start(struct task *parent, const char *id, read_done_fn *done)
{
    start(parent->core, parent, id)->done = done;
}

static void unlink_audit(void *task)
{
    ((struct task *)task)->core->background_count--;
}

void read_audit(struct core *core, struct entry *entry)
{
    start(core, NULL, entry->id)->task.unlink = unlink_audit;
    core->background_count++;
    entry->auditing = true;
    entry->audit_at = core->now_ms + READ_MS + ROUND_MS + AUDIT_AGAIN_MS;
}
