#include "owner/gather.h"

#include "plan/record.h"
#include "proto/stamp.h"
#include "runtime/outbox.h"

#define LIST_MS 4000
#define APPLY_MS 8000

void gather_local(struct task *parent, struct words peers, const char *id, const Request *request,
                  int64_t timeout_ms, gathered_fn *done)
{
    Message *question = message_new(parent->core, id, MESSAGE__BODY_LOCAL);
    question->local = (Request *)request;
    struct fanout *fanout = fanout_new(parent, MESSAGE__BODY_REPLY, timeout_ms, done);
    /* An operator who asks how the peers are must not be told what was true a moment ago. */
    if (request->body_case == REQUEST__BODY_STATUS)
        fanout->waits_for_down_until_ms = parent->core->clock->now_ms + RESEND_MS;
    fanout_add_all(fanout, peers, question);
    fanout_start(fanout);
}

void gather_list(struct task *parent, const List *list, gathered_fn *done)
{
    struct core *core = parent->core;
    Request *request = PB_NEW(core->arena, request);
    request->body_case = REQUEST__BODY_LIST;
    request->list = (List *)list;
    struct words peers = list->n_cursors ? (struct words){0} : peers_active(core);
    PB_EACH (Cursor, cursor, list, cursors)
        if (peers_find(core, cursor->peer))
            words_add(core->arena, &peers, cursor->peer);
    if (list->n_cursors)
        words_sort(&peers);
    gather_local(parent, peers, "", request, LIST_MS, done);
}

void gather_job_reports(struct task *parent, const char *id, struct words partitions,
                        gathered_fn *done)
{
    Request *request = PB_NEW(parent->core->arena, request);
    request->body_case = REQUEST__BODY_JOB_QUERY;
    request->job_query = PB_NEW(parent->core->arena, empty);
    gather_local(parent, partitions, id, request, JOB_QUERY_MS, done);
}

void gather_applied(struct task *parent, const Record *record, struct words partitions,
                    gathered_fn *done)
{
    Message *question = message_new(parent->core, record->id, MESSAGE__BODY_AWAIT);
    question->await = record->stamp;
    struct fanout *fanout = fanout_new(parent, MESSAGE__BODY_APPLIED, APPLY_MS, done);
    fanout_add_all(fanout, partitions, question);
    fanout_start(fanout);
}

Record **gather_newest_records(struct core *core, const struct fanout *fanout, size_t *count)
{
    Record **records = NULL;
    *count = 0;
    for (size_t i = 0; i < fanout->count; i++) {
        const Message *answer = fanout->questions[i].answer;
        for (size_t k = 0; answer && k < answer->reply->n_records; k++) {
            Record *record = record_unpack(core->arena, answer->reply->records[k]);
            if (record)
                ARENA_PUSH(core->arena, records, *count, record);
        }
    }
    *count = records_keep_newest(records, *count);
    return records;
}

JobReport *gather_job_report_of(const struct question *question)
{
    if (!question->answer || !question->answer->reply->n_job_reports)
        return NULL;
    JobReport *report = question->answer->reply->job_reports[0];
    report->partition = pb_text(question->name);
    PB_EACH (Job, job, report, jobs)
        job->partition = report->partition;
    PB_EACH (Job, job, report->others, jobs)
        job->partition = report->partition;
    return report;
}

Record *gather_with_reports(struct core *core, const Record *record, const struct fanout *applied)
{
    Record *named = pb_copy(core->arena, record);
    for (size_t i = 0; i < applied->count; i++) {
        const Message *answer = applied->questions[i].answer;
        for (size_t k = 0; answer && k < answer->applied->n_slots; k++) {
            const Slot *slot = record_slot(named, answer->applied->slots[k]->slot);
            Shard *shard = slot ? slot_shard(slot, applied->questions[i].name) : NULL;
            const Shard *seen = answer->applied->slots[k]->shard;
            if (!shard || !stamp_equal(stamp_from(shard->claim), stamp_from(seen->claim)))
                continue;
            shard_take_names(shard, seen);
            shard->trouble = seen->trouble;
        }
    }
    return named;
}
