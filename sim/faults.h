/* The faults that are injected into a run. Each run draws its own mix. */
#pragma once

#include "sim/world.h"

#define FAULTS(X) \
    X(CRASH, "crash") \
    X(CRASH_ALL, "crash_of_all") \
    X(AT_MESSAGE, "crash_or_cut_at_a_message") \
    X(PAUSE, "pause") \
    X(SPLIT, "partition") \
    X(ONE_WAY, "one_way_cut") \
    X(FLAP, "flapping_link") \
    X(MESSAGE_KIND_LOST, "one_kind_of_message_lost") \
    X(FULL_DISK, "full_disk") \
    X(LOST_DISK, "lost_disk") \
    X(RETIREMENT, "peer_retired") \
    X(CLOCK, "clock_skew") \
    X(CLOCK_STEP, "wrong_clock") \
    X(ROLLBACK, "snapshot_or_rollback") \
    X(SLOW, "slow_peer") \
    X(EXPANSION, "series_cannot_be_expanded") \
    X(FORGET, "scheduler_forgets") \
    X(OUTSIDER_BOOKS, "outsider_books") \
    X(OUTSIDER_DELETES, "outsider_deletes") \
    X(OUTSIDER_EDITS, "outsider_edits") \
    X(LOOKALIKE, "outsider_takes_a_name") \
    X(BAN, "native_refused_for_good") \
    X(JOB, "job_starts") \
    X(JOB_WAITS, "job_waits") \
    X(NODE, "node_fails_or_returns") \
    X(NEW_NODE, "node_added") \
    X(SICK, "node_fails_or_passes_its_check") \
    X(PERSON_DRAINS, "person_drains") \
    X(CLOUD_FULL, "cloud_out_of_capacity") \
    X(CLOUD_BLIND, "listings_fail") \
    X(CLOUD_DEAD, "instances_do_not_boot") \
    X(INSTANCE_LOST, "instance_taken_away")

#define FAULT_CONSTANT(constant, name) FAULT_##constant,
enum fault {
    FAULTS(FAULT_CONSTANT) FAULT_COUNT
};

struct faults {
    int weights[FAULT_COUNT];
    uint64_t counts[FAULT_COUNT];
    int losses; /* of disks and peers */
    bool has_retired, has_stopped;
    Message__BodyCase trigger; /* the next message of this kind triggers a fault; 0 if none */
    Message__BodyCase muted;
    const struct host *muted_host;
    int64_t muted_until;
};

/* Also draws the world's fault rates. `faults` must last as long as the world. */
void faults_draw(struct world *world, struct faults *faults);

void faults_inject(struct world *world, struct faults *faults);

/* Ends all faults, and starts every host that is not retired. */
void faults_stop(struct world *world, struct faults *faults);
