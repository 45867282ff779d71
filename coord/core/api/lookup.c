#include "api/lookup.h"

#include "api/privacy.h"
#include "owner/gather.h"
#include "paxos/read.h"
#include "plan/membership.h"
#include "plan/naming.h"
#include "plan/record.h"
#include "plan/redaction.h"
#include "runtime/fanout.h"
#include "runtime/reply.h"

#define IDS_SHOWN_MAX 10

struct lookup {
    struct task task;
    const char *target;
    const Caller *caller;
    enum naming_purpose purpose;
    void (*done)(void *parent, struct lookup_result result);
};

static void finish(struct lookup *lookup, struct lookup_result result)
{
    task_end(lookup);
    lookup->done(lookup->task.parent, result);
}

static Reply *not_found(struct core *core, const char *id, enum found found)
{
    if (found == FOUND_UNDECIDED)
        return reply_failure(core, FAILURE__STATUS__UNKNOWN, "undecided",
                             "nothing is decided about %s yet, or the peers that would know do not "
                             "answer; see 'resv status', and ask again",
                             id);
    return reply_failure(core, FAILURE__STATUS__REFUSED, "not_found",
                         found == FOUND_FINAL
                             ? "%s is over or was never booked, and is no longer kept"
                             : "there is no reservation %s; see 'resv list'",
                         id);
}

static void on_read(void *task, enum found found, const Record *record)
{
    struct lookup *lookup = task;
    if (record && lookup->caller->sees_only_own &&
        redaction_omits(record, privacy_viewer(lookup->task.core, lookup->caller)))
        record = NULL;
    finish(lookup, (struct lookup_result){
                       record, found == FOUND_NEWEST,
                       record ? NULL : not_found(lookup->task.core, lookup->target, found)});
}

/* On a private site, the names of others' reservations mean nothing. Returns how many are left. */
static size_t keep_known_names(const struct lookup *lookup, Record **records, size_t count)
{
    const Memberships *viewer = privacy_viewer(lookup->task.core, lookup->caller);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!lookup->caller->sees_only_own || records[i]->spec->kind == KIND__MAINTENANCE ||
            membership_concerns(viewer, records[i]))
            records[kept++] = records[i];
    return kept;
}

static void on_listed(void *task, const struct fanout *fanout)
{
    struct lookup *lookup = task;
    struct core *core = lookup->task.core;
    size_t count;
    Record **records = gather_newest_records(core, fanout, &count);
    struct words ids = {0}, silent = {0};
    count = naming_resolve(records, keep_known_names(lookup, records, count), lookup->caller,
                           lookup->purpose);
    for (size_t i = 0; i < count; i++)
        words_add(core->arena, &ids, records[i]->id);
    for (size_t i = 0; i < fanout->count; i++) {
        const Message *answer = fanout->questions[i].answer;
        if (!answer)
            words_add(core->arena, &silent, fanout->questions[i].name);
        else if (!ids.count && !lookup->caller->sees_only_own && answer->reply->n_undecided &&
                 id_parse(answer->reply->undecided[0], NULL))
            words_add(core->arena, &ids, answer->reply->undecided[0]);
    }
    /* A live reservation of that name may be on a silent peer. */
    bool may_be_elsewhere = silent.count && (!ids.count || (count && record_is_closed(records[0])));
    if (ids.count == 1 && !may_be_elsewhere) {
        lookup->target = arena_strdup(lookup->task.arena, ids.items[0]);
        read_start(&lookup->task, lookup->target, on_read);
        return;
    }
    const char *name = text_shorten(core->arena, lookup->target, 80);
    const Reply *failure =
        may_be_elsewhere
            ? reply_failure(
                  core, FAILURE__STATUS__UNKNOWN, "incomplete",
                  "no answer came from %s, which may have a reservation named '%s'; the other "
                  "peers have none that is live. Give an id, or try again when all answer",
                  text_join(core->arena, silent.items, MIN(silent.count, IDS_SHOWN_MAX), ", "),
                  name)
        : ids.count
            ? reply_failure(core, FAILURE__STATUS__BAD_INPUT, "ambiguous_name",
                            "the name '%s' is ambiguous: %s have it; give an id", name,
                            text_join(core->arena, ids.items, MIN(ids.count, IDS_SHOWN_MAX), ", "))
            : reply_failure(core, FAILURE__STATUS__REFUSED, "not_found",
                            "no reservation has the id or name '%s'; see 'resv list'", name);
    finish(lookup, (struct lookup_result){.failure = failure});
}

static enum naming_purpose purpose_of(const Request *request)
{
    switch (request->body_case) {
    case REQUEST__BODY_ALTER:
        return request->alter->answer ? NAMING_TO_ANSWER : NAMING_TO_CHANGE;
    case REQUEST__BODY_PATCH:
        return request->patch->answer ? NAMING_TO_ANSWER : NAMING_TO_CHANGE;
    case REQUEST__BODY_DELETE:
        return NAMING_TO_CHANGE;
    default:
        return NAMING_TO_USE;
    }
}

void lookup_start(struct task *parent, const Request *request,
                  void (*done)(void *parent, struct lookup_result result))
{
    struct lookup *lookup = task_start(parent->core, parent, sizeof *lookup);
    const char *target = lookup->target = request->id;
    lookup->caller = request->caller;
    lookup->purpose = purpose_of(request);
    lookup->done = done;
    if (id_parse(target, NULL)) {
        read_start(&lookup->task, target, on_read);
        return;
    }
    List *list = PB_NEW(parent->core->arena, list);
    list->name = pb_text(target);
    gather_list(&lookup->task, list, on_listed);
}
