#include "doctor/doctor.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>

#include "base/invariant.h"
#include "doctor/checks.h"
#include "plan/access.h"
#include "plan/record.h"
#include "plan/update.h"
#include "process/accounts.h"
#include "view/pools.h"

#define SKEW_MS_MAX 2000
#define ROOM_MB_MIN 256
#define ROOM_PERCENT_MIN 5

static int64_t clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void check_peer(struct doctor *doctor, const PeerStatus *peer, int64_t asked_ms,
                       int64_t answered_ms)
{
    const struct cluster_peer *listed = cluster_find(&doctor->config->cluster, peer->name);
    int64_t clock = (int64_t)peer->clock_ms,
            skew = clock ? MAX(asked_ms - clock, clock - answered_ms) : 0;
    if (!peer->up) {
        doctor_report(
            doctor, "peer_down",
            "start its resvd, check that address and the firewall, and give it this cluster file. "
            "If it is gone for good: resv peer retire --force",
            "%s does not answer at %s", peer->name, listed ? listed->address : "its address");
        return;
    }
    if (peer->cluster_digest && peer->cluster_digest != doctor->config->core.cluster_digest)
        doctor_report(doctor, "cluster_differs", "copy the newest cluster file to every peer",
                      "%s runs with another cluster file than %s", peer->name,
                      doctor->config->cluster_file);
    if (peer->clock_jump[0])
        doctor_note(doctor, "clock_jumped", "%s: %s", peer->name, peer->clock_jump);
    if (peer->dropped_log_lines)
        doctor_note(doctor, "log_unread",
                    "%s has dropped %" PRIu64 " lines of its log, which nothing was reading",
                    peer->name, peer->dropped_log_lines);
    if (peer->clock_error[0])
        doctor_report(doctor, "clock_skew", "set that clock right, and run NTP on every host",
                      "%s: %s", peer->name, peer->clock_error);
    else if (skew > SKEW_MS_MAX)
        doctor_report(doctor, "clock_skew",
                      "run NTP on both hosts, or shards start at different times",
                      "%s's clock is %" PRId64 " s off this host's", peer->name, skew / 1000);
    if (peer->scheduler_error[0])
        doctor_report(doctor, "scheduler_down",
                      "start the scheduler, or fix \"scheduler\" in that peer's resvd.json",
                      "%s: %s", peer->name, peer->scheduler_error);
    if (peer->store_error[0])
        doctor_report(doctor, "store_failed", "make room on its disk; it then carries on by itself",
                      "%s cannot write its store: %s", peer->name, peer->store_error);
    if (peer->n_would)
        doctor_report(doctor, "scheduler_differs",
                      "remove \"mode\": \"observe\" from its resvd.json, and reload it",
                      "%s only observes, so its scheduler differs from the calendar. In active "
                      "mode it would: %s",
                      peer->name, peer->would[0]);
}

static void check_scheduler(struct doctor *doctor, const PeerStatus *peer)
{
    PB_EACH (char, difference, peer, differences)
        doctor_report(doctor, "scheduler_differs",
                      "fix what the scheduler complains of, and resv tries again by itself; or "
                      "bring the reservation in line with 'resv alter'",
                      "%s's scheduler does not have what resv says: %s", peer->name, difference);
    PB_EACH (char, name, peer, lookalikes)
        doctor_report(
            doctor, "lookalike",
            "resv leaves it alone. If it is stale, delete it in the scheduler. If another site "
            "shares that scheduler, give the two sites' peers different names",
            "%s's scheduler has a reservation that is named like resv's, and is not this "
            "site's: %s",
            peer->name, name);
}

/* The owner of the daemon's socket is the user that it runs as. */
static void check_rights(struct doctor *doctor)
{
    const struct config *config = doctor->config;
    const struct scheduler *scheduler = scheduler_of_type(config->scheduler.type);
    struct arena *arena = doctor->arena;
    struct stat socket;
    if (!scheduler->check_rights || stat(config->socket, &socket) != 0)
        return;
    struct rights_check check = {arena, &config->scheduler, config->core.policy,
                                 accounts_user_name(arena, socket.st_uid), socket.st_uid == 0};
    scheduler->check_rights(&check);
    doctor->lacks_rights = check.cannot_book;
    doctor->findings.is_partial |= check.is_partial;
    for (size_t i = 0; i < check.count; i++) {
        const struct finding *finding = &check.findings[i];
        if (finding->cure)
            doctor_report(doctor, finding->code, finding->cure, "%s", finding->text);
        else
            doctor_note(doctor, finding->code, "%s", finding->text);
    }
}

static void check_store(struct doctor *doctor)
{
    const char *data = doctor->config->data;
    struct statfs disk;
    if (statfs(data, &disk) != 0 || !disk.f_blocks)
        return;
    uint64_t room_mb = (uint64_t)disk.f_bavail * (uint64_t)disk.f_bsize >> 20;
    if (disk.f_type == NFS_SUPER_MAGIC || disk.f_type == CIFS_SUPER_MAGIC ||
        disk.f_type == SMB2_SUPER_MAGIC)
        doctor_report(doctor, "store_remote",
                      "stop resvd, move it to a local disk, and set \"data\"",
                      "%s is on a network file system, where LMDB is not safe", data);
    if (room_mb < ROOM_MB_MIN || disk.f_bavail * 100 / disk.f_blocks < ROOM_PERCENT_MIN)
        doctor_report(doctor, "store_full", "make room, or move it and set \"data\"",
                      "the disk of %s is nearly full: %" PRIu64 " MB are left", data, room_mb);
}

