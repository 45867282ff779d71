/* The peers and their nodes, as JSON. The caller owns the results. */
#pragma once

#include "view/records.h"

/* `self` is the peer that was asked. */
json_object *render_status(const Reply *status, const char *self);

json_object *render_nodes(const Reply *nodes, struct words partitions);

/* Why that peer cannot do its work; "" if it can. Borrowed. */
const char *status_trouble(const Reply *status, const char *peer);
