/* wait. */
#include <time.h>
#include <unistd.h>
#include <uv.h>

#include "base/hash.h"
#include "base/invariant.h"
#include "cli/ask.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "client/usage.h"
#include "plan/record.h"
#include "plan/update.h"
#include "view/activity.h"

#define WAIT_FIRST_MS 50
#define WAIT_MS_MAX 500
/* Each question about jobs makes the schedulers list theirs. */
#define WAIT_FOR_JOBS_MS_MAX 5000

/* Not a state of the record: maintenance has begun, and no other job runs on its nodes. */
#define EMPTY "empty"

struct progress {
    uint64_t said; /* a hash of the last line */
    int64_t asked_at;
};

static const char *describe_cloud(struct cli *cli, const Record *record)
{
    size_t wanted = 0, ready = 0;
    const Reply *reply = client_cloud(cli_client(cli), cli->arena);
    PB_EACH (PoolReport, pool, reply, pools)
        PB_EACH (CloudNodeReport, node, pool, busy) {
            wanted += text_equal(node->reservation, record->id);
            ready += text_equal(node->reservation, record->id) && node->ready;
        }
    return wanted ? arena_printf(cli->arena, "%zu of %zu cloud nodes are up", ready, wanted) : "";
}

static void say(struct cli *cli, struct progress *progress, const char *line)
{
    if (line[0] && hash_text(0, line) != progress->said)
        cli_warn(cli, "%s", line);
    progress->said = hash_text(0, line);
}

static void show_progress(struct cli *cli, const Record *record, struct progress *progress)
{
    if (time(NULL) == progress->asked_at)
        return;
    progress->asked_at = time(NULL);
    if (record->spec->when_idle)
        say(cli, progress, update_describe(cli->arena, record));
    else if (record->spec->kind != KIND__MAINTENANCE)
        say(cli, progress, describe_cloud(cli, record));
}

/* Before its start, jobs can still begin. */
static bool is_empty(struct cli *cli, const Record *record, struct progress *progress)
{
    const Slot *slot = record_current_slot(record, time(NULL));
    if (record->spec->kind != KIND__MAINTENANCE || record->spec->when_idle)
        cli_bad_input(cli,
                      "--empty is for maintenance that takes its nodes at a set time, and %s is "
                      "none; give --state",
                      record->id);
    if (!slot || slot->start > time(NULL))
        return false;
    struct activity activity = activity_add_up(
        cli->arena, client_activity(cli_client(cli), cli->arena, record, time(NULL)));
    if (activity.others.count)
        say(cli, progress,
            arena_printf(cli->arena, "%u job%s on %u of its nodes", activity.others.count,
                         activity.others.count == 1 ? " still runs" : "s still run",
                         activity.others.node_count));
    return activity_is_empty(activity);
}

/* NULL while there is reason to wait on, as there is for a daemon that restarts or peers that are
 * down. */
static const Reply *poll_state(struct cli *cli, const char *wanted, bool is_first, bool is_last,
                               struct progress *progress)
{
    const Reply *reply = client_show(cli_client(cli), cli->arena, cli->arguments.items[0]);
    if (reply->failure->status == FAILURE__STATUS__UNKNOWN && !is_first && !is_last)
        return NULL;

    const Record *record = ask_record_in(cli, reply);
    const char *state = record_state(cli->arena, record, time(NULL));
    /* A reservation that runs counts as confirmed too. */
    if (text_equal(state, wanted) ||
        (text_equal(wanted, EMPTY) && is_empty(cli, record, progress)) ||
        (text_equal(wanted, "confirmed") && text_equal(state, "running")))
        return reply;
    if (record_is_over(record, time(NULL)) || text_equal(wanted, "pending") ||
        (text_equal(wanted, "requested") && record->phase == PHASE__LIVE))
        cli_fail(cli, EXIT_REFUSED, "over", "%s is %s, and will not be %s", record->id, state,
                 wanted);
    if (is_last)
        cli_fail(cli, EXIT_REFUSED, "timeout", "%s is still %s, and not %s, after %s", record->id,
                 state, wanted, cli_value(cli, FLAG_TIMEOUT));
    show_progress(cli, record, progress);
    return NULL;
}

void verb_wait(struct cli *cli)
{
    cli_exclude(cli, FLAG_EMPTY, FLAG_STATE);
    bool until_empty =
        cli_has(cli, FLAG_EMPTY) || text_equal(text_or_empty(cli_value(cli, FLAG_STATE)), EMPTY);
    const char *wanted = until_empty ? EMPTY : input_state(cli, true);
    struct progress progress = {0};
    int64_t limit_ms =
        cli_has(cli, FLAG_TIMEOUT) ? input_length(cli, FLAG_TIMEOUT) * 1000 : INT64_MAX;
    uint64_t began_ns = uv_hrtime();
    cli_config(cli);
    /* It may wait for days, so the memory of each poll is freed. */
    cli->lasting = cli->arena;
    cli->arena = arena_create();
    for (int64_t pause_ms = WAIT_FIRST_MS;;
         pause_ms = MIN(pause_ms * 2, until_empty ? WAIT_FOR_JOBS_MS_MAX : WAIT_MS_MAX)) {
        int64_t left_ms = limit_ms - (int64_t)((uv_hrtime() - began_ns) / 1000000);
        const Reply *reply =
            poll_state(cli, wanted, pause_ms == WAIT_FIRST_MS, left_ms <= 0, &progress);
        if (reply) {
            struct request_outcome outcome = {OUTCOME_SHOWN, reply};
            const Record *record = ask_record_in(cli, reply);
            if (record->spec->kind == KIND__MAINTENANCE)
                outcome.activity = client_activity(cli_client(cli), cli->arena, record, time(NULL));
            print_outcome(cli, outcome);
            return;
        }
        arena_reset(cli->arena);
        usleep((useconds_t)MIN(pause_ms, left_ms) * 1000);
    }
}
