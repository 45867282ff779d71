#include "cli/admin/restore_preview.h"

#include "backup/preview.h"
#include "cli/print.h"
#include "cli/table.h"

static const struct {
    const char *name, *sentence;
} ACTIONS[] = {
    [RESTORE_PUT_BACK] = {"put_back", "is made again"},
    [RESTORE_REMOVE] = {"remove", "is removed"},
    [RESTORE_KEEP] = {"keep", "stays as the scheduler has it"},
    [RESTORE_TAKE_BACK] = {"take_back", "stays, and is taken back"},
    [RESTORE_FOLLOW_PEERS] = {"follow_peers", "follows the other peers"},
};

static char *time_for_user(void *cli, int64_t moment)
{
    return print_time(cli, moment);
}

static void print_json(struct cli *cli, const struct restore_preview *preview, const char *backup)
{
    json_object *json = json_object_new_object();
    json_put_text(json, "file", backup);
    json_put_text(json, "peer", cli_peer_config(cli)->core.partition);
    json_put_flag(json, "dry_run", true);
    json_object *changes = json_put_array(json, "changes");
    for (size_t i = 0; i < preview->count; i++) {
        const struct restore_change *change = &preview->changes[i];
        json_object *item = json_add_object(changes);
        json_put_text(item, "id", change->id);
        json_put_text(item, "native", change->native->name);
        json_put_text(item, "action", ACTIONS[change->action].name);
        json_put_text(item, "why", change->why);
        json_put_time(cli->arena, item, "start", change->native->start);
        json_put_time(cli->arena, item, "end", change->native->end);
        json_put_text(item, "nodes", change->native->nodes);
    }
    json_put_number(json, "unchanged", preview->unchanged);
    cli_print_json(cli, json);
}

static void print_table(struct cli *cli, const struct restore_preview *preview)
{
    struct table table = {.cli = cli};
    table_row(&table, "ID\tNATIVE\tSTART\tEND\tHOSTS\tAFTER THE RESTORE IT");
    for (size_t i = 0; i < preview->count; i++) {
        const struct restore_change *change = &preview->changes[i];
        const Native *native = change->native;
        table_row(&table, "%s\t%s\t%s\t%s\t%s\t%s: %s", change->id,
                  text_equal(native->name, change->id) ? "" : native->name,
                  print_time(cli, native->start), print_time(cli, native->end),
                  text_shorten(cli->arena, native->nodes, 40), ACTIONS[change->action].sentence,
                  change->why);
    }
    table_print(&table, "", true);
    cli_print(cli, "%zu more would stay as they are. Nothing was changed.\n", preview->unchanged);
}

void restore_preview(struct cli *cli, const char *backup)
{
    struct config *config = cli_peer_config(cli);
    struct restore_question question = {config, backup, cli->now, time_for_user, cli};
    struct restore_preview preview;
    struct error error;
    if (!config->core.calendar_only && !config_read_cluster(config, &error))
        cli_fail(cli, EXIT_BAD_INPUT, "bad_config", "%s", error.text);
    enum restore_preview_status status =
        restore_preview_make(cli->arena, &question, &preview, &error);
    if (status == PREVIEW_BAD_STORE)
        cli_fail(cli, EXIT_REFUSED, "bad_store", "%s: %s", backup, error.text);
    if (status == PREVIEW_SCHEDULER_DOWN)
        cli_fail(cli, EXIT_UNKNOWN, "scheduler_down",
                 "cannot read the scheduler: %s. Nothing was changed", error.text);
    if (cli->json)
        print_json(cli, &preview, backup);
    else if (preview.count)
        print_table(cli, &preview);
    else
        cli_print(cli, "Nothing would change in the scheduler of %s. Nothing was changed.\n",
                  config->core.partition);
}
