/* The daemon's log: one plain line for each call, on standard error. It never waits: a line that
 * cannot be written at once is dropped and counted. */
#pragma once

#include <stdint.h>

enum log_level {
    LOG_LEVEL_ERROR = 3, /* syslog's numbers, which journald reads */
    LOG_LEVEL_WARNING = 4,
    LOG_LEVEL_INFO = 6,
};

__attribute__((format(printf, 2, 3))) void log_line(enum log_level level, const char *format, ...);

uint64_t log_dropped_count(void);
