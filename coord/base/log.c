#include "base/log.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/moment.h"
#include "base/text.h"

/* With its time and label, a line fits PIPE_BUF. */
#define LINE_LENGTH_MAX 4000

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t dropped;
static uint64_t reported;

/* A pipe or socket that has any room takes PIPE_BUF bytes at once. Standard error itself must stay
 * blocking, since other processes may share it. */
static bool write_line(struct arena *arena, enum log_level level, const char *text)
{
    const char *label = level == LOG_LEVEL_ERROR     ? "error: "
                        : level == LOG_LEVEL_WARNING ? "warning: "
                                                     : "";
    const char *head = getenv("JOURNAL_STREAM")
                           ? arena_printf(arena, "<%d>", (int)level)
                           : arena_printf(arena, "%s ", moment_iso(arena, time(NULL)));
    const char *line = arena_printf(arena, "%s%s%.*s\n", head, label, LINE_LENGTH_MAX + 3, text);
    struct pollfd output = {STDERR_FILENO, POLLOUT, 0};
    return poll(&output, 1, 0) == 1 && output.revents == POLLOUT &&
           write(STDERR_FILENO, line, strlen(line)) > 0;
}

void log_line(enum log_level level, const char *format, ...)
{
    struct arena *arena = arena_create();
    va_list arguments;
    va_start(arguments, format);
    char *text = text_shorten(arena, arena_vprintf(arena, format, arguments), LINE_LENGTH_MAX);
    va_end(arguments);
    pthread_mutex_lock(&mutex);
    if (dropped > reported &&
        write_line(arena, LOG_LEVEL_WARNING,
                   arena_printf(arena,
                                "dropped %" PRIu64 " lines of the log, which nothing was reading",
                                dropped - reported)))
        reported = dropped;
    dropped += !write_line(arena, level, text);
    pthread_mutex_unlock(&mutex);
    arena_destroy(arena);
}

uint64_t log_dropped_count(void)
{
    return dropped;
}
