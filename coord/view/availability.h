/* The times at which nodes could be booked. */
#pragma once

#include "view/json.h"

/* The caller owns the result. */
json_object *render_availability(struct arena *arena, Slot *const *slots, size_t count);
