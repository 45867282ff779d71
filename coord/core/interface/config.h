/* What the core needs to know of its configuration, and the versions of its protocol. */
#pragma once

#include "proto/pb.h"

/* Two peers can talk if their ranges of versions overlap. */
#define PROTOCOL_VERSION 3
#define PROTOCOL_VERSION_OLDEST 1

/* The first version with selectors and adoption. */
#define PROTOCOL_WITH_SELECTORS 2
/* The first version with queues, admission, history entries for undone changes, readings of clocks,
 * the progress of stores, and requests. */
#define PROTOCOL_WITH_QUEUES 3
/* The first version with parts of nodes, licences and urgent work. */
#define PROTOCOL_WITH_RESOURCES 3

struct member {
    const char *name;
    bool retired;
};

/* What users who are not operators may book. Zero means no limit. */
struct self_service {
    bool allowed;
    uint32_t max_nodes, max_active, max_licenses;
    int64_t max_duration, max_ahead, min_ahead;
    double max_share; /* of the partition's nodes, for all self-service at any one time */
    uint64_t budget;  /* node-seconds for each account, in any period of `budget_days` */
    uint32_t budget_days;
};

/* How schedulers differ. */
struct scheduler_capabilities {
    bool chooses_names;
    bool books_only_live_nodes; /* so a cloud node joins its native once it is up */
    /* It evicts other reservations, so it is created only after the commit. */
    bool maintenance_evicts;
    /* It gives a share particular cores, and changes those only by making it again. */
    bool fixes_cores;
    /* It adds up the licences of all reservations that a new one overlaps, even of successive ones.
     */
    bool sums_licenses;
};

struct core_config {
    const char *partition;
    const struct member *members; /* this peer included */
    size_t member_count;
    uint32_t jury_size;
    bool spread;
    bool calendar_only; /* no scheduler is behind the calendar, so no natives are made */
    struct scheduler_capabilities capabilities;
    bool has_hooks; /* hooks for events, as opposed to the admit hook */
    bool has_admit_hook;
    bool names_natives; /* natives are named after their reservations, not their ids */
    int64_t gap, history, horizon, repair_ahead; /* seconds */
    int64_t poll_ms;           /* the shortest pause between two polls of the scheduler */
    uint64_t cluster_digest;   /* a hash of the cluster file, to detect peers whose files differ */
    bool polls_sparingly;      /* pause longer if that keeps polling under 2% of the time */
    int64_t command_ms;        /* a scheduler command takes effect within this time, or never */
    int64_t audit_ms;          /* the pause between two routine audits of a record */
    int64_t clock_patience_ms; /* how long a clock that no one confirms must stay to be accepted */
    uint64_t boot;             /* identifies this boot of the host; 0 if unknown */
    size_t step_bytes; /* the work of one step, as memory taken from arenas; 0 for the default */
    struct self_service self_service;
    uint32_t requests_max; /* that one user may have open; 0 if the site takes none */
    bool is_private;
    struct words policy_lines; /* as in PeerStatus */
    bool has_own_policy;
    const char *site; /* the name in the cluster file; may be NULL */
    const Gateway *gateway;
    const char *clients;  /* where it serves login nodes; NULL or empty if it does not */
    const Policy *policy; /* NULL for none */
};
