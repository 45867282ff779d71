/* The coordinator's connections. Each node's agent keeps one open. When a caller wants a command
 * run on a node, that agent is sent the call's number and opens another, which is then joined to
 * the caller's. So each command has its own flow control, and no node needs to listen. */
#pragma once

#include "agent/run.h"

/* In place of a call's number: the run has ended as it should. */
#define CALL_GOODBYE 0

struct node {
    char *name;
    uint32_t job;
    int socket; /* -1 once it has gone */
};

struct roster {
    struct node *nodes; /* in the order in which they came */
    size_t count, expected, gone;
    uint64_t *arrived; /* for each job, how many of its nodes */
};

struct switchboard;

/* It takes the listener, and lives as long as the process. */
struct switchboard *switchboard_create(const struct run *run, int listener);

/* Readable when there is work. */
int switchboard_descriptor(const struct switchboard *board);

/* Does some of the work, and never blocks. Call it at least once a second. */
void switchboard_serve(struct switchboard *board);

const struct roster *switchboard_roster(const struct switchboard *board);

/* Takes no more connections, and tells the agents to end. Each is gone once its node is clean. */
void switchboard_close(struct switchboard *board, bool is_orderly);
