/* watch: what happens at the site, as it happens. It reads again whenever a peer has written. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "cli/ask.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "view/events.h"

static void print_event(struct cli *cli, struct site_event event)
{
    const HistoryEntry *entry = event.entry;
    if (cli->json)
        fputs(json_finish(cli->arena, render_event(cli->arena, event), false), stdout);
    else
        cli_print(cli, "%s  %s  %s%s%s%s%s\n", print_time(cli, entry->at),
                  event.record ? event.record->id : entry->peer, entry->action,
                  entry->user[0] ? " by " : "", entry->user, entry->detail[0] ? ": " : "",
                  entry->detail);
}

void verb_watch(struct cli *cli)
{
    const struct client *client = cli_client(cli);
    struct event_tracker *tracker = event_tracker_create(cli->arena);
    uint64_t digest = 0;
    int64_t read_at = 0;
    cli->lasting = cli->arena;
    cli->arena = arena_create();
    for (; fflush(stdout) == 0; usleep(EVENT_PAUSE_MS * 1000)) {
        arena_reset(cli->arena);
        cli->now = time(NULL);
        Reply *status = client_status(client, cli->arena);
        if (read_at && event_digest_status(status) == digest &&
            cli->now - read_at < EVENT_READ_ANYWAY_SECONDS)
            continue;
        struct site_list list = status->failure->status
                                    ? (struct site_list){status}
                                    : client_list(client, cli->arena, true, cli->now);
        /* Once it has begun, it waits for a daemon that restarts. */
        if (read_at && list.reply->failure->status)
            continue;
        ask_check(cli, list.reply);
        size_t count;
        const struct site_event *events =
            event_tracker_update(tracker, cli->arena, status, list.records, cli->now, &count);
        for (size_t i = 0; i < count; i++)
            print_event(cli, events[i]);
        if (!read_at)
            fputs("resv: watching; stop with Ctrl-C\n", stderr);
        digest = event_digest_status(status);
        read_at = cli->now;
    }
}
