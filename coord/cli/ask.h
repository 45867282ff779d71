/* The client library, for a command: unless a function says otherwise, it fails the run if the
 * request fails. */
#pragma once

#include "cli/cli.h"

/* Returns the reply. */
Reply *ask_check(struct cli *cli, Reply *reply);

/* Returns a failure like any other reply. */
Reply *ask_and_see(struct cli *cli, const Request *request);

Reply *ask(struct cli *cli, const Request *request);

/* About the reservation that the first argument names. Warns if the answer may be out of date. */
Reply *ask_about(struct cli *cli, Request__BodyCase body);

Record *ask_record_in(struct cli *cli, const Reply *reply);

/* The reservation with that id or name. */
Record *ask_record(struct cli *cli, const char *id);

/* Warns of what a list may lack, or with --complete fails. Returns its records. */
struct records ask_check_list(struct cli *cli, struct site_list list);

/* client_list and ask_check_list. */
struct records ask_records(struct cli *cli, bool with_past);
struct records ask_records_during(struct cli *cli, bool with_past, int64_t start, int64_t end);

/* The same without requests, for which the schedulers have no words. */
Record **ask_list(struct cli *cli, bool with_past, size_t *count);

/* filter_records, with the groups and accounts of the filter's users. */
struct records ask_filter(struct cli *cli, struct record_filter *filter, struct records records);

void ask_warn_of_silent(struct cli *cli, char *const *peers, size_t count);

/* As client_require_all. */
void ask_require_all(struct cli *cli, struct words silent, const char *cure);
void ask_require_whole_list(struct cli *cli, const struct site_list *list, const char *cure);
