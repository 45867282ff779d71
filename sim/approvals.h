/* Requests, the operators who answer them, and a manager who tries to do more than managers may. */
#pragma once

#include "sim/ledger.h"

/* At random, turns the create into a request, books it in a user's name, or gives it managers. */
void approvals_draw(struct world *world, Request *request);

/* At random, has the record answered or managed. Returns whether it made a call. */
bool approvals_act(struct world *world, const Record *record,
                   void (*then)(struct world *world, struct call *call));

/* A patch with that answer, from that operator. */
Request *approvals_answer(struct world *world, const char *id, Answer answer, char *by);

/* Each returns what is wrong, or NULL. `before` is the record that was chosen last, or NULL. */
const char *approvals_problem(struct world *world, const Record *before, const Record *record);
const char *approvals_problem_of_reply(const Request *request, const Record *record);
