/* How long the loss of an owner, or of etcd's leader, keeps the next change waiting. */
#include <signal.h>
#include <unistd.h>

#include "base/invariant.h"
#include "bench/crowd.h"
#include "bench/trials.h"

#define KILLS 5
#define GIVE_UP_MS 60000

static double etcd_gap_ms(struct bench *bench)
{
    struct etcd etcd = {0};
    if (!etcd_start(&etcd, bench->arena, bench->folder))
        return 0;
    crowd_run((struct crowd){.etcd = &etcd}, 10 * bench->samples);
    double began = figures_now_ms();
    child_stop(&etcd.pids[etcd.leader], SIGKILL);
    /* A write that was sent to the dead leader would wait for seconds, so each try is short. */
    for (bool written = false; !written && figures_now_ms() - began < GIVE_UP_MS;) {
        struct grpc *client = grpc_connect(etcd.ports[(etcd.leader + 1) % ETCD_MEMBERS], 50);
        written = client && etcd_put_new(client);
        grpc_close(client);
    }
    double gap = figures_now_ms() - began;
    etcd_stop(&etcd);
    return gap;
}

/* The second peer's own copies say who owns what. */
static bool first_peer_owns_any(struct site *site, struct arena *arena)
{
    Request *request = client_request(arena, REQUEST__BODY_LIST, "");
    Cursor *cursor = PB_NEW(arena, cursor);
    cursor->peer = "p2";
    request->list = PB_NEW(arena, list);
    PB_ADD(arena, request->list, cursors, cursor);
    while (request->list->n_cursors) {
        const Reply *reply = site_ask(site->sockets[1], arena, request);
        for (size_t i = 0; i < reply->n_records; i++) {
            const Record *record = PB_UNPACK(arena, record, reply->records[i]);
            if (text_equal(record->owner, "p1"))
                return true;
        }
        PB_SHARE(request->list, reply, cursors);
    }
    return false;
}

static void kill_owner(struct bench *bench, double *next_ms, double *all_ms)
{
    struct site *site = site_start(bench, (struct site_plan){3, TRIAL_NODES});
    crowd_run((struct crowd){site, 3 * TRIAL_NODES - 1}, 10 * bench->samples);
    Request *request = client_request(bench->arena, REQUEST__BODY_DELETE,
                                      arena_printf(bench->arena, "R%zu.p1", 5 * bench->samples));
    request->delete_ = PB_NEW(bench->arena, delete);
    double began = figures_now_ms();
    site_stop_peer(site, 0, SIGKILL);
    site_ask(site->sockets[1], bench->scratch, request);
    *next_ms = figures_now_ms() - began;
    for (; first_peer_owns_any(site, bench->scratch) && figures_now_ms() - began < GIVE_UP_MS;
         usleep(100000))
        arena_reset(bench->scratch);
    *all_ms = figures_now_ms() - began;
    site_stop(site);
}

void trial_failover(struct bench *bench)
{
    double next[KILLS], all[KILLS], etcd_gaps[KILLS] = {0};
    size_t kills = MIN(KILLS, 1 + bench->samples / 250);
    for (size_t i = 0; i < kills; i++) {
        kill_owner(bench, &next[i], &all[i]);
        etcd_gaps[i] = etcd_gap_ms(bench);
    }
    double next_ms = figures_add(
        bench, "owner_replaced_ms",
        arena_printf(bench->arena, "owner of %zu killed: the next change, ms", 10 * bench->samples),
        figures_median(next, kills));
    double all_ms = figures_add(bench, "all_reowned_ms", "  all have a new owner, ms",
                                figures_median(all, kills));
    if (etcd_gaps[0] <= 0) {
        figures_skip(bench, "etcd", "it is not installed");
        return;
    }
    double etcd_ms =
        figures_add(bench, "etcd_failover_ms", "etcd's leader killed: the next write, ms",
                    figures_median(etcd_gaps, kills));
    figures_mark(bench, "the next change after a kill, against etcd's next write",
                 next_ms / etcd_ms, 1);
    figures_mark(bench, "new owners for all after a kill, against etcd's next write",
                 all_ms / etcd_ms, 5);
}
