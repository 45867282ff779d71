/* When nodes fall idle, and which can have their turn in a rolling update without running into a
 * reservation. Results live in the step's arena. */
#pragma once

#include "plan/calendar.h"
#include "runtime/context.h"

/* What the last poll and the calendar say of each node, by its number. */
struct node_times {
    int64_t *idle_at; /* when its last job ends; 0 if it has none */
    int64_t
        *reserved_at; /* when its next reservation starts; 0 if none does soon enough to matter */
    nodeset *in_maintenance;
    int64_t update_ends_at;
};

/* Covers only these nodes, for turns of that length. The turns of the update with that id do not
 * count as reservations. */
struct node_times turn_plan_times(struct core *core, const nodeset *nodes, const char *id,
                                  int64_t update_ends_at, int64_t length);

/* When a turn of that length would be over. */
int64_t turn_plan_end(const struct core *core, struct node_times times, uint32_t node,
                      int64_t length);
bool turn_plan_fits(const struct core *core, struct node_times times, uint32_t node,
                    int64_t length);

/* As update_turn_length, by this peer's settings. */
int64_t turn_plan_length(const struct core *core, const char *action, int64_t least_out,
                         bool until_released);

/* Whether the node is in service, and is no cloud node. */
bool turn_plan_is_usable(const struct core *core, uint32_t node);

/* Fills in which of the waiting nodes are ready, or that all are unusable. */
void turn_plan_report(struct core *core, const Record *record, const char *waiting,
                      UpdateReport *report);
