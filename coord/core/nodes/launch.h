/* Starts instances, one by one or in batches, as fast as the cloud allows. The nodes of one call
 * share its token, which is synced before the call leaves. */
#pragma once

#include "nodes/pool_state.h"

/* For nodes that have no instance. Those that it cannot start yet stay as they are. */
void launch_nodes(struct core *core, struct pool_state *pool, struct cloud_nodes nodes);

/* Makes the call for the node again, whose outcome is unknown, or else gives up its token. */
void launch_again(struct core *core, struct cloud_node *node);

void launch_on_answer(struct core *core, struct pool_state *pool, const CloudAnswer *answer);
