/* A task's question to the shell, whose answer comes as an event with the same ticket. */
#pragma once

#include "runtime/task.h"

/* Becomes the parent's child, and gives the effect its ticket. The effect leaves at once. If the
 * parent ends first, the answer is dropped. */
void shell_call_start(struct task *parent, struct effect effect,
                      void (*done)(void *parent, const struct event *answer));

void shell_call_on_answer(struct core *core, const struct event *event);
