/* pbs-hook: what packaging/pbs/queuejob.py asks. The PBS server waits for the hook, so unlike
 * `show` this must make resvd ask no scheduler about jobs. */
#include "cli/ask.h"
#include "cli/verbs/routing.h"
#include "plan/record.h"

void verb_pbs_hook(struct cli *cli)
{
    const Record *record = ask_record(cli, cli->arguments.items[0]);
    const Slot *slot = record_current_slot(record, cli->now);
    if (cli->json) {
        cli_print_json(cli, render_record(cli->arena, record, cli->now));
        return;
    }
    cli_print(cli, "%s is %s\n", record->id, record_state(cli->arena, record, cli->now));
    for (size_t i = 0; slot && i < slot->n_shards; i++) {
        const Shard *shard = slot->shards[i];
        cli_print(cli, "%s %s\n", shard->partition,
                  shard->n_natives ? text_join(cli->arena, shard->natives, shard->n_natives, " ")
                                   : shard->native);
    }
}
