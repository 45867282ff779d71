/* How people say which nodes: a count, hosts, or jobs. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "proto/pb.h"

/* N, MIN-MAX or alpha:8,beta:4. Replaces what the need said of nodes. */
bool selection_parse_count(struct arena *arena, const char *text, Need *need, struct error *error);

/* Hosts by partition; "" for those whose partition is not given. */
struct selection {
    struct selected {
        char *partition;
        struct words hosts;
    } * groups;
    size_t count, total;
};

/* Adds a host list. "PARTITION:" applies up to the next one, white space, or the end. */
bool selection_add_hosts(struct arena *arena, struct selection *selection, const char *text,
                         struct error *error);

/* Adds the text of a file with one host or list a line. `name` is for messages. */
bool selection_add_file(struct arena *arena, struct selection *selection, const char *name,
                        const char *text, struct error *error);

/* Replaces what the need said of nodes. */
void selection_to_need(struct arena *arena, const struct selection *selection, Need *need);

/* The same for a patch. Groups of the same partition become one share. */
void selection_to_change(struct arena *arena, const struct selection *selection,
                         NeedChange *change);

/* The nodes of jobs, each written JOB@PARTITION, or JOB for one of `own_partition`. */
bool selection_parse_jobs(struct arena *arena, struct words jobs, const char *own_partition,
                          NeedChange *change, struct error *error);
