/* This peer's part of a list of reservations. */
#pragma once

#include "runtime/entry.h"

/* Adds one page to the reply, and a cursor if more is to come. */
void listing_answer(struct core *core, const List *list, Reply *reply);
