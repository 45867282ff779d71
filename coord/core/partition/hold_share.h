/* What a hold must check of a share once its nodes are picked. */
#pragma once

#include "plan/vacancy.h"
#include "runtime/context.h"

/* Gives the want the amount that the scheduler will reserve on those nodes. Returns NULL, or a
 * refusal in the step's arena. */
Held *hold_share_settle(struct core *core, const struct view *view, Want *want,
                        const nodeset *nodes);
