/* requests. */
#include "client/requests.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/print.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "plan/record.h"
#include "view/format.h"

static bool is_judged(const struct request_review *review)
{
    return review->booked ||
           (review->refusal && review->refusal->failure->status != FAILURE__STATUS__UNKNOWN);
}

static struct words displaced_ids(struct arena *arena, const struct request_review *review)
{
    struct words ids = {0};
    for (size_t i = 0; i < review->displaces.count; i++)
        words_add(arena, &ids, review->displaces.items[i]->id);
    return ids;
}

static json_object *render_review(struct cli *cli, const struct request_review *review)
{
    struct arena *arena = cli->arena;
    json_object *json = render_record(arena, review->request, cli->now);
    struct words ids = displaced_ids(arena, review);
    json_put(json, "fits",
             is_judged(review) ? json_object_new_boolean(review->booked != NULL) : NULL);
    if (review->refusal) {
        json_put_text(json, "why_not", review->refusal->failure->message);
        json_put(json, "in_the_way", render_in_the_way(arena, review->refusal));
    }
    if (review->booked) {
        json_put(json, "would_get", render_record(arena, review->booked, cli->now));
        json_put(json, "displaces", render_texts(ids.items, ids.count));
        json_put_flag(json, "displaces_complete", !review->has_unchecked);
    }
    return json;
}

static void add_verdict(struct table *table, const struct request_review *review)
{
    struct cli *cli = table->cli;
    struct arena *arena = cli->arena;
    if (review->booked) {
        const Slot *slot = record_current_slot(review->booked, cli->now);
        struct words ids = displaced_ids(arena, review);
        table_row(table, "fits\tyes, in %s%s%s", slot ? print_shares(cli, slot) : "",
                  review->request->petition->earliest ? ", from " : "",
                  review->request->petition->earliest && slot ? format_time(arena, slot->start)
                                                              : "");
        if (ids.count || review->has_unchecked)
            table_row(table, "displaces\t%s%s", text_join(arena, ids.items, ids.count, ", "),
                      !review->has_unchecked ? ", which would no longer fit"
                      : ids.count            ? ", and perhaps other requests"
                                             : "perhaps other requests");
        return;
    }
    struct words lines = text_split(arena, review->refusal->failure->message, "\n");
    for (size_t i = 0; i < lines.count; i++)
        table_row(table, "%s\t%s%s", i ? "" : "fits",
                  i                   ? ""
                  : is_judged(review) ? "no: "
                                      : "unknown: ",
                  lines.items[i]);
}

static void print_review(struct cli *cli, const struct request_review *review)
{
    struct arena *arena = cli->arena;
    const Record *request = review->request;
    const Spec *spec = request->spec;
    const Slot *slot = request->slots[0];
    struct table table = {.cli = cli};
    cli_print(cli, "%s%s%s, from %s\n", request->id, spec->name[0] ? " " : "",
              text_escape(arena, spec->name, ""), request->creator);
    table_row(&table, "asks for\t%s", format_need(arena, spec->need));
    table_row(&table, "when\t%s (%s)",
              request->petition->earliest
                  ? arena_printf(arena, "as soon as it fits, before %s",
                                 format_time(arena, request->petition->lapses_at))
                  : format_window(arena, slot->start, slot->end),
              duration_format(arena, slot->end - slot->start));
    if (spec->series->rule[0])
        table_row(&table, "repeats\t%s%s", spec->series->rule,
                  spec->series->endless
                      ? ", without end"
                      : arena_printf(arena, ", which makes %zu occurrences", request->n_slots));
    table_row(&table, "for\t%s", format_access(arena, spec->access));
    if (format_entry(spec->access)[0])
        table_row(&table, "jobs\t%s", format_entry(spec->access));
    if (spec->n_managers)
        table_row(&table, "managers\t%s", text_join(arena, spec->managers, spec->n_managers, ", "));
    if (spec->reason[0])
        table_row(&table, "reason\t%s", spec->reason);
    if (review->booked || review->refusal)
        add_verdict(&table, review);
    table_print(&table, "  ", false);
}

/* Only an operator can try an approval. */
static struct request_review *review_all(struct cli *cli, struct records requests, bool is_operator)
{
    if (is_operator)
        return client_review_requests(cli_client(cli), cli->arena, requests);
    struct request_review *reviews = ARENA_ARRAY(cli->arena, struct request_review, requests.count);
    for (size_t i = 0; i < requests.count; i++)
        reviews[i].request = requests.items[i];
    return reviews;
}

void verb_requests(struct cli *cli)
{
    struct site_list list = client_list(cli_client(cli), cli->arena, false, cli->now);
    ask_check_list(cli, list);
    const Caller *caller = list.reply->caller;
    struct record_filter filter = {.state = "requested"};
    if (!caller->is_operator)
        words_add(cli->arena, &filter.users, caller->user);
    struct records requests = filter_records(cli->arena, &filter, list.records, cli->now);
    const struct request_review *reviews = review_all(cli, requests, caller->is_operator);
    json_object *json = cli->json ? json_object_new_array() : NULL;
    for (size_t i = 0; i < requests.count; i++) {
        if (json) {
            json_object_array_add(json, render_review(cli, &reviews[i]));
            continue;
        }
        cli_print(cli, "%s", i ? "\n" : "");
        print_review(cli, &reviews[i]);
    }
    if (json)
        cli_print_json(cli, json);
    else if (!requests.count)
        cli_print(cli, "No request%s waits for an answer.\n",
                  caller->is_operator ? "" : " of yours");
    else if (caller->is_operator)
        cli_print(cli, "\nAnswer with 'resv approve ID', which takes the flags of alter, or 'resv "
                       "reject ID --reason TEXT'.\n");
}
