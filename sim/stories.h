/* Stories are scripted runs. Each shows how the protocol would fail without one of its rules, or
 * tests a promise that random runs seldom reach. The checkers watch them like any other run. */
#pragma once

#include "sim/world.h"

struct story {
    const char *name;
    void (*play)(struct world *world);
    const char *layout;
};

/* Ends with one that has no name. */
extern const struct story STORIES[];

/* Plays the story and lets everything settle. Returns false if a promise was broken. */
bool stories_play(const struct story *story, bool traces, char violation[512]);