/* Until that partition is back, its scheduler knows nothing of the maintenance as it is now. */
static void check_absent(struct doctor *doctor, const Record *record)
{
    struct words absent = {0};
    PB_EACH (Slot, slot, record, slots)
        PB_EACH (Shard, shard, slot, shards)
            if (slot_is_booked(record, slot) && shard_is_absent(shard))
                words_add(doctor->arena, &absent, shard->partition);
    words_sort(&absent);
    if (absent.count)
        doctor_report(
            doctor, "shard_absent",
            "start resvd there before its scheduler starts jobs; it then catches up by itself",
            "%s is not in force as booked on %s, which did not answer", record->id,
            text_join(doctor->arena, absent.items, absent.count, ", "));
}

static void check_reservations(struct doctor *doctor, const Reply *status, struct words *users)
{
    struct site_list list = client_list(doctor->client, doctor->arena, false, doctor->now);
    if (list.reply->failure->status) {
        doctor->findings.failed = list.reply;
        return;
    }
    struct records booked = records_without_requests(list.records);
    Record **records = booked.items;
    size_t count = booked.count;
    for (size_t i = 0; i < count; i++) {
        const char *trouble = record_trouble(doctor->arena, records[i]);
        PB_EACH (char, user, records[i]->spec->access, users)
            words_add(doctor->arena, users, user + access_denies(records[i]->spec->access));
        if (trouble[0])
            doctor_report(
                doctor, "degraded",
                "bring those nodes back or fix what the scheduler complains of; or use 'resv "
                "alter' or 'resv move'",
                "%s does not have what it booked: %s", records[i]->id, trouble);
        check_absent(doctor, records[i]);
    }
    doctor_try_bookings(doctor, status, records, count);
    Reply *cloud = client_cloud(doctor->client, doctor->arena);
    if (cloud->failure->status)
        doctor->findings.failed = cloud;
    PB_EACH (PoolReport, pool, cloud, pools) {
        struct words warnings = pool_warnings(doctor->arena, pool);
        for (size_t i = 0; i < warnings.count; i++)
            doctor_report(doctor, "cloud", "see 'resv cloud' and that peer's log",
                          "pool %s of %s: %s", pool->name, pool->partition, warnings.items[i]);
    }
}

static void check_updated_nodes(struct doctor *doctor)
{
    const Reply *reply = client_nodes(doctor->client, doctor->arena);
    PB_EACH (PartitionNodes, partition, reply, partitions)
        PB_EACH (NodeUse, use, partition, uses)
            if (use->group->update == NODE_GROUP__UPDATE_DRAIN__UPDATE_FAILED)
                doctor_report(doctor, "update_failed",
                              "see the scheduler's reason for the drain. If the update is "
                              "over, " RETURN_A_NODE,
                              "a rolling update has left %s of %s drained", use->group->nodes,
                              partition->partition);
}

static void check_users(struct doctor *doctor, struct words users)
{
    words_add_copies(doctor->arena, &users, doctor->config->operators);
    words_sort(&users);
    for (size_t i = 0; i < users.count; i++)
        if (users.items[i][0] == '@' ? !accounts_has_group(doctor->arena, users.items[i] + 1)
                                     : !accounts_has_user(doctor->arena, users.items[i]))
            doctor_report(doctor, "unknown_user", "add it on this host, or correct its spelling",
                          "%s is unknown on %s's host, and so can have no shard there",
                          users.items[i], doctor->config->core.partition);
}

struct doctor_findings doctor_examine(struct arena *arena, const struct client *client,
                                      struct config *config, const Access *access)
{
    struct doctor doctor = {arena, client, config, access, time(NULL)};
    struct words users = {0};
    words_add_copies(arena, &users, PB_WORDS(access, users));
    struct error error;
    size_t active = 0;
    bool has_wrong_clock = false;
    if (!config_read_cluster(doctor.config, &error))
        doctor_report(&doctor, "bad_config", "fix it; 'resvd --check' says when it is valid", "%s",
                      error.text);
    int64_t asked_ms = clock_ms();
    const Reply *status = client_status(client, arena);
    int64_t answered_ms = clock_ms();
    PB_EACH (PeerStatus, peer, status, peers) {
        active += !peer->retired;
        has_wrong_clock |=
            peer->clock_error[0] && text_equal(peer->name, doctor.config->core.partition);
        if (!peer->retired)
            check_peer(&doctor, peer, asked_ms, answered_ms);
        check_scheduler(&doctor, peer);
    }
    if (active == 2)
        doctor_report(
            &doctor, "no_witness", "resv peer add --witness NAME=HOST:PORT, on any third host",
            "with two peers, a reservation on both cannot be changed while either is down");
    doctor_check_policies(&doctor, status);
    check_rights(&doctor);
    if (status->failure->status)
        doctor_report(&doctor, "daemon_down", "systemctl start resvd; its log says why it stopped",
                      "%s", status->failure->message);
    else if (has_wrong_clock)
        doctor_note(&doctor, "not_checked",
                    "bookings and reservations cannot be checked by this host's clock");
    else
        check_reservations(&doctor, status, &users);
    if (!status->failure->status)
        check_updated_nodes(&doctor);
    check_store(&doctor);
    check_users(&doctor, users);
    return doctor.findings;
}
