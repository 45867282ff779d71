/* One peer's state machine. It does no I/O and reads no clock: events go in, effects come out.
 * resvd and the simulator are two shells around it. */
#pragma once

#include "base/log.h"
#include "core/paths.h"
#include "proto/pb.h"

/* A peer talks to any other whose range of versions meets its own. */
#define PROTOCOL_VERSION 3
#define PROTOCOL_VERSION_OLDEST 1

/* The first that honours a selector, and adopts. */
#define PROTOCOL_WITH_SELECTORS 2
/* The first that knows queues and admission, and records what a partition has undone. */
#define PROTOCOL_WITH_QUEUES 3

#define NEVER INT64_MAX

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
    bool has_hooks;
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

enum event_kind {
    EVENT_START,          /* once, after core_load */
    EVENT_TICK,           /* core_wake_at has come */
    EVENT_ENVELOPE,       /* name: the authenticated sender; bytes */
    EVENT_HANGUP,         /* name: a peer whose connection has closed. It may be well */
    EVENT_REQUEST,        /* ticket; request, with its caller's user and rights filled in */
    EVENT_SYNCED,         /* the last EFFECT_STORE is on disk */
    EVENT_STORE_FAILED,   /* text. The shell keeps trying */
    EVENT_INVENTORY,      /* answers EFFECT_POLL: inventory, or NULL and text */
    EVENT_NATIVE_OP_DONE, /* answers EFFECT_NATIVE_OP: name, outcome, text */
    EVENT_NODE_OP_DONE,   /* answers EFFECT_NODE_OP: outcome, text */
    EVENT_NOTIFIED,       /* answers EFFECT_NOTIFY: name, ticket */
    EVENT_EXPANDED,       /* answers EFFECT_EXPAND: name, expansion */
    EVENT_CONFIGURED,     /* config */
    EVENT_CLOUD,          /* answers EFFECT_CLOUD: cloud */
    EVENT_PROBED,         /* answers EFFECT_PROBE: probe, and text: why it failed, or NULL */
    EVENT_ADMISSION,      /* answers EFFECT_ADMISSION: ticket, admission */
};

enum outcome {
    OUTCOME_DONE,
    OUTCOME_REFUSED, /* nothing changed; it may work once something else does */
    OUTCOME_INVALID, /* nothing changed, and asking again is of no use */
    OUTCOME_UNKNOWN,
    OUTCOME_NEEDLESS,   /* the scheduler had it so already, in other words */
    OUTCOME_NAME_TAKEN, /* nothing was created: a reservation of that name exists */
};

/* Everything in it is borrowed for the step only. */
struct event {
    enum event_kind kind;
    int64_t now_ms; /* monotonic and above zero */
    int64_t wall_ms;
    const char *name;
    const char *text;
    uint64_t ticket;
    Bytes bytes;
    enum outcome outcome;
    const Request *request;
    const Inventory *inventory;
    const Expansion *expansion;
    const struct core_config *config;
    const CloudAnswer *cloud;
    const Probe *probe;
    const Admission *admission;
};

enum effect_kind {
    EFFECT_STORE,  /* a Batch, to be written and synced. Only one is out at a time */
    EFFECT_SEND,   /* an Envelope for peer `name`. It may be lost */
    EFFECT_ANSWER, /* the Reply to `ticket` */
    EFFECT_POLL, /* read the scheduler, given an Inventory of what is adopted. Only one is out at a
                    time */
    EFFECT_NATIVE_OP, /* a NativeOp for reservation `name`, or with none for nodes. Only one is out
                       * for each
                       */
    EFFECT_NODE_OP,
    EFFECT_NOTIFY,    /* run hooks and mail for the first notice, `ticket`, of this Record */
    EFFECT_EXPAND,    /* fill in this Expansion for reservation `name` */
    EFFECT_LOG,       /* name is the line, ticket its enum log_level */
    EFFECT_RECONNECT, /* peer `name` is silent: its connection may be dead */
    EFFECT_CLOUD,     /* a CloudCall */
    EFFECT_PROBE,     /* a Probe. Only one is out for each check and node */
    EFFECT_HOSTS,     /* name: a line "ADDRESS NODE" for each cloud node that has an address */
    EFFECT_ADMISSION, /* ask the scheduler about this Access, as `ticket` */
};

struct effect {
    enum effect_kind kind;
    const char *name;
    uint64_t ticket;
    Bytes bytes;
};

struct effects {
    struct effect *items;
    size_t count;
};

struct core;

/* Copies the configuration. The seed must differ from run to run. Destroy accepts NULL. */
struct core *core_create(const struct core_config *config, uint64_t seed);
void core_destroy(struct core *core);

/* Takes one stored item, in the order of the keys. False, with the reason, if it is not valid. */
struct error;
bool core_load(struct core *core, const char *key, Bytes value, struct error *error);

/* The effects may be carried out at once: whatever they depend on has been synced.
 * They are borrowed until the next step, which must not begin from within carrying them out. */
struct effects core_step(struct core *core, const struct event *event);

/* When the next EVENT_TICK is due, on the monotonic clock. May be NEVER, or in the past. */
int64_t core_wake_at(const struct core *core);

/* How often each rare path was taken, indexed by enum path. */
const uint64_t *core_paths(const struct core *core);

/* Goes before the id in the key of a StoredEntry. */
#define CORE_ENTRY_PREFIX "4entry/"

/* The write that turns a restored or empty store into a new incarnation of its peer.
 * `identity` is the value under CORE_IDENTITY_KEY, if there is one. */
#define CORE_IDENTITY_KEY "0identity"
Batch *core_mark_restored(struct arena *arena, const char *partition, Bytes identity);
