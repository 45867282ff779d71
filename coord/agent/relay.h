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

struct relay;

/* It takes the listener, and lives as long as the process. */
struct relay *relay_create(const struct run *run, int listener);

/* Readable when there is work. */
int relay_descriptor(const struct relay *relay);

/* Does some of the work, and never blocks. Call it at least once a second. */
void relay_serve(struct relay *relay);

const struct roster *relay_roster(const struct relay *relay);

/* Takes no more connections, and tells the agents to end. Each is gone once its node is clean. */
void relay_close(struct relay *relay, bool is_orderly);
