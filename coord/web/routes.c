#include "web/routes.h"

#include <time.h>

#include "base/invariant.h"
#include "base/limits.h"
#include "client/members.h"
#include "client/occupancy.h"
#include "client/usage.h"
#include "plan/record.h"
#include "sched/scheduler.h"
#include "view/occupancy.h"
#include "view/outcome.h"
#include "view/pools.h"
#include "view/publish.h"
#include "view/site.h"
#include "view/timeline.h"
#include "view/usage.h"
#include "web/paging.h"

#define TIMELINE_PAST (30 * DAY)
#define TIMELINE_LENGTH (3650 * DAY)
#define OCCUPANCY_LENGTH_DEFAULT (7 * DAY)
#define OCCUPANCY_DAYS_MAX 1000

/* One request. Its handler returns the body, or NULL if `reply` has a failure. */
struct query {
    const struct client *client;
    const char *peer;
    struct arena *arena;
    const char *id;
    int64_t now;
    struct parameters asked;
    bool must_be_whole;
    Reply *reply;      /* the latest */
    const char *lacks; /* see struct answer */
};

/* Refuses a list that lacks something if the answer must be whole, and otherwise notes the gap. */
static bool takes(struct query *query, const struct site_list *list)
{
    Failure *failure = PB_NEW(query->arena, failure);
    query->reply = list->reply;
    if (list->reply->failure->status ||
        client_require_whole_list(query->arena, list,
                                  query->asked.complete ? NULL : "add ?allow_partial", failure))
        return !list->reply->failure->status;
    query->lacks = list->silent.count
                       ? text_join(query->arena, list->silent.items, list->silent.count, ",")
                       : "undecided";
    if (query->must_be_whole)
        query->reply->failure = failure;
    return !query->must_be_whole;
}

/* Only the silence of the partitions that were asked about matters here. */
static bool succeeds(struct query *query, Reply *reply)
{
    struct site_list list = {reply};
    PB_EACH (char, peer, reply, silent)
        if (filter_allows(query->asked.filter.partitions, peer))
            words_add(query->arena, &list.silent, peer);
    return takes(query, &list);
}

/* It may have more than the parameters ask for. */
static bool read_list(struct query *query, bool with_past, struct records *records)
{
    const struct parameters *asked = &query->asked;
    struct site_list list =
        asked->ids.count
            ? client_list_ids(query->client, query->arena, asked->ids, with_past, query->now)
            : client_list_during(query->client, query->arena, with_past, asked->filter.start,
                                 asked->filter.end, query->now);
    *records = list.records;
    return takes(query, &list);
}

/* Applies the filter, with its users' groups and accounts. */
static bool read_filtered(struct query *query, bool with_past, struct records *records)
{
    struct record_filter *filter = &query->asked.filter;
    if (!read_list(query, with_past || filter_reaches_past(filter, query->now), records))
        return false;
    struct site_list members = {query->reply, .silent = client_resolve_members(
                                                  query->client, query->arena, filter, *records)};
    *records = filter_records(query->arena, filter, *records, query->now);
    return takes(query, &members);
}

static const Record *read_record(struct query *query)
{
    query->reply = client_show(query->client, query->arena, query->id);
    query->lacks = query->reply->unconfirmed ? "undecided" : NULL;
    return client_record_in(query->arena, query->reply);
}

static char *as_text(struct query *query, json_object *json)
{
    return json_finish(query->arena, json, true);
}

static char *get_list(struct query *query)
{
    struct records records;
    return read_filtered(query, query->asked.past, &records)
               ? as_text(query, render_records(query->arena, records, query->now))
               : NULL;
}

static bool read_foreign(struct query *query, struct page_source *source)
{
    Reply *reply = client_foreign(query->client, query->arena);
    PB_EACH (JobReport, report, reply, job_reports)
        if (report->error[0])
            PB_ADD(query->arena, reply, silent, report->partition);
    source->foreign = filter_foreign(query->arena, &query->asked.filter, reply, query->now,
                                     &source->foreign_count);
    return succeeds(query, reply);
}

