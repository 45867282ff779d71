/* create and maint. */
#include "cli/book.h"

#include "base/hostset.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/submit/batch.h"
#include "cli/verbs.h"
#include "plan/record.h"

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

/* A request is placed only when it is approved, and its user cannot correct it by then. */
static void warn_of_unknown_nodes(struct cli *cli, const NeedChange *need)
{
    struct arena *arena = cli->arena;
    const Reply *reply = client_nodes(cli_client(cli), arena);
    struct hostset unknown = {0};
    uint64_t total = 0;
    bool is_whole = !reply->failure->status && !reply->n_silent, has_queue = !need->queue->value[0];
    PB_EACH (Share, share, need, shares)
        unknown = hostset_union(arena, unknown, hostset_parse(arena, share->hosts));
    PB_EACH (PartitionNodes, partition, reply, partitions) {
        is_whole &= !partition->is_hidden;
        PB_EACH (NodeUse, use, partition, uses) {
            struct hostset hosts = hostset_parse(arena, use->group->nodes);
            unknown = hostset_minus(arena, unknown, hosts);
            total += hostset_count(hosts);
            has_queue |= words_have(use->group->queues, use->group->n_queues, need->queue->value);
        }
    }
    if (is_whole && unknown.count)
        cli_warn(cli, "the site has no host %s",
                 text_shorten(arena, hostset_fold(arena, unknown), 80));
    if (is_whole && !has_queue)
        cli_warn(cli, "the site has no queue '%.60s'", need->queue->value);
    if (is_whole && need->min_nodes > total)
        cli_warn(cli, "the site has only %u nodes", (unsigned)total);
}

static Eviction read_eviction(struct cli *cli)
{
    struct words words = text_split(cli->arena, EVICTION_WORDS, " ");
    const char *word = cli_value(cli, FLAG_JOBS);
    if (!word)
        return EVICTION__LET_RUN;
    if (!cli_has(cli, FLAG_URGENT))
        cli_bad_input(cli, "--jobs goes with --urgent; other reservations never touch a job");
    for (size_t i = 0; i < words.count; i++)
        if (text_equal(word, words.items[i]))
            return (Eviction)i;
    cli_bad_input(cli, "bad --jobs '%.60s': write keep, requeue or cancel", word);
}

void verb_create(struct cli *cli)
{
    if (!cli_has(cli, FLAG_NODES) && !cli_has(cli, FLAG_HOSTS) && !cli_has(cli, FLAG_JOB) &&
        !cli_has(cli, FLAG_LICENSES))
        cli_bad_input(cli, "say which nodes: add --nodes N, --hosts LIST or --job JOB@PARTITION, "
                           "or book only --licenses LIST");
    cli_exclude(cli, FLAG_URGENT, FLAG_EARLIEST);
    cli_exclude(cli, FLAG_URGENT, FLAG_REQUEST);
    cli_exclude(cli, FLAG_JOB, FLAG_REPEAT);
    cli_exclude(cli, FLAG_JOB, FLAG_EARLIEST);
    cli_exclude(cli, FLAG_REPEAT, FLAG_EARLIEST);
    cli_exclude(cli, FLAG_JOB, FLAG_REQUEST);
    struct order order = {input_patch(cli, input_zone(cli, NULL), true),
                          .is_request = cli_has(cli, FLAG_REQUEST),
                          .for_user = cli_value(cli, FLAG_FOR),
                          .over_jobs = cli_has(cli, FLAG_URGENT),
                          .over_reservations = cli_has(cli, FLAG_URGENT),
                          .eviction = read_eviction(cli),
                          .replaces_busy = cli_has(cli, FLAG_REPLACE_BUSY)};
    if (order.for_user && !order.for_user[0])
        cli_bad_input(cli, "--for is empty; name a user, or leave it out");
    input_warn_of_unknown_users(cli, FLAG_FOR);
    if (order.is_request) {
        input_warn_of_unknown_users(cli, FLAG_USERS);
        warn_of_unknown_nodes(cli, order.patch->need);
    }
    input_warn_of_unknown_users(cli, FLAG_MANAGERS);
    print_outcome(cli, (struct request_outcome){OUTCOME_BOOKED, book_order(cli, &order)});
}

void verb_maint(struct cli *cli)
{
    cli_exclude(cli, FLAG_ALL, FLAG_PARTITIONS);
    cli_exclude(cli, FLAG_ALL, FLAG_HOSTS);
    cli_exclude(cli, FLAG_HOSTS, FLAG_QUEUE);
    cli_exclude(cli, FLAG_EARLIEST, FLAG_REPEAT);
    cli_exclude(cli, FLAG_EARLIEST, FLAG_WHEN_IDLE);
    cli_exclude(cli, FLAG_UNTIL_RELEASED, FLAG_REPEAT);
    cli_exclude(cli, FLAG_FLOATING, FLAG_REPEAT);
    cli_exclude(cli, FLAG_FLOATING, FLAG_ROLLING);
    cli_exclude(cli, FLAG_FLOATING, FLAG_END);
    cli_exclude(cli, FLAG_FLOATING, FLAG_DURATION);
    if (!cli_has(cli, FLAG_WHEN_IDLE) &&
        (cli_has(cli, FLAG_ACTION) || cli_has(cli, FLAG_MAX_FAILED)))
        cli_bad_input(cli, "--action and --max-failed are for --rolling with --when-idle");
    if (!cli_has(cli, FLAG_WHEN_IDLE))
        cli_exclude(cli, FLAG_END, FLAG_ROLLING);
    if (!cli_has(cli, FLAG_ALL) && !cli_has(cli, FLAG_PARTITIONS) && !cli_has(cli, FLAG_HOSTS) &&
        !cli_has(cli, FLAG_QUEUE))
        cli_bad_input(
            cli, "say which nodes: add --all, --partitions LIST, --queue NAME or --hosts LIST");
    if (cli_has(cli, FLAG_QUEUE) && !cli_value(cli, FLAG_QUEUE)[0])
        cli_bad_input(cli, "--queue is empty; name a queue, or give --all");
    if (cli_has(cli, FLAG_ACTION) && !cli_value(cli, FLAG_ACTION)[0])
        cli_bad_input(cli, "--action is empty; name one, or leave it out");
    struct order order = {input_patch(cli, input_zone(cli, NULL), true),
                          .is_maintenance = true,
                          .rolling = input_count(cli, FLAG_ROLLING, 0),
                          .when_idle = cli_has(cli, FLAG_WHEN_IDLE),
                          .action = cli_value(cli, FLAG_ACTION),
                          .max_failed = input_count(cli, FLAG_MAX_FAILED, 0),
                          .floats_ahead = input_length(cli, FLAG_FLOATING)};
    if (order.when_idle && !order.action && !order.patch->duration && !order.patch->until_released)
        cli_warn(cli, "with no --action, --duration or --until-released, each node is only "
                      "drained, checked and returned");
    if (order.max_failed > order.rolling && order.rolling)
        cli_warn(cli, "failed nodes stay out, so the update stops when %u have failed",
                 order.rolling);
    order.patch->need->whole = !cli_has(cli, FLAG_HOSTS);
    patch_set_flag(order.patch->spec->allow_absent, cli_has(cli, FLAG_ALLOW_ABSENT));
    print_outcome(cli,
                  (struct request_outcome){OUTCOME_MAINTENANCE_BOOKED, book_order(cli, &order)});
}
