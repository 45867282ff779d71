/* create and maint. */
#include "cli/book.h"

#include "cli/input.h"
#include "cli/print.h"
#include "cli/submit/batch.h"
#include "cli/verbs.h"
#include "process/accounts.h"

Reply *book_order(struct cli *cli, const struct order *order)
{
    const struct client *client = cli_client(cli);
    bool is_dry_run = cli_has(cli, FLAG_DRY_RUN);
    Reply *failed = PB_NEW(cli->arena, reply);
    Create *create = order_to_create(client, cli->arena, order, cli->now, failed->failure);
    if (!create)
        return failed;
    if (create->spec->kind == KIND__JOB && !is_dry_run)
        batch_prepare_job_booking(cli, create);
    return client_create(client, cli->arena, create, is_dry_run);
}

void verb_create(struct cli *cli)
{
    if (!cli_has(cli, FLAG_NODES) && !cli_has(cli, FLAG_HOSTS) && !cli_has(cli, FLAG_JOB))
        cli_bad_input(cli, "say which nodes: add --nodes N, --hosts LIST or --job JOB@PARTITION");
    cli_exclude(cli, FLAG_JOB, FLAG_REPEAT);
    cli_exclude(cli, FLAG_JOB, FLAG_EARLIEST);
    cli_exclude(cli, FLAG_REPEAT, FLAG_EARLIEST);
    cli_exclude(cli, FLAG_JOB, FLAG_REQUEST);
    struct order order = {input_patch(cli, input_zone(cli, NULL), true),
                          .is_request = cli_has(cli, FLAG_REQUEST),
                          .for_user = cli_value(cli, FLAG_FOR)};
    if (order.for_user && !order.for_user[0])
        cli_bad_input(cli, "--for is empty; name a user, or leave it out");
    if (order.for_user && order.for_user[0] != '@' &&
        !accounts_has_user(cli->arena, order.for_user))
        cli_warn(cli, "this host has no user '%.60s'; check the spelling of --for", order.for_user);
    print_outcome(cli, (struct request_outcome){OUTCOME_BOOKED, book_order(cli, &order)});
}

void verb_maint(struct cli *cli)
{
    cli_exclude(cli, FLAG_ALL, FLAG_PARTITIONS);
    cli_exclude(cli, FLAG_ALL, FLAG_HOSTS);
    cli_exclude(cli, FLAG_END, FLAG_ROLLING);
    if (!cli_has(cli, FLAG_ALL) && !cli_has(cli, FLAG_PARTITIONS) && !cli_has(cli, FLAG_HOSTS))
        cli_bad_input(cli, "say which nodes: add --all, --partitions LIST or --hosts LIST");
    struct order order = {input_patch(cli, input_zone(cli, NULL), true), .is_maintenance = true,
                          .rolling = input_count(cli, FLAG_ROLLING, 0)};
    order.patch->need->whole = !cli_has(cli, FLAG_HOSTS);
    patch_set_flag(order.patch->spec->allow_absent, cli_has(cli, FLAG_ALLOW_ABSENT));
    print_outcome(cli,
                  (struct request_outcome){OUTCOME_MAINTENANCE_BOOKED, book_order(cli, &order)});
}
