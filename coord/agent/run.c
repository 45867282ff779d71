#include "agent/run.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/fields.h"

#define LOG_TAIL_BYTES 1500
#define REMOVE_TRIES 3

static void say(const char *format, va_list arguments)
{
    char line[4096];
    vsnprintf(line, sizeof line, format, arguments);
    dprintf(STDERR_FILENO, "resv: %s\n", line);
}

void run_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

void run_fail(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    exit(status);
}

char *run_path(const struct run *run, const char *name)
{
    return arena_printf(run->arena, "%s/%s", run->folder, name);
}

static char *log_name(const struct run *run, size_t job)
{
    return arena_printf(run->arena, "%zu.log", job);
}

char *run_log_path(const struct run *run, size_t job)
{
    return run_path(run, log_name(run, job));
}

char *run_log_tail(const struct run *run, size_t job)
{
    struct text log = {.arena = run->arena};
    if (!run_read(run, log_name(run, job), &log) || !log.length)
        return "";
    const char *tail = log.bytes + (log.length > LOG_TAIL_BYTES ? log.length - LOG_TAIL_BYTES : 0);
    return arena_printf(run->arena, "\nThe job said:\n%s",
                        text_escape(run->arena, text_trim(run->arena, tail), "\n\t"));
}

bool run_write(const struct run *run, const char *name, const void *bytes, size_t length,
               struct error *error)
{
    const char *path = run_path(run, name), *draft = arena_printf(run->arena, "%s.new", path);
    FILE *file = fopen(draft, "we");
    if (!file || fwrite(bytes, 1, length, file) != length || fchmod(fileno(file), S_IRWXU) != 0 ||
        fclose(file) != 0 || rename(draft, path) != 0)
        return error_set(error, "cannot write %s: %s", path, strerror(errno));
    return true;
}

void run_publish(const struct run *run, const char *name, const char *text)
{
    struct error error;
    if (!run_write(run, name, text, strlen(text), &error))
        run_fail(RUN_NOT_STARTED, "%s", error.text);
}

bool run_read(const struct run *run, const char *name, struct text *bytes)
{
    FILE *file = fopen(run_path(run, name), "re");
    if (!file)
        return false;
    char buffer[BUFSIZ];
    for (size_t count; (count = fread(buffer, 1, sizeof buffer, file));)
        text_append(bytes, buffer, count);
    fclose(file);
    return true;
}

bool run_save(const struct run *run, struct error *error)
{
    struct text plan = {.arena = run->arena};
    for (size_t i = 0; i < RUN_KEY_BYTES; i++)
        fields_add_number(&plan, run->key[i]);
    fields_add(&plan, run->reservation);
    fields_add_number(&plan, run->timeout_s);
    fields_add_number(&plan, run->hold_s);
    fields_add_number(&plan, run->tasks);
    fields_add(&plan, text_or_empty(run->error_file));
    fields_add_list(&plan, run->command);
    for (const struct run_job *job = run->jobs; job < run->jobs + run->job_count; job++) {
        fields_add(&plan, job->name);
        fields_add_number(&plan, job->node_count);
        fields_add(&plan, job->start);
        fields_add(&plan, job->has_ended);
        fields_add(&plan, job->cancel);
    }
    return run_write(run, "plan", plan.bytes, plan.length, error);
}

void run_load(struct run *run)
{
    struct text bytes = {.arena = run->arena};
    if (!run_read(run, "plan", &bytes))
        run_fail(RUN_NOT_STARTED, "cannot read %s: %s", run_path(run, "plan"), strerror(errno));
    struct fields plan = {bytes.bytes, bytes.length};
    for (size_t i = 0; i < RUN_KEY_BYTES; i++)
        run->key[i] = (uint8_t)fields_take_number(&plan);
    run->reservation = fields_take(&plan);
    run->timeout_s = fields_take_number(&plan);
    run->hold_s = fields_take_number(&plan);
    run->tasks = fields_take_number(&plan);
    run->error_file = fields_take(&plan);
    run->command = fields_take_list(run->arena, &plan);
    for (run->job_count = 0; plan.left;) {
        struct run_job job = {.name = fields_take(&plan)};
        job.node_count = fields_take_number(&plan);
        job.start = fields_take(&plan);
        job.has_ended = fields_take(&plan);
        job.cancel = fields_take(&plan);
        ARENA_PUSH(run->arena, run->jobs, run->job_count, job);
    }
}

/* A job that starts just now may add its log. */
void run_remove(const struct run *run)
{
    DIR *folder;
    for (int i = 0; i < REMOVE_TRIES && (folder = opendir(run->folder)); i++) {
        for (const struct dirent *entry; (entry = readdir(folder));)
            unlinkat(dirfd(folder), entry->d_name, 0);
        closedir(folder);
        rmdir(run->folder);
    }
}
