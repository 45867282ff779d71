#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"

static bool from_utf16(struct text *text, const char *encoding)
{
    size_t left = text->length, room = 2 * text->length;
    char *in = text->bytes, *start = arena_alloc(text->arena, room + 1), *out = start;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    bool good = iconv(converter, &in, &left, &out, &room) != (size_t)-1;
    iconv_close(converter);
    text->bytes = start;
    text->length = (size_t)(out - start);
    return good;
}

static char *normalise(struct text text)
{
    const char *bytes = text_string(&text);
    if (text.length >= 2 && (text_starts(bytes, "\xFF\xFE") || (bytes[0] && !bytes[1])) &&
        !from_utf16(&text, "UTF-16LE"))
        return NULL;
    if (text.length >= 2 && text.bytes == bytes &&
        (text_starts(bytes, "\xFE\xFF") || (!bytes[0] && bytes[1])) &&
        !from_utf16(&text, "UTF-16BE"))
        return NULL;
    if (strlen(text_string(&text)) != text.length)
        return NULL;
    char *result = arena_alloc(text.arena, text.length + 1), *out = result;
    for (const char *in = text_string(&text); *in;) {
        if (text_starts(in, "\xEF\xBB\xBF") || text_starts(in, "\r\n"))
            in += *in == '\r' ? 1 : 3;
        else if (*in == '\x1A' && !in[1]) /* the end-of-file mark of DOS */
            in++;
        else
            *out++ = *in++ == '\r' ? '\n' : in[-1];
    }
    return result;
}

char *files_read_text(struct arena *arena, const char *path, size_t limit, struct error *error)
{
    struct text text = {.arena = arena};
    char buffer[8192];
    ssize_t count = -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && text.length <= limit && (count = read(fd, buffer, sizeof buffer)) > 0)
        text_append(&text, buffer, (size_t)count);
    if (count < 0)
        error_set(error, "cannot read %s: %s", path, strerror(errno));
    else if (count > 0)
        error_set(error, "%s is larger than %zu kB, the most that is read", path, limit >> 10);
    if (fd >= 0)
        close(fd);
    char *result = count == 0 ? normalise(text) : NULL;
    if (count == 0 && !result)
        error_set(error, "%s is not a text file; save it as UTF-8", path);
    return result;
}

static char *folder_of(struct arena *arena, const char *path)
{
    return arena_strdup(arena, dirname(arena_strdup(arena, path)));
}

bool files_sync_parent(const char *path)
{
    struct arena *arena = arena_create();
    int fd = open(folder_of(arena, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    arena_destroy(arena);
    bool good = fd >= 0 && fsync(fd) == 0;
    if (fd >= 0)
        close(fd);
    return good;
}

bool files_give_to_folder_owner(const char *path)
{
    struct arena *arena = arena_create();
    struct stat folder;
    bool good = geteuid() != 0 || (stat(folder_of(arena, path), &folder) == 0 &&
                                   lchown(path, folder.st_uid, folder.st_gid) == 0);
    arena_destroy(arena);
    return good;
}

bool files_write(const char *path, const char *text, mode_t mode, struct error *error)
{
    struct arena *arena = arena_create();
    char *draft = arena_printf(arena, "%s.%d.new", path, (int)getpid());
    struct stat old;
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    errno = fd < 0 ? errno : ENOSPC; /* what a short write means */
    bool good =
        fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text) &&
        fchmod(fd, mode) == 0 &&
        (geteuid() != 0 || stat(path, &old) != 0 || fchown(fd, old.st_uid, old.st_gid) == 0) &&
        fsync(fd) == 0 && rename(draft, path) == 0 && files_sync_parent(path);
    if (!good)
        error_set(error, "cannot write %s: %s", path, strerror(errno));
    if (fd >= 0) {
        close(fd);
        unlink(draft);
    }
    arena_destroy(arena);
    return good;
}

char *files_beside(struct arena *arena, const char *origin, const char *path)
{
    return path[0] == '/' ? arena_strdup(arena, path)
                          : arena_printf(arena, "%s/%s", folder_of(arena, origin), path);
}

bool files_make_folders(const char *path, struct error *error)
{
    struct arena *arena = arena_create();
    const char *parent = folder_of(arena, path);
    bool good =
        access(parent, F_OK) == 0 || text_equal(parent, path) || files_make_folders(parent, error);
    if (good && mkdir(path, 0755) != 0 && errno != EEXIST)
        good = error_set(error, "cannot make the folder %s: %s", path, strerror(errno));
    arena_destroy(arena);
    return good;
}

static void close_descriptor(void *fd)
{
    close(*(int *)fd);
}

char *files_socket_name(struct arena *arena, const char *path)
{
    int *fd = ARENA_NEW(arena, int);
    if (strlen(path) < sizeof((struct sockaddr_un *)NULL)->sun_path ||
        (*fd = open(folder_of(arena, path), O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return arena_strdup(arena, path);
    arena_defer(arena, close_descriptor, fd);
    return arena_printf(arena, "/proc/self/fd/%d/%s", *fd, basename(arena_strdup(arena, path)));
}

char *files_absolute(struct arena *arena, const char *path)
{
    char *folder = path[0] == '/' ? NULL : get_current_dir_name();
    char *absolute =
        folder ? arena_printf(arena, "%s/%s", folder, path) : arena_strdup(arena, path);
    free(folder);
    return absolute;
}
