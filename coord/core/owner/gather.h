/* Fanouts that several kinds of work share. Each becomes the parent's child. */
#pragma once

#include "runtime/fanout.h"

/* How long a partition may take to report its jobs. */
#define JOB_QUERY_MS 5000

typedef void gathered_fn(void *parent, const struct fanout *fanout);

/* Asks these peers to answer the request from their own state. Each answer is a Reply. */
void gather_local(struct task *parent, struct words peers, const char *id, const Request *request,
                  int64_t timeout_ms, gathered_fn *done);

/* One page from each peer that has a cursor in the list, or the first page from all. */
void gather_list(struct task *parent, const List *list, gathered_fn *done);

/* Asks these partitions for the reservation's jobs and natives. */
void gather_job_reports(struct task *parent, const char *id, struct words partitions,
                        gathered_fn *done);

/* Waits a few seconds at most until these partitions' schedulers match the record. */
void gather_applied(struct task *parent, const Record *record, struct words partitions,
                    gathered_fn *done);

/* Returns the newest record for each id among the replies, in the step's arena. */
Record **gather_newest_records(struct core *core, const struct fanout *fanout, size_t *count);

/* Returns the job report in the partition's answer, or NULL if it gave none. */
JobReport *gather_job_report_of(const struct question *question);

/* Returns a copy of the record with the native names and trouble that the partitions reported, in
 * the step's arena. The owner writes them a moment later. */
Record *gather_with_reports(struct core *core, const Record *record, const struct fanout *applied);
