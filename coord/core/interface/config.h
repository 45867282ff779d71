/* What the core needs to know of its configuration, and the versions of its protocol. */
#pragma once

#include "proto/pb.h"

/* A peer talks to any other whose range of versions meets its own. */
#define PROTOCOL_VERSION 3
#define PROTOCOL_VERSION_OLDEST 1

/* The first that honours a selector, and adopts. */
#define PROTOCOL_WITH_SELECTORS 2
/* The first that knows queues and admission, and records what a partition has undone. */
#define PROTOCOL_WITH_QUEUES 3

struct member {
    const char *name;
    bool retired;
};

/* What users who are not operators may book. Zero means no limit. */
struct self_service {
    bool allowed;
    uint32_t max_nodes, max_active;
    int64_t max_duration, max_ahead;
};

/* Where a scheduler is not like Slurm. */
struct scheduler_capabilities {
    bool chooses_names;
    bool books_only_live_nodes; /* so a cloud node joins its native once it is up */
    bool maintenance_evicts;    /* others, so its native is made only once it is committed */
};

struct core_config {
    const char *partition;
    const struct member *members; /* this peer included */
    size_t member_count;
    uint32_t jury_size;
    bool spread;
    bool calendar_only; /* no scheduler is behind the calendar, so no natives are made */
    struct scheduler_capabilities capabilities;
    bool has_hooks; /* for events */
    bool has_admit_hook;
    bool names_natives;                          /* after their reservations, rather than by id */
    int64_t gap, history, horizon, repair_ahead; /* seconds */
    int64_t poll_ms;                             /* between two looks at the scheduler, at least */
    uint64_t cluster_digest; /* of the cluster file, for telling whether all have the same */
    bool polls_sparingly;    /* and longer, if that keeps looking under 2% of the time */
    int64_t command_ms;      /* a command of the scheduler's has acted by then, if it ever does */
    int64_t audit_ms;        /* between two checks of a record that nothing casts doubt on */
    struct self_service self_service;
    const Gateway *gateway;
    const Policy *policy; /* NULL for none */
};
