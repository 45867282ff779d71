/* apply: makes the site's reservations match a file. */
#include "cli/alter.h"
#include "cli/ask.h"
#include "cli/book.h"
#include "cli/declaration.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "plan/record.h"

static const char *const ACTIONS[] = {
    [APPLY_DELETE] = "delete", [APPLY_ALTER] = "alter", [APPLY_CREATE] = "create"};

static json_object *render_plan(struct apply_plan plan)
{
    json_object *json = json_object_new_array();
    for (size_t i = 0; i < plan.count; i++) {
        const struct apply_step *step = &plan.steps[i];
        json_object *item = json_add_object(json);
        json_put_text(item, "action", ACTIONS[step->action]);
        json_put_text(item, "name", step->name);
        json_put_text(item, "id", step->record ? step->record->id : NULL);
        json_put(item, "differences",
                 render_texts(step->differences.items, step->differences.count));
    }
    return json;
}

static void print_step(struct cli *cli, const struct apply_step *step)
{
    cli_print(cli, "%s %s\n", ACTIONS[step->action], step->name);
    for (size_t i = 0; i < step->differences.count; i++)
        cli_print(cli, "    %s\n", step->differences.items[i]);
}

static void take_step(struct cli *cli, const struct apply_step *step)
{
    struct request_outcome outcome =
        step->action == APPLY_CREATE
            ? (struct request_outcome){OUTCOME_BOOKED, book_order(cli, &step->order)}
        : step->action == APPLY_ALTER ? alter_send(cli, step->record->id, step->order.patch)
                                      : alter_delete(cli, step->record->id, input_job_policy(cli));
    Failure *failure = outcome.reply->failure;
    failure->message = arena_printf(cli->arena, "%s%s", step->origin, failure->message);
    const Record *record = ask_record_in(cli, outcome.reply);
    if (!cli->json)
        print_outcome_briefly(cli, outcome,
                              arena_printf(cli->arena, "%s (%s) is %s\n", step->name, record->id,
                                           record_state(cli->arena, record, cli->now)));
}

void verb_apply(struct cli *cli)
{
    struct declarations all = declarations_read(cli, cli->arguments.items[0]);
    struct site_list list = client_list(cli_client(cli), cli->arena, false, cli->now);
    list.records = records_without_requests(list.records);
    bool is_dry_run = cli_has(cli, FLAG_DRY_RUN);
    Failure failure = FAILURE__INIT;
    struct apply_plan plan;
    input_job_policy(cli); /* A mistake in it must come out before the first step. */
    ask_check(cli, list.reply);
    ask_warn_of_silent(cli, list.silent.items, list.silent.count);
    if (!apply_make_plan(cli->arena, all, &list, cli->now, &plan, &failure))
        cli_fail_with(cli, &failure);
    for (size_t i = 0; i < plan.count && !cli->json; i++)
        print_step(cli, &plan.steps[i]);
    for (size_t i = 0; i < plan.count && !is_dry_run; i++)
        take_step(cli, &plan.steps[i]);
    if (cli->json)
        cli_print_json(cli, render_plan(plan));
    else if (!plan.count || is_dry_run)
        cli_print(cli, plan.count ? "Nothing was changed.\n" : "The site matches the file.\n");
}