static char *get_page(struct query *query)
{
    const struct parameters *asked = &query->asked;
    struct page_source source = {.now = query->now};
    if (!read_filtered(query, asked->past, &source.records) ||
        (asked->foreign && !read_foreign(query, &source)))
        return NULL;

    json_object *json = render_page(query->arena, source, asked->cursor, asked->limit);
    json_put_flag(json, "complete", !query->lacks);
    return as_text(query, json);
}

static char *get_status(struct query *query)
{
    if (!succeeds(query, client_status(query->client, query->arena)))
        return NULL;
    return as_text(query, render_status(query->reply, query->peer));
}

static char *get_nodes(struct query *query)
{
    if (!succeeds(query, client_nodes(query->client, query->arena)))
        return NULL;
    return as_text(query, render_nodes(query->reply, query->asked.filter.partitions));
}

static char *get_occupancy(struct query *query)
{
    const struct record_filter *filter = &query->asked.filter;
    OccupancyQuery *asked = PB_NEW(query->arena, occupancy_query);
    int64_t start = asked->period->start = MAX(filter->start, query->now);
    asked->period->end =
        MIN(filter->end ? filter->end : start + OCCUPANCY_LENGTH_DEFAULT, TIME_MAX);
    asked->queue = text_or_empty(query->asked.queue);
    PB_SET_WORDS(asked, partitions, filter->partitions);
    if (asked->period->end - start > OCCUPANCY_DAYS_MAX * DAY) {
        query->reply = PB_NEW(query->arena, reply);
        query->asked.bad_name = "end";
        failure_bad_input(query->arena, query->reply->failure,
                          "bad parameter 'end': ask for at most %d days at a time",
                          OCCUPANCY_DAYS_MAX);
        return NULL;
    }
    return succeeds(query, client_occupancy(query->client, query->arena, *asked))
               ? json_finish(query->arena, render_occupancy(query->arena, query->reply), false)
               : NULL;
}

static char *get_cloud(struct query *query)
{
    if (!succeeds(query, client_cloud(query->client, query->arena)))
        return NULL;
    return as_text(query, render_pools(query->arena, query->reply, query->asked.filter.partitions));
}

static char *get_usage(struct query *query)
{
    struct arena *arena = query->arena;
    const struct parameters *asked = &query->asked;
    int64_t start = asked->filter.start / DAY * DAY,
            end = asked->filter.end ? asked->filter.end : usage_default_end(query->now);
    if (!succeeds(query, client_usage(query->client, arena, start, end > start ? end : TIME_MAX,
                                      usage_detail_for(asked->by))))
        return NULL;
    return as_text(query,
                   render_usage(arena, usage_add_up(arena, query->reply, asked->by, asked->accounts,
                                                    asked->filter.partitions)));
}

static char *get_timeline(struct query *query)
{
    const struct record_filter *filter = &query->asked.filter;
    int64_t start = filter->start ? filter->start : query->now - TIMELINE_PAST;
    struct records records;
    if (!read_list(query, true, &records))
        return NULL;
    struct timeline timeline =
        timeline_collect(query->arena, records, query->asked.filter.partitions, start,
                         filter->end ? filter->end : start + TIMELINE_LENGTH);
    return as_text(query, render_timeline(query->arena, &timeline, query->now));
}

/* For its present or next window. A browser's user is on none of the servers. */
static void put_commands(struct query *query, json_object *json, const Record *record)
{
    json_object *commands = json_put_object(json, "commands");
    const Slot *slot = record_current_slot(record, query->now);
    if (!slot || !record_takes_jobs(record, query->now))
        return;
    const Reply *status = client_status(query->client, query->arena);
    PB_EACH (PeerStatus, peer, status, peers) {
        const Shard *shard = slot_shard(slot, peer->name);
        const char *command =
            shard && shard_has_anything(shard)
                ? scheduler_submit_command(query->arena, record, shard, peer, false)
                : "";
        if (command[0])
            json_put_text(commands, peer->name, command);
    }
}

