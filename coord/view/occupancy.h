/* How nodes are used over a period, as JSON. */
#pragma once

#include "view/json.h"

/* A silent partition is listed too, with no steps. The caller owns the result. */
json_object *render_occupancy(struct arena *arena, const Reply *reply);
