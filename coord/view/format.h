/* Times and shares as people read them. Times are in this process's zone. */
#pragma once

#include "proto/pb.h"

/* "2027-03-01 08:00 CET" */
char *format_time(struct arena *arena, int64_t moment);

/* By strftime's format. */
char *format_time_as(struct arena *arena, int64_t moment, const char *format);

/* "2027-03-01 08:00 to 12:00 CET" */
char *format_window(struct arena *arena, int64_t start, int64_t end);

/* "alpha:8,beta:16" */
char *format_shares(struct arena *arena, const Slot *slot);

/* The flags that would ask for it, as in "--nodes 10 --gpus 4". Long lists are cut short. */
char *format_need(struct arena *arena, const Need *need);

/* "ana, ben with the account lab" */
char *format_access(struct arena *arena, const Access *access);

/* What its jobs may do beyond the usual; "" if nothing. */
char *format_entry(const Access *access);

/* "keep", "requeue" or "cancel". */
char *format_eviction(struct arena *arena, Eviction eviction);

/* "8 CPUs each; 4 ansys"; "" for whole nodes with no licences. */
char *format_resources(struct arena *arena, const char *amount, const char *licenses);
char *format_slot_resources(struct arena *arena, const Slot *slot);

/* "assured", "pending", "not_reserved" or "refused"; "" without cloud nodes. */
const char *format_assurance(Shard__Assurance assurance);