static char *get_reservation(struct query *query)
{
    const Record *record = read_record(query);
    if (!record)
        return NULL;
    struct request_outcome outcome = {
        OUTCOME_SHOWN, query->reply,
        .activity = client_activity(query->client, query->arena, record, time(NULL))};
    json_object *json = render_outcome(query->arena, outcome, record, time(NULL));
    if (query->asked.commands)
        put_commands(query, json, record);
    return as_text(query, json);
}

static char *get_history(struct query *query)
{
    const Record *record = read_record(query);
    return record ? as_text(query, render_history(query->arena, record)) : NULL;
}

static char *get_hosts(struct query *query)
{
    const Record *record = read_record(query);
    if (!record || !client_check_has_hosts(query->arena, record, query->reply->failure))
        return NULL;
    struct words hosts = slot_hosts_in(query->arena, record_current_slot(record, query->now),
                                       query->asked.filter.partitions);
    return as_text(query, render_texts(hosts.items, hosts.count));
}

static char *get_jobs(struct query *query)
{
    if (!succeeds(query, client_jobs(query->client, query->arena, query->id)))
        return NULL;
    return as_text(query, render_reported_jobs(query->arena, query->reply));
}

static char *get_metrics(struct query *query)
{
    char *text = NULL;
    struct site_list list = client_metrics(query->client, query->arena, query->now, &text);
    return takes(query, &list) ? text : NULL;
}

static char *get_calendar(struct query *query)
{
    struct records records;
    if (!read_filtered(query, true, &records))
        return NULL;
    query->reply = client_status(query->client, query->arena);
    return query->reply->failure->status
               ? NULL
               : render_icalendar(query->arena, records, query->reply, query->now);
}

static char *get_banner(struct query *query)
{
    struct records records;
    query->asked.filter.end = query->now + BANNER_AHEAD_DEFAULT;
    if (!read_list(query, false, &records))
        return NULL;
    const Record *next =
        banner_find(records, query->asked.filter.partitions, query->now, query->asked.filter.end);
    return render_banner(query->arena, next, query->asked.filter.partitions, query->now);
}

/* Of this peer alone: another's trouble is no reason to restart this one. */
static char *get_health(struct query *query)
{
    if (!succeeds(query, client_status(query->client, query->arena)))
        return NULL;
    const char *trouble = status_trouble(query->reply, query->peer);
    if (trouble[0])
        failure_refuse(query->arena, query->reply->failure, "unhealthy", "%s", trouble);
    return trouble[0] ? NULL : "ok\n";
}

/* An id or a name follows a path that ends with a slash. */
static const struct route {
    const char *path, *type;
    char *(*get)(struct query *query);
    const char *parameters; /* with allow_partial, it refuses to be incomplete without that */
} ROUTES[] = {
    {"/metrics", "text/plain; version=0.0.4", get_metrics, ""},
    {"/calendar.ics", "text/calendar; charset=utf-8", get_calendar,
     "users partitions allow_partial"},
    {"/banner", TYPE_PLAIN, get_banner, "partitions complete"},
    {"/healthz", TYPE_PLAIN, get_health, ""},
    {"/api/list", TYPE_JSON, get_list, "users partitions state start end past complete"},
    {"/api/status", TYPE_JSON, get_status, ""},
    {"/api/nodes", TYPE_JSON, get_nodes, "partitions complete"},
    {"/api/cloud", TYPE_JSON, get_cloud, "partitions complete"},
    {"/api/usage", TYPE_JSON, get_usage, "start end by accounts partitions allow_partial"},
    {"/api/timeline", TYPE_JSON, get_timeline, "start end partitions complete"},
    {"/api/show/", TYPE_JSON, get_reservation, "commands"},
    {"/api/history/", TYPE_JSON, get_history, ""},
    {"/api/hosts/", TYPE_JSON, get_hosts, "partitions"},
    {"/api/jobs/", TYPE_JSON, get_jobs, "complete"},
};

