/* Scripted runs. Each is a way that the protocol goes wrong when one rule is missed, or shows one
 * promise that chance would seldom put to the test. The checkers watch them like any other run. */
#pragma once

#include "sim/world.h"

struct story {
    const char *name;
    void (*play)(struct world *world);
    const char *layout;
};

/* Ends with one that has no name. */
extern const struct story STORIES[];

/* Plays it on four peers and lets everything settle. False if a promise was broken. */
bool stories_play(const struct story *story, bool traces, char violation[512]);
