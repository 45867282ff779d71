/* What goes into the core and what comes out. The shell (resvd or the simulator) carries out each
 * effect, and reports the result as an event. */
#pragma once

#include "base/log.h"
#include "interface/config.h"

#define NEVER INT64_MAX

enum event_kind {
    EVENT_START,          /* once, after core_load */
    EVENT_TICK,           /* core_wake_at has come */
    EVENT_ENVELOPE,       /* name: the authenticated sender; bytes */
    EVENT_HANGUP,         /* name: a peer whose connection has closed, though it may be alive */
    EVENT_REQUEST,        /* ticket; request, with its caller's user and rights filled in */
    EVENT_SYNCED,         /* the last EFFECT_STORE is on disk */
    EVENT_STORE_FAILED,   /* text. The shell keeps trying */
    EVENT_INVENTORY,      /* answers EFFECT_POLL: inventory, or NULL and text */
    EVENT_NATIVE_OP_DONE, /* answers EFFECT_NATIVE_OP: name, outcome, text */
    EVENT_NODE_OP_DONE,   /* answers EFFECT_NODE_OP: outcome, text */
    EVENT_NOTIFIED,       /* answers EFFECT_NOTIFY: name, ticket */
    EVENT_EXPANDED,       /* answers EFFECT_EXPAND: name; expansion, or text: why it failed */
    EVENT_CONFIGURED,     /* config */
    EVENT_CLOUD,          /* answers EFFECT_CLOUD: cloud */
    EVENT_PROBED,         /* answers EFFECT_PROBE: probe, and text: why it failed, or NULL */
    EVENT_ADMISSION,      /* answers EFFECT_ADMISSION: ticket, admission */
    EVENT_JOB_HISTORY,    /* answers EFFECT_JOB_HISTORY: job_history, or NULL and text */
    /* These answer the effects that check a request. `text` is why it failed, or NULL. */
    EVENT_RULE_EXPANDED, /* ticket, expansion */
    EVENT_PATCHED,       /* ticket; alter, or NULL and failure */
    EVENT_ADMITTED,      /* ticket */
};

enum outcome {
    OUTCOME_DONE,
    OUTCOME_REFUSED, /* nothing changed; it may work once something else does */
    OUTCOME_INVALID, /* nothing changed, and asking again is of no use */
    OUTCOME_UNKNOWN,
    OUTCOME_NEEDLESS,   /* the scheduler already had this state, written differently */
    OUTCOME_NAME_TAKEN, /* nothing was created: a reservation of that name exists */
};

/* How much of the scheduler a poll has to read. A driver may always read all. */
enum poll_scope {
    POLL_ALL,
    POLL_FOR_BOOKING, /* the last list of jobs will do, if none has started or ended since */
    POLL_IF_CHANGED,  /* nothing, unless a node's health or a reservation has changed */
};

/* What the shell has counted and found, for the status. */
struct shell_figures {
    uint64_t longest_stall_us, dropped_log_lines;
    uint32_t token_key_digest; /* 0 if it has no such key */
    const char *config_error;  /* may be NULL. It lives as long as the core */
};

/* Everything in it is borrowed for the step only. */
struct event {
    enum event_kind kind;
    int64_t now_ms;  /* since the host booted, and above zero */
    int64_t wall_ms; /* the host's clock, which may be wrong */
    struct shell_figures figures;
    bool is_hurried; /* the shell has had no pause for long, so what can wait is left to a tick */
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
    const JobHistory *job_history;
    const Alter *alter;
    const Failure *failure;
};

enum effect_kind {
    EFFECT_STORE,     /* write and sync this Batch; one at a time */
    EFFECT_SEND,      /* an Envelope for peer `name`. It may be lost */
    EFFECT_ANSWER,    /* the Reply to `ticket` */
    EFFECT_POLL,      /* read the scheduler, given an Inventory of what is adopted; one at a time */
    EFFECT_NATIVE_OP, /* a NativeOp for reservation `name`; one at a time for each */
    EFFECT_NODE_OP,   /* a NodeOp; one at a time */
    EFFECT_NOTIFY,    /* run hooks and mail for the first pending event, `ticket`, of this Record */
    EFFECT_EXPAND,    /* fill in this Expansion for reservation `name` */
    EFFECT_LOG,       /* `name` is the line, and `ticket` its enum log_level */
    EFFECT_RECONNECT, /* peer `name` is silent: its connection may be dead */
    EFFECT_CLOUD,     /* a CloudCall */
    EFFECT_PROBE,     /* run this Probe; one at a time for each check and node */
    EFFECT_HOSTS,     /* name: a line "ADDRESS NODE" for each cloud node that has an address */
    EFFECT_ADMISSION, /* ask the scheduler about this Access and the booker `name`, as `ticket` */
    EFFECT_JOB_HISTORY, /* fill in this JobHistory; one at a time */
    EFFECT_EXPAND_RULE, /* check this Expansion and fill it in, for the user `name`, as `ticket` */
    EFFECT_PATCH,       /* a PatchCall, for the user `name`, as `ticket` */
    EFFECT_ADMIT,       /* an AdmitCall, as `ticket` */
    EFFECT_RELOAD,      /* read the configuration again, and answer the client with `ticket` */
    EFFECT_TOKEN,       /* sign this TokenRequest, and answer the client with `ticket` */
};

struct effect {
    enum effect_kind kind;
    const char *name;
    uint64_t ticket;
    Bytes bytes;
    enum poll_scope poll_scope;
};

struct effects {
    struct effect *items;
    size_t count;
};