static const struct route *find_route(const char *path)
{
    for (const struct route *route = ROUTES; route < ROUTES + COUNT_OF(ROUTES); route++) {
        size_t length = strlen(route->path);
        if (text_starts(path, route->path) && (route->path[length - 1] == '/') == !!path[length])
            return route;
    }
    return NULL;
}

/* A misspelt partition would give an empty answer that looks whole. */
static bool knows_partitions(struct query *query)
{
    struct words asked = query->asked.filter.partitions, known = {0};
    if (!asked.count)
        return true;
    query->reply = client_status(query->client, query->arena);
    PB_EACH (PeerStatus, peer, query->reply, peers)
        words_add(query->arena, &known, peer->name);
    for (size_t i = 0; i < asked.count && !query->reply->failure->status; i++) {
        if (words_have(known.items, known.count, asked.items[i]))
            continue;
        query->asked.bad_name = "partitions";
        failure_bad_input(query->arena, query->reply->failure,
                          "bad parameter 'partitions': there is no partition '%s'",
                          text_shorten(query->arena, asked.items[i], 60));
    }
    return !query->reply->failure->status;
}

/* The body is NULL if the query's reply has a failure. */
static struct answer follow(const struct route *route, struct query *query, struct pairs given)
{
    struct error error;
    /* Proxies and calendar programs add parameters of their own, so only the API refuses them. */
    if (!parameters_read(query->arena, given, route->parameters, text_equal(route->type, TYPE_JSON),
                         query->now, &query->asked, &error)) {
        query->reply = PB_NEW(query->arena, reply);
        failure_bad_input(query->arena, query->reply->failure, "%s", error.text);
        return (struct answer){0};
    }
    query->must_be_whole = strstr(route->parameters, "allow_partial") ? !query->asked.allow_partial
                                                                      : query->asked.complete;
    const char *body = knows_partitions(query) ? route->get(query) : NULL;
    return (struct answer){200, route->type, body, query->lacks};
}

struct answer route_query(const struct client *client, const char *peer,
                          const struct web_request *request)
{
    struct arena *arena = request->arena;
    const struct route *route = find_route(request->path);
    if (!route)
        return (struct answer){404, TYPE_PLAIN, "There is no such page.\n"};
    struct query query = {client, peer, arena, request->path + strlen(route->path), time(NULL)};
    struct answer answer = follow(route, &query, request->parameters);
    if (answer.body)
        return answer;
    const Failure *failure = query.reply->failure;
    if (!text_equal(route->type, TYPE_JSON))
        return (struct answer){failure->status == FAILURE__STATUS__BAD_INPUT ? 400 : 503,
                               TYPE_PLAIN, arena_printf(arena, "%s\n", failure->message)};
    return answer_json(arena,
                       failure->status == FAILURE__STATUS__REFUSED     ? 404
                       : failure->status == FAILURE__STATUS__BAD_INPUT ? 400
                                                                       : 503,
                       render_failure(arena, query.reply));
}

static struct answer follow_v1(const struct route *route, struct query query, struct pairs given)
{
    struct answer answer = follow(route, &query, given);
    return answer.body ? answer : answer_failure(query.arena, query.reply, query.asked.bad_name);
}

struct answer route_query_v1(const struct client *client, const char *peer,
                             const struct web_request *request, const char *path)
{
    const struct route *route = find_route(path);
    INVARIANT(route != NULL);
    return follow_v1(
        route, (struct query){client, peer, request->arena, path + strlen(route->path), time(NULL)},
        request->parameters);
}

struct answer route_page(const struct client *client, const struct web_request *request)
{
    static const struct route route = {
        "", TYPE_JSON, get_page,
        "users partitions state start end tz past foreign complete limit cursor kind search ids"};
    return follow_v1(&route, (struct query){client, "", request->arena, "", time(NULL)},
                     request->parameters);
}

struct answer route_occupancy(const struct client *client, const struct web_request *request)
{
    static const struct route route = {"", TYPE_JSON, get_occupancy,
                                       "start end tz partitions queue complete"};
    return follow_v1(&route, (struct query){client, "", request->arena, "", time(NULL)},
                     request->parameters);
}
