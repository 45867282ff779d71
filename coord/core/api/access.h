/* Who may do what. Each returns NULL, or the refusal. Decided where the client connects. */
#pragma once

#include "runtime/context.h"

/* Everything but the number of the user's other reservations. */
Reply *access_check_booking(struct core *core, const Caller *caller, const Spec *spec,
                            Slot *const *slots, size_t count);

/* For sizes that only placement reveals. */
Reply *access_check_size(struct core *core, const Caller *caller, uint32_t nodes, int64_t duration);

Reply *access_check_change(struct core *core, const Request *request, const Record *record);

/* Partitions that the request names must exist. */
Reply *access_check_partitions(struct core *core, const Need *need);
