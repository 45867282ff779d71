/* free: how many nodes can be had, and when. Each answer is a dry run, so it is what create would
 * say. */
#include "base/limits.h"
#include "base/quantity.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/table.h"
#include "cli/verbs.h"
#include "plan/record.h"

#define STEPS_MAX 6

/* As many as fit, at the first start that has `least`. NULL if there is none. */
static const Slot *first_with(struct cli *cli, uint32_t least, int64_t start, int64_t length,
                              const Reply **refusal)
{
    Request *request = client_request(cli->arena, REQUEST__BODY_CREATE, "");
    Create *create = request->create = PB_NEW(cli->arena, create);
    Slot *slot = PB_NEW(cli->arena, slot);
    slot->start = start;
    slot->end = start + length;
    PB_ADD(cli->arena, create, slots, slot);
    request->dry_run = create->earliest = true;
    create->spec->need->min_nodes = least;
    create->spec->need->max_nodes = HOSTS_MAX;
    input_need(cli, create->spec->need);
    const Reply *reply = *refusal = ask_and_see(cli, request);
    uint32_t allowed = cli_config(cli)->core.self_service.max_nodes;
    if (text_equal(reply->failure->code, "not_allowed") && allowed && !cli_has(cli, FLAG_NODES)) {
        if (least > allowed)
            return NULL;
        create->spec->need->max_nodes = allowed;
        reply = *refusal = ask_and_see(cli, request);
    }
    if (reply->failure->status && !text_equal(reply->failure->code, "does_not_fit"))
        cli_fail_as(cli, reply);
    return reply->failure->status ? NULL : ask_record_in(cli, reply)->slots[0];
}

void verb_free(struct cli *cli)
{
    int64_t start = input_start(cli, input_zone(cli, NULL)),
            length = cli_has(cli, FLAG_DURATION) ? input_length(cli, FLAG_DURATION) : HOUR;
    json_object *json = json_object_new_array();
    struct table table = {.cli = cli};
    const Reply *refusal = NULL;
    const Slot *slot;
    table_row(&table, "FROM\tFOR\tNODES\tWHERE");
    for (uint32_t least = 1;
         table.count <= STEPS_MAX && (slot = first_with(cli, least, start, length, &refusal));
         start = slot->start) {
        json_object *item = json_add_object(json);
        json_put_time(cli->arena, item, "start", slot->start);
        json_put_time(cli->arena, item, "end", slot->end);
        json_put_number(item, "node_count", slot_node_count(slot));
        json_put(item, "node_counts", render_node_counts(slot));
        table_row(&table, "%s\t%s\t%u\t%s", print_time(cli, slot->start),
                  duration_format(cli->arena, length), slot_node_count(slot),
                  print_shares(cli, slot));
        least = slot_node_count(slot) + 1;
        if (cli_has(cli, FLAG_NODES))
            break;
    }
    if (cli->json && table.count > 1) {
        cli_print_json(cli, json);
        return;
    }
    json_object_put(json);
    if (table.count == 1)
        cli_fail_as(cli, refusal);
    table_print(&table, "", true);
}
