#include "web/booking.h"

#include <time.h>

#include "form/requests.h"
#include "view/availability.h"
#include "view/outcome.h"

/* The body's keys, the URL's parameters and the retry key are all one form. */
static struct form read_form(const struct web_request *request)
{
    struct arena *arena = request->arena;
    struct form form = form_parse(arena, text_string(&request->body), request->body.length,
                                  time(NULL), ARENA_NEW(arena, struct error));
    const char *key = request_header(request, "Idempotency-Key");
    for (size_t i = 0; i < request->parameters.names.count; i++)
        if (request->parameters.names.items[i][0] != '_')
            form_add(&form, request->parameters.names.items[i],
                     request->parameters.values.items[i]);
    if (key && !request_only_reads(request))
        form_add(&form, "key", key);
    return form;
}

static struct answer refuse_form(const struct form *form)
{
    const struct document *document = form->value.document;
    const char *path = text_or_empty(document->failed_path);
    const char *key = arena_strndup(form->arena, path, strcspn(path, "[")),
               *written = form_spelling(form, key), *message = document->error->text;
    return answer_bad_input(form->arena, written,
                            text_starts(message, key)
                                ? arena_printf(form->arena, "%s%s", written, message + strlen(key))
                                : message);
}

/* resvd does not say which key it finds bad, so the form is searched for it. */
static struct answer pass_on_failure(const struct form *form, const Reply *reply)
{
    const char *key =
        text_equal(reply->failure->code, "bad_input") ? form_find_invalid_key(form) : NULL;
    key = key ? form_spelling(form, key) : NULL;
    if (key)
        reply->failure->message = arena_printf(form->arena, "%s: %s", key, reply->failure->message);
    return answer_failure(form->arena, reply, key);
}

static struct answer answer_outcome(const struct form *form, Reply *reply,
                                    struct request_outcome outcome)
{
    struct arena *arena = form->arena;
    const Record *record = client_record_in(arena, reply);
    if (!record)
        return pass_on_failure(form, reply);
    outcome.reply = reply;
    bool is_created = outcome.kind != OUTCOME_CHANGED && !outcome.is_dry_run;
    struct answer answer = answer_json(arena, is_created ? 201 : 200,
                                       render_outcome(arena, outcome, record, time(NULL)));
    if (is_created)
        answer_add_header(arena, &answer, "Location",
                          arena_printf(arena, API_PREFIX "reservations/%s", record->id));
    return answer;
}

struct answer booking_create(const struct api_call *call)
{
    struct form form = read_form(call->request);
    struct order order = form_read_order(&form);
    struct request_outcome outcome = {order.is_maintenance ? OUTCOME_MAINTENANCE_BOOKED
                                                           : OUTCOME_BOOKED,
                                      .is_dry_run = form_flag(&form, "dry-run")};
    if (form_has_failed(&form))
        return refuse_form(&form);
    return answer_outcome(
        &form, client_book(&call->client, form.arena, &order, form.now, outcome.is_dry_run),
        outcome);
}

/* The reservation that a change is for, and the zone in which to read its times. */
struct target {
    const char *id, *zone;
    const Reply *failed; /* NULL unless it had to be looked up, and that failed */
};

static struct target find_target(const struct api_call *call, const struct form *form)
{
    if (!form_needs_series_zone(form) || form_has_failed(form))
        return (struct target){call->id, "UTC"};
    Reply *reply = client_show(&call->client, form->arena, call->id);
    const Record *record = client_record_in(form->arena, reply);
    if (!record)
        return (struct target){.failed = reply};
    return (struct target){record->id,
                           record->spec->series->zone[0] ? record->spec->series->zone : "UTC"};
}

static struct answer send_patch(const struct api_call *call, const struct form *form,
                                const char *id, const Patch *patch, bool deletes)
{
    struct request_outcome outcome = {OUTCOME_CHANGED, NULL, patch->job_policy,
                                      form_flag(form, "dry-run")};
    if (form_has_failed(form))
        return refuse_form(form);
    Reply *reply = deletes
                       ? client_delete(&call->client, form->arena, id, patch->job_policy,
                                       patch->retry_key, outcome.is_dry_run)
                       : client_patch(&call->client, form->arena, id, patch, outcome.is_dry_run);
    return answer_outcome(form, reply, outcome);
}

static struct answer change(const struct api_call *call, Answer answer)
{
    struct form form = read_form(call->request);
    struct target target = find_target(call, &form);
    if (target.failed)
        return answer_failure(form.arena, target.failed, NULL);
    return send_patch(call, &form, target.id, form_read_change(&form, answer, target.zone), false);
}

struct answer booking_alter(const struct api_call *call)
{
    return change(call, ANSWER__NO_ANSWER);
}

struct answer booking_approve(const struct api_call *call)
{
    return change(call, ANSWER__APPROVE);
}

struct answer booking_reject(const struct api_call *call)
{
    return change(call, ANSWER__REJECT);
}

struct answer booking_delete(const struct api_call *call)
{
    struct form form = read_form(call->request);
    struct target target = find_target(call, &form);
    if (target.failed)
        return answer_failure(form.arena, target.failed, NULL);
    const Patch *patch = form_read_deletion(&form, target.zone);
    return send_patch(call, &form, target.id, patch, !patch->skip);
}

/* Their nodes count as taken. NULL if there are none. */
static const char *find_silent_peers(const struct client *client, struct arena *arena)
{
    const Reply *status = client_status(client, arena);
    struct words silent = {0};
    PB_EACH (PeerStatus, peer, status, peers)
        if (!peer->up && !peer->retired)
            words_add(arena, &silent, peer->name);
    return silent.count ? text_join(arena, silent.items, silent.count, ",") : NULL;
}

struct answer booking_search(const struct api_call *call)
{
    struct form form = read_form(call->request);
    const Patch *patch = form_read_search(&form);
    bool is_request = form_flag(&form, "request");
    if (form_has_failed(&form))
        return refuse_form(&form);
    /* The search is made of dry runs. Whether a visitor may have them is for resvd to say. */
    struct client client = call->client;
    client.is_read_only = false;
    /* A request is not held to the user's limits, and neither is a visitor's search. */
    client.user = is_request ? NULL : client.user;
    struct availability_report report = client_availability(&client, form.arena, patch, form.now);
    struct answer answer =
        report.count ? answer_json(form.arena, 200,
                                   render_availability(form.arena, report.slots, report.count))
                     : pass_on_failure(&form, report.reply);
    answer.lacks = find_silent_peers(&client, form.arena);
    return answer;
}
