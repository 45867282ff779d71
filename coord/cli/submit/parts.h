/* One job over all shards. Each scheduler runs its parts as ordinary jobs, which only start agents.
 * The rest is done by the library in coord/agent. These calls end the command on failure. */
#pragma once

#include "agent/run.h"
#include "cli/submit/batch.h"

/* What the user asks for, as one scheduler reads it. Zero and NULL ask for nothing. */
struct whole_job {
    struct words options; /* for every part */
    const char *name;     /* for the jobs, if the options and the script give none */
    const char *script_path, *wrap;
    struct words command; /* the script's arguments, or if there is no script, a program */
    bool has_script;
    bool has_memory, has_gpus;
    uint32_t nodes; /* these two count over all parts */
    uint64_t tasks, tasks_per_node;
    int64_t time_limit;
};

/* The nodes that one job takes: all of one native and one queue, and with as many GPUs. */
struct part {
    const struct run *run;
    size_t number;
    struct target target;
    const struct whole_job *whole;
    struct words hosts;
    size_t node_count;
    bool shares_native; /* with another part, so it must keep to its own hosts */
    uint32_t gpus;      /* of each node */
    const char *account;
    const char *suffix; /* makes its nodes' names unlike those of other partitions */
};

struct parts {
    struct part *items;
    size_t count, node_count;
};

/* Divides the nodes that are in order among jobs. `nodes` is how many to take, or 0 for all.
 * Each target must have its `needs`. */
struct parts parts_plan(struct cli *cli, struct routes routes, uint32_t nodes);

/* Submits them all or none, and saves the run. `wholes` has a reading for each of BATCHES, and
 * `directives` goes to the top of each job's script. */
struct submission *parts_submit(struct cli *cli, struct routes routes, struct parts parts,
                                struct run *run, const struct whole_job *wholes,
                                const char *directives);

/* Whether the user's script runs in its job, which then has the user's output. */
bool part_has_output(const struct part *part);

/* A line of shell that runs the part's agent. `name` is shell code for the node's name. */
char *part_agent_line(struct arena *arena, const struct part *part, const char *name);

/* A line of shell that runs the command with its settings. */
char *command_as_line(struct arena *arena, struct command command);
