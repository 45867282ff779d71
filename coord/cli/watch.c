/* watch: what happens at the site, as it happens. It reads again whenever a peer has written. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "cli/ask.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "client/follower.h"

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
    struct follower *follower = follower_create(cli->arena);
    bool has_begun = false, is_cut_off = false;
    cli->lasting = cli->arena;
    cli->arena = arena_create();
    for (; !ferror(stdout); usleep(FOLLOWER_PAUSE_MS * 1000)) {
        arena_reset(cli->arena);
        cli->now = time(NULL);
        Reply *status = client_status(client, cli->arena);
        if (!is_cut_off && !follower_has_news(follower, status, cli->now))
            continue;
        struct site_list list = status->failure->status
                                    ? (struct site_list){status}
                                    : follower_read(follower, client, cli->arena, status, cli->now);
        /* Once it has begun, it waits for a daemon that restarts. */
        if (has_begun && (list.reply->failure->status != 0) != is_cut_off)
            fprintf(stderr, "resv: %s\n",
                    is_cut_off ? "watching again"
                               : arena_printf(cli->arena, "cannot watch, and keeps trying: %s",
                                              list.reply->failure->message));
        is_cut_off = has_begun && list.reply->failure->status;
        if (is_cut_off)
            continue;
        ask_check(cli, list.reply);
        size_t count;
        const struct site_event *events =
            follower_take(follower, cli->arena, status, &list, cli->now, &count);
        for (size_t i = 0; i < count; i++)
            print_event(cli, events[i]);
        fflush(stdout);
        if (!has_begun)
            fputs("resv: watching; stop with Ctrl-C\n", stderr);
        has_begun = true;
    }
}
