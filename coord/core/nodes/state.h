/* The state of the nodes layer, for its own files. */
#pragma once

#include "nodes/turn_state.h"
#include "runtime/context.h"

/* One batch of operations. */
struct node_ops {
    struct arena *arena;
    NodeOp **items;
    size_t count, next;
    uint64_t trusted_poll; /* earlier polls began before the last operation ended */
    uint64_t hash;
    int64_t repeat_at;
    int64_t late_resume_until; /* a RESUME that timed out may take effect until then */
    bool is_running;
    bool is_new; /* it differs from the batch before */
    bool wants_poll;
};

struct nodes {
    struct timer timer;
    void (*review)(struct core *core, struct timer *timer);
    struct node_ops ops;
    struct cloud *cloud;   /* NULL if there never was a pool */
    struct health *health; /* NULL if there never was a check */
    struct updates updates;
};
