/* Finds out which of a claim's nodes cannot serve its reservation, and why. */
#pragma once

#include "partition/state.h"

/* Sets the shard's `impaired`, `trouble` and `lasting`, in the step's arena. */
void diagnose(struct core *core, const struct claim *claim, Shard *shard);
