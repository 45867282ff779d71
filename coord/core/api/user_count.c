#include "api/user_count.h"

#include "api/rights.h"
#include "base/quantity.h"
#include "owner/gather.h"
#include "partition/self_service.h"
#include "plan/record.h"
#include "runtime/fanout.h"
#include "runtime/reply.h"

struct user_count {
    struct task task;
    const Request *request;
    user_count_fn *done;
    uint64_t under_way; /* what the user is asking for, this create included */
};

bool user_count_is_needed(const struct core *core, const Request *request)
{
    return !request->caller->is_operator && !request->caller->only_reads &&
           (request->create->is_request || core->config->self_service.max_active);
}

static void list_own(struct user_count *count, gathered_fn *done)
{
    List *list = PB_NEW(count->task.core->arena, list);
    list->creator = count->request->caller->user;
    list->only_requests = count->request->create->is_request;
    gather_list(&count->task, list, done);
}

static Reply *check_windows(struct core *core, const Request *request, Record **records,
                            size_t count, uint64_t *booked)
{
    for (size_t i = 0; i < count; i++)
        PB_EACH (Slot, slot, records[i], slots)
            *booked += slot_is_booked(records[i], slot) && slot->end > core->clock->now &&
                       !records[i]->granted_by[0];
    return rights_refuse(core, self_service_check_active(core, request->caller->user, *booked,
                                                         request->create->n_slots));
}

static Reply *check_requests(struct core *core, const Request *request, Record **records,
                             size_t count, uint64_t *open)
{
    size_t closed = 0;
    for (size_t i = 0; i < count; i++) {
        *open += records[i]->phase == PHASE__REQUESTED;
        closed += record_is_closed(records[i]) && records[i]->closed_at > core->clock->now - DAY;
    }
    if (*open >= core->config->requests_max)
        return reply_failure(core, FAILURE__STATUS__REFUSED, "not_allowed",
                             "%s may have %u open request%s at a time (requests max_open); wait "
                             "for an answer, or withdraw one with 'resv delete'",
                             request->caller->user, core->config->requests_max,
                             text_plural(core->config->requests_max));
    if (closed >= CLOSED_REQUESTS_PER_DAY_MAX)
        return reply_failure(
            core, FAILURE__STATUS__REFUSED, "too_many",
            "%s has had %d requests withdrawn, rejected or lapsed within a day; try again tomorrow",
            request->caller->user, CLOSED_REQUESTS_PER_DAY_MAX);
    return NULL;
}

static void on_records(void *task, const struct fanout *fanout)
{
    struct user_count *count = task;
    struct core *core = count->task.core;
    bool is_request = count->request->create->is_request;
    uint64_t had = 0, under_way = count->under_way,
             limit =
                 is_request ? core->config->requests_max : core->config->self_service.max_active;
    size_t found;
    Record **records = gather_newest_records(core, fanout, &found);
    for (size_t i = 0; i < fanout->count; i++)
        under_way +=
            fanout->questions[i].answer ? fanout->questions[i].answer->reply->n_undecided : 0;
    const Reply *refusal =
        (is_request ? check_requests : check_windows)(core, count->request, records, found, &had);
    task_end(count);
    count->done(count->task.parent, refusal, had + under_way > limit && !count->request->dry_run);
}

/* Creates under way are counted before records, so that one that ends in between is counted twice
 * rather than not at all. */
static void on_creates(void *task, const struct fanout *fanout)
{
    struct user_count *count = task;
    for (size_t i = 0; i < fanout->count; i++)
        count->under_way +=
            fanout->questions[i].answer ? fanout->questions[i].answer->reply->creating : 0;
    list_own(count, on_records);
}

void user_count_start(struct task *parent, const Request *request, user_count_fn *done)
{
    struct user_count *count = task_start(parent->core, parent, sizeof *count);
    count->request = request;
    count->done = done;
    list_own(count, on_creates);
}
