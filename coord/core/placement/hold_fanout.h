/* Asks the partitions to hold the nodes of a placed booking, and reads their answers. */
#pragma once

#include "paxos/jury.h"
#include "placement/plans.h"
#include "proto/stamp.h"
#include "runtime/fanout.h"

/* Whether the partition has agreed, with a shard for each want. */
bool hold_fanout_is_yes(const struct question *question);

bool hold_fanout_has_refusal(void *task, const struct fanout *fanout);

/* Puts the held shards into the draft. Every partition must have said yes. */
void hold_fanout_take_shards(struct booking *booking, const struct fanout *fanout);

/* Starts the holds as the child of the booking, which `done` gets as its parent. */
void hold_fanout_start(struct booking *booking, const char *id, struct stamp stamp,
                       struct juries in_force, struct words holders,
                       void (*done)(void *booking, const struct fanout *fanout));
