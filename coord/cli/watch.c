/* watch: what happens at the site, as it happens. It reads again whenever a peer has written. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <uthash.h>

#include "base/hash.h"
#include "cli/ask.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "plan/record.h"

#define PAUSE_MS 500
#define READ_ANYWAY_SECONDS 10

/* A reservation or a peer. */
struct sighting {
    UT_hash_handle hh;
    char *name;
    const char *state;
    uint64_t last_line;
};

struct watch {
    struct cli *cli;
    struct sighting *before, *now; /* `now` lives in the run's arena, `before` in the last one's */
    bool is_first;
};

static void tell(const struct watch *watch, const Record *record, const HistoryEntry *line)
{
    struct cli *cli = watch->cli;
    if (watch->is_first)
        return;
    if (!cli->json) {
        cli_print(cli, "%s  %s  %s%s%s%s%s\n", print_time(cli, line->at),
                  record ? record->id : line->peer, line->action, line->user[0] ? " by " : "",
                  line->user, line->detail[0] ? ": " : "", line->detail);
        return;
    }
    json_object *json = json_object_new_object();
    json_put_time(cli->arena, json, "time", line->at);
    json_put_text(json, "event", line->action);
    json_put_text(json, "id", record ? record->id : NULL);
    json_put_text(json, "name", record ? record->spec->name : NULL);
    json_put_text(json, "user", line->user[0] ? line->user : NULL);
    json_put_text(json, "peer", line->peer);
    json_put_text(json, "detail", line->detail);
    fputs(json_finish(cli->arena, json, false), stdout);
}

static void tell_state(const struct watch *watch, const Record *record, char *peer,
                       const char *state)
{
    HistoryEntry line = HISTORY_ENTRY__INIT;
    line.at = watch->cli->now;
    line.peer = peer;
    line.action = pb_text(state);
    tell(watch, record, &line);
}

/* Returns the last sighting, if there was one. */
static const struct sighting *sight(struct watch *watch, const char *name, const char *state,
                                    uint64_t last_line)
{
    struct sighting *old, *sighting = ARENA_NEW(watch->cli->arena, struct sighting);
    *sighting = (struct sighting){.name = arena_strdup(watch->cli->arena, name), state, last_line};
    HASH_ADD_KEYPTR(hh, watch->now, sighting->name, strlen(name), sighting);
    HASH_FIND_STR(watch->before, name, old);
    return old;
}

static uint64_t hash_line(const HistoryEntry *line)
{
    return hash_text(hash_text((uint64_t)line->at + line->token, line->action), line->detail);
}

static void compare_record(struct watch *watch, const Record *record)
{
    const char *state = record_state(watch->cli->arena, record, watch->cli->now);
    size_t told = record->n_history;
    const struct sighting *old =
        sight(watch, record->id, state, told ? hash_line(record->history[told - 1]) : 0);
    while (told && !(old && hash_line(record->history[told - 1]) == old->last_line))
        told--;
    for (size_t i = told; i < record->n_history; i++)
        tell(watch, record, record->history[i]);
    if (!text_equal(old ? old->state : "confirmed", state) && record->phase != PHASE__DELETED)
        tell_state(watch, record, record->owner, state);
}

static void compare(struct watch *watch, const Reply *status)
{
    struct cli *cli = watch->cli;
    bool misses_some = false;
    size_t count;
    PB_EACH (PeerStatus, peer, status, peers) {
        const char *state = peer->retired ? "peer-retired" : peer->up ? "peer-up" : "peer-down";
        const struct sighting *old = sight(watch, peer->name, state, 0);
        misses_some |= !peer->up && !peer->retired;
        if (!old || !text_equal(old->state, state))
            tell_state(watch, NULL, peer->name, state);
    }
    Record **records = ask_list(cli, true, &count);
    for (size_t i = 0; i < count; i++)
        compare_record(watch, records[i]);
    /* What only a silent peer has is no news when that one returns. */
    for (struct sighting *old = watch->before, *seen; misses_some && old; old = old->hh.next) {
        HASH_FIND_STR(watch->now, old->name, seen);
        if (!seen)
            sight(watch, old->name, old->state, old->last_line);
    }
    HASH_CLEAR(hh, watch->before);
    watch->before = watch->now;
    watch->now = NULL;
}

void verb_watch(struct cli *cli)
{
    struct watch watch = {cli, .is_first = true};
    struct arena *kept = arena_create();
    uint64_t known = 0;
    int64_t read_at = 0;
    cli_config(cli);
    cli->lasting = cli->arena;
    cli->arena = arena_create();
    cli->is_quiet = true;
    for (; fflush(stdout) == 0; usleep(PAUSE_MS * 1000)) {
        arena_reset(cli->arena);
        cli->now = time(NULL);
        const Reply *status =
            ask_and_see(cli, client_request(cli->arena, REQUEST__BODY_STATUS, ""));
        uint64_t writes = 0;
        if (status->failure->status && watch.is_first)
            cli_fail_as(cli, status);
        PB_EACH (PeerStatus, peer, status, peers)
            writes = writes * 1000003 + peer->syncs + (peer->up != 0);
        if (status->failure->status ||
            (writes == known && cli->now - read_at < READ_ANYWAY_SECONDS))
            continue;
        compare(&watch, status);
        if (watch.is_first)
            fputs("resv: watching; stop with Ctrl-C\n", stderr);
        struct arena *emptied = kept;
        kept = cli->arena;
        cli->arena = emptied;
        known = writes;
        read_at = cli->now;
        watch.is_first = false;
    }
}
