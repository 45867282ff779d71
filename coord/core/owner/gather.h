/* Rounds that several kinds of work have in common. */
#pragma once

#include "runtime/fanout.h"

typedef void gathered_fn(void *parent, const struct fanout *fanout);

/* Asks these peers to answer the request from their own state. Each answer is a Reply. */
void gather_local(struct task *parent, struct words peers, const char *id, const Request *request,
                  int64_t timeout_ms, gathered_fn *done);

/* One page from each peer that has a cursor in the list, or the first page from all. */
void gather_list(struct task *parent, const List *list, gathered_fn *done);

/* What these partitions' schedulers say of the reservation. */
void gather_job_reports(struct task *parent, const char *id, struct words partitions,
                        gathered_fn *done);

/* Waits, but not for long, until these partitions' schedulers reflect the record. */
void gather_applied(struct task *parent, const Record *record, struct words partitions,
                    gathered_fn *done);

/* Of the records in a round's replies, the newest for each id. They live in the step's arena. */
Record **gather_newest_records(struct core *core, const struct fanout *fanout, size_t *count);

/* The partition's own survey; NULL if it gave none. */
JobReport *gather_job_report_of(const struct question *question);

/* The record with the names and the trouble that its natives turned out to have, in the step's
 * arena. The owner writes them a moment later. */
Record *gather_named(struct core *core, const Record *record, const struct fanout *applied);
