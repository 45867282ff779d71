/* watch: what happens at the site, as it happens. It reads again whenever a peer has written. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"
#include "cli/ask.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "view/events.h"

#define PAUSE_MS 500

/* A reservation's state also changes with the clock alone. */
#define READ_ANYWAY_SECONDS 10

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

/* It changes when a peer writes its store, comes or goes. */
static uint64_t digest_of(const Reply *status)
{
    uint64_t digest = 0;
    PB_EACH (PeerStatus, peer, status, peers)
        digest = hash_numbers(digest, (int64_t[]){(int64_t)peer->syncs, peer->up}, 2);
    return digest;
}

void verb_watch(struct cli *cli)
{
    const struct client *client = cli_client(cli);
    struct event_tracker *tracker = event_tracker_create(cli->arena);
    uint64_t digest = 0;
    int64_t read_at = 0;
    cli->lasting = cli->arena;
    cli->arena = arena_create();
    for (; fflush(stdout) == 0; usleep(PAUSE_MS * 1000)) {
        arena_reset(cli->arena);
        cli->now = time(NULL);
        Reply *status = client_status(client, cli->arena);
        if (read_at && digest_of(status) == digest && cli->now - read_at < READ_ANYWAY_SECONDS)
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
        digest = digest_of(status);
        read_at = cli->now;
    }
}
