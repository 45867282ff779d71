#include "cloud/hosts_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/invariant.h"
#include "base/limits.h"

#define RETRY_MS 5000

struct version {
    struct arena *arena;
    char *path, *partition, *lines;
};

struct hosts_file {
    uv_work_t work;
    uv_timer_t timer;
    struct version writing, next; /* no arena: none */
    struct error error;
    bool complained;
};

char *hosts_file_compose(struct arena *arena, const char *text, const char *partition,
                         const char *lines)
{
    const char *begin = arena_printf(arena, "# BEGIN resv %s\n", partition),
               *end = arena_printf(arena, "# END resv %s\n", partition);
    text = arena_printf(arena, "%s%s", text, text[0] && text[strlen(text) - 1] != '\n' ? "\n" : "");
    const char *from = strstr(text, begin), *to = from ? strstr(from, end) : NULL;
    if (from && !to)
        return NULL;
    return arena_printf(arena, "%.*s%s%s%s%s", (int)(from ? (size_t)(from - text) : strlen(text)),
                        text, begin, lines, end, to ? to + strlen(end) : "");
}

static void rewrite(const struct version *version, const char *path, struct error *error)
{
    struct stat info = {.st_mode = 0644};
    const char *old = stat(path, &info) == 0
                          ? files_read_text(version->arena, path, CONFIG_BYTES_MAX, error)
                          : "";
    const char *text =
        old ? hosts_file_compose(version->arena, old, version->partition, version->lines) : NULL;
    if (old && !text)
        error_set(error, "%s has '# BEGIN resv %s' but no '# END resv %s'; put that back", path,
                  version->partition, version->partition);
    else if (text && !text_equal(old, text))
        files_write(path, text, info.st_mode & 0777, error);
}

static void write_block(uv_work_t *work)
{
    struct hosts_file *file = CONTAINER_OF(work, struct hosts_file, work);
    char *real = realpath(file->writing.path, NULL);
    const char *path = real ? real : file->writing.path;
    /* Two peers on one host may share the file. */
    int folder = open(files_beside(file->writing.arena, path, "."), O_RDONLY | O_CLOEXEC);
    if (folder >= 0)
        flock(folder, LOCK_EX);
    file->error.text[0] = '\0';
    rewrite(&file->writing, path, &file->error);
    if (folder >= 0)
        close(folder);
    free(real);
}

static void begin(uv_timer_t *timer);

static void on_written(uv_work_t *work, int status)
{
    (void)status;
    struct hosts_file *file = CONTAINER_OF(work, struct hosts_file, work);
    bool failed = file->error.text[0];
    if (failed && !file->complained)
        log_line(LOG_LEVEL_ERROR, "cannot update the hosts file: %s; trying again",
                 file->error.text);
    file->complained = failed;
    if (failed && !file->next.arena)
        file->next = file->writing;
    else
        arena_destroy(file->writing.arena);
    file->writing.arena = NULL;
    uv_timer_start(&file->timer, begin, failed ? RETRY_MS : 0, 0);
}

static void begin(uv_timer_t *timer)
{
    struct hosts_file *file = CONTAINER_OF(timer, struct hosts_file, timer);
    if (file->writing.arena || !file->next.arena)
        return;
    file->writing = file->next;
    file->next.arena = NULL;
    uv_queue_work(timer->loop, &file->work, write_block, on_written);
}

struct hosts_file *hosts_file_create(uv_loop_t *loop)
{
    struct hosts_file *file = must_alloc(sizeof *file);
    uv_timer_init(loop, &file->timer);
    return file;
}

void hosts_file_update(struct hosts_file *file, const struct config *config, const char *lines)
{
    if (!config->hosts_file[0])
        return;
    struct arena *arena = arena_create();
    arena_destroy(file->next.arena);
    file->next =
        (struct version){arena, arena_strdup(arena, config->hosts_file),
                         arena_strdup(arena, config->core.partition), arena_strdup(arena, lines)};
    begin(&file->timer);
}
