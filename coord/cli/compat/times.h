/* Times and lengths as PBS's and Slurm's commands read them. Pure. Each returns false for a text
 * that the original refuses, or would read as something that nobody means, such as 30 February. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* [[[[CC]YY]MM]DD]hhmm[.SS]: the next such time after `now`, as far as it leaves that open. The day
 * in `fields` may be one past the month's last. */
bool compat_pbs_time(const char *text, struct tm now, struct tm *fields);

/* [[hours:]minutes:]seconds[.fraction] */
bool compat_pbs_length(const char *text, int64_t *seconds);

/* The times that need no zone: utsSECONDS, now, and now+COUNTunits. */
bool compat_slurm_moment(const char *text, int64_t now, int64_t *moment);

/* The others: a day, a time of day, or both in either order. `fields` is as for PBS. */
bool compat_slurm_time(const char *text, struct tm now, struct tm *fields);

/* minutes[:seconds], hours:minutes:seconds, days-hours[:minutes[:seconds]], or a word for a year.
 */
bool compat_slurm_length(const char *text, int64_t *seconds);
