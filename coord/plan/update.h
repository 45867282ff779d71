/* Queries on a rolling update, which takes nodes one by one as they fall idle. They have no side
 * effects, and results are borrowed or live in the arena. DESIGN.md, "Rolling updates". */
#pragma once

#include "base/hostset.h"
#include "proto/pb.h"

#define RETURN_A_NODE \
    "return a node with 'scontrol update node=NAME state=resume' or 'pbsnodes -r NAME'"

/* NULL if there is none. */
UpdatePart *update_part(const Record *record, const char *partition);
Turn *update_turn(const Record *record, uint64_t number);

/* Whether it has begun, and has not ended or been deleted. */
bool update_is_running(const Record *record, int64_t now);

uint32_t update_max_failed(const Spec *spec);

static inline bool turn_is_over(const Turn *turn)
{
    return turn->stage > TURN__STAGE__FAILED;
}

/* "draining", "acting", "held", "checking" or "failed". */
const char *turn_stage_name(const Turn *turn);

/* How long the action may take, and then how long its node may take to be well. */
int64_t update_timeout_ms(const Policy *policy, const char *action);

/* How long a node is expected to be out, from when it is idle. */
int64_t update_turn_length(int64_t timeout_ms, const char *action, int64_t least_out,
                           bool until_released);

/* All of the part's nodes, those that have a turn included. */
struct hostset update_hosts(struct arena *arena, const Record *record, const UpdatePart *part);

struct update_counts {
    uint32_t total, done, out, failed, skipped, waiting; /* `out` leaves out the failed ones */
};

struct update_counts update_count(struct arena *arena, const Record *record);

/* "20 of 24 nodes done, 3 out, 1 failed" */
char *update_describe(struct arena *arena, const Record *record);

/* The slot to show to people: the current one, or for a rolling update one whose shards have all
 * the nodes that it is for. NULL if the record has no slots. */
Slot *update_or_current_slot(struct arena *arena, const Record *record, int64_t now);
