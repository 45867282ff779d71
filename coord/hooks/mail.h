/* The mail for a record's first notice. Users' text goes into the body alone, so it adds no header.
 */
#pragma once

#include "proto/pb.h"

char *mail_compose(struct arena *arena, const Record *record, int64_t now);
