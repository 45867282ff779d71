/* A juror's answers: the acceptor of Paxos. DESIGN.md, "The record". */
#pragma once

#include "core/jury.h"

void juror_on_prepare(struct core *core, struct peer *from, const Message *message);
void juror_on_write(struct core *core, struct peer *from, const Message *message);
void juror_on_ask(struct core *core, struct peer *from, const Message *message);
void juror_on_query(struct core *core, struct peer *from, const Message *message);

/* Remembers whom to ask, unless a newer record or pointer says so. Does not write to the store. */
void juror_note_juries(struct core *core, struct entry *entry, struct juries juries,
                       struct stamp stamp);

/* The newest juries known to have been in force; none if nothing is known. */
struct juries juror_known_juries(struct core *core, struct entry *entry);
