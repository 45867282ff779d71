/* Composes the mail for a record's first pending event. Users' text goes only into the body, so it
 * cannot add a header. */
#pragma once

#include "proto/pb.h"

char *mail_compose(struct arena *arena, const Record *record, struct words to, int64_t now);

/* Who hears of the first pending event. For a request these are also `operators`, who may be
 * @groups, and its creator if it names no address. */
struct words mail_recipients(struct arena *arena, const Record *record, struct words operators);
