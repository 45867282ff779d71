/* A whole site in one process: real cores with a simulated clock, network, disks and schedulers.
 * Everything follows from the seed. */
#pragma once

#include <uthash.h>

#include "base/heap.h"
#include "base/text.h"
#include "core/core.h"

#define SIM_NODES_MAX 64
#define SIM_EPOCH_MS INT64_C(1800000000000)

/* A core's time may be this wrong, since it follows small steps of its clock. */
#define SIM_CLOCK_ERROR_MS 15000

typedef uint64_t nodemask;

/* Chances are in thousandths. If all are zero, nothing goes wrong. */
struct fault_rates {
    int loss, duplication, delay;
    int slow_disk;
    int scheduler_hang, scheduler_refusal, scheduler_timeout;
    int cloud_lag, cloud_failure;
    int action_failure;
};

struct disk_item {
    UT_hash_handle hh;
    Bytes value;
    char key[];
};

struct host {
    struct world *world;
    size_t index;
    char name[16];
    uint32_t node_count;
    bool has_scheduler, has_hooks, has_checks, observes, is_like_pbs, has_queues;
    nodemask pool_nodes;

    struct core *core;    /* NULL while it is down */
    uint64_t life;        /* counts crashes; work begun in an earlier life is dropped */
    uint64_t incarnation; /* on its disk; 0 if there is none */
    uint64_t run;         /* on its disk */
    bool has_time;        /* its disk has one */
    struct heap_node tick;
    uint64_t boots;
    int64_t skew_ms; /* of its clock, which its scheduler shares */
    int64_t step_ms; /* by which that clock is wrong on top of its skew, for a while */
    int64_t paused_until, slow_until, disk_full_until;
    uint64_t old_incarnation; /* of a disk that was rolled back, until the core finds that out */
    bool knows_rollback;      /* its disk shows that another host's disk is an old copy */
    bool fails_expansions;
    struct disk_item *disk, *backup;
    Bytes unsynced;       /* the batch that is being written */
    size_t knows_members; /* how many hosts its cluster file has */
    bool knows_retirement;
    bool retired; /* it runs on until it knows, or crashes */
    struct scheduler *scheduler;
    struct sim_cloud *cloud;
    nodemask sick;
    uint64_t prepared_for[SIM_NODES_MAX]; /* a hash of the tag; 0 if it is clean */
    nodemask ever_impaired; /* down, under maintenance, or used by an outsider or a job */
};

/* A client's request. It lasts as long as the world. */
struct call {
    struct host *host;
    Request *request;
    Reply *reply; /* NULL until it is answered; a crash gives "unknown" */
    uint64_t ticket;
    const Record *floor; /* for the checker: the newest record acknowledged when it was sent */
    void (*then)(struct world *world, struct call *call); /* may be NULL */
};

/* Decides whether one message gets through. */
typedef bool world_filter_fn(void *context, const struct host *from, const struct host *to,
                             const Message *message);

struct world {
    struct arena *arena;   /* lasts as long as the world */
    struct arena *scratch; /* emptied between events */
    uint64_t random;
    int64_t now_ms;
    int64_t latest_clock;  /* the latest that any clock has shown that was not wrong, in seconds */
    int64_t correction_ms; /* by which all clocks were wrong, and have been set right */
    struct host *hosts;
    size_t host_count;
    uint8_t *cut; /* [from * host_count + to]: nothing gets through while it is above zero */
    struct heap events, ticks;
    struct fault_rates fault_rates;
    struct core_config settings; /* what all hosts have in common */
    struct call **calls;
    size_t call_count, open_calls;
    struct checker *checker;
    world_filter_fn *filter; /* may be NULL */
    void *filter_context;
    bool traces;
    bool selects;      /* its nodes have labels, a taint and a quota */
    bool shares;       /* its clients ask for shares, licences and urgent work too */
    bool has_users;    /* an ordinary user books too, and some partitions limit users */
    bool clients_left; /* the clients no longer retry */
    uint64_t steps, envelopes;
    uint64_t paths[PATH_COUNT]; /* of cores that have ended; see world_add_paths */
    char violation[512];        /* "" while all is well */
};

/* `layout` has names and node counts, as in "alpha:16 beta:16s gamma:0". Letters after a count add:
 * `s` a scheduler behind the calendar, `h` hooks, `c` a cloud for the last two nodes, `k` health
 * checks, `p` PBS's behaviour, `q` queues and accounting, and `o` observe mode. Nothing runs until
 * the hosts are started. The caller owns the result. */
struct world *world_create(uint64_t seed, const char *layout);
void world_destroy(struct world *world);

struct host *world_host(struct world *world, const char *name);

/* Schedules an event for a later time. `data` is copied, and `act` must not keep it. */
typedef void sim_event_fn(struct world *world, struct host *host, const void *data, size_t size);
void world_schedule(struct world *world, int64_t delay_ms, sim_event_fn *act, struct host *host,
                    const void *data, size_t size);

/* Does the same, but the event waits while the host is paused, and is dropped if the host crashes
 * first. */
void world_schedule_for_core(struct host *host, int64_t delay_ms, sim_event_fn *act,
                             const void *data, size_t size);

/* Runs the next event and returns true, unless it is after `until_ms` or a promise is broken. */
bool world_advance(struct world *world, int64_t until_ms);
void world_run_for(struct world *world, int64_t duration_ms);

bool world_chance(struct world *world, int thousandths);
int64_t world_between(struct world *world, int64_t low, int64_t high);

/* Keeps the first violation. */
__attribute__((format(printf, 2, 3))) void world_violate(struct world *world, const char *format,
                                                         ...);

/* Prints a line of the trace. `host` may be NULL. The arguments are evaluated only when tracing. */
#define TRACE(world, host, ...) ((world)->traces ? world_trace(world, host, __VA_ARGS__) : (void)0)
__attribute__((format(printf, 3, 4))) void world_trace(struct world *world, const struct host *host,
                                                       const char *format, ...);

/* Adds the counts of all cores, past and present. */
void world_add_paths(const struct world *world, uint64_t paths[PATH_COUNT]);

/* Node k of host alpha is alpha-01 for k = 0. Names of other hosts' nodes are left out. */
nodemask host_mask(const struct host *host, const char *list);
char *host_nodes(struct arena *arena, const struct host *host, nodemask mask);

static inline nodemask host_all_nodes(const struct host *host)
{
    return host->node_count ? UINT64_MAX >> (SIM_NODES_MAX - host->node_count) : 0;
}

/* The true time. */
static inline int64_t world_time_ms(const struct world *world)
{
    return SIM_EPOCH_MS + world->correction_ms + world->now_ms;
}

static inline int64_t host_clock_ms(const struct host *host)
{
    return world_time_ms(host->world) + host->skew_ms + host->step_ms;
}

static inline int64_t host_now(const struct host *host)
{
    return host_clock_ms(host) / 1000;
}
