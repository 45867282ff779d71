/* Composes the mail for a record's first pending event. Users' text goes only into the body, so it
 * cannot add a header. */
#pragma once

#include "proto/pb.h"

char *mail_compose(struct arena *arena, const Record *record, int64_t now);
