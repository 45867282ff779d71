/* A calendar with no scheduler behind it: the nodes are those in the configuration. */
#pragma once

#include "sched/driver.h"

struct driver *builtin_create(uv_loop_t *loop);
