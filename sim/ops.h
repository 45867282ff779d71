/* How the scheduler takes a step of resv's, and what it must never be asked to do. */
#pragma once

#include "sim/scheduler.h"

void steps_take(struct scheduler *scheduler, const char *id, const Step *step);
