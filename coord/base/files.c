#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unicode/ucnv.h>
#include <unistd.h>

#include "base/invariant.h"

bool files_read_bytes(const char *path, size_t limit, struct text *bytes, struct error *error)
{
    char buffer[8192];
    ssize_t count = -1;
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    const char *name = path ? path : "standard input";
    while (fd >= 0 && bytes->length <= limit && (count = read(fd, buffer, sizeof buffer)) > 0)
        text_append(bytes, buffer, (size_t)count);
    if (count < 0)
        error_set(error, "cannot read %s: %s", name, strerror(errno));
    else if (count > 0)
        error_set(error, "%s is larger than %zu kB, the most that is read", name, limit >> 10);
    if (fd >= 0)
        close(fd);
    return count == 0;
}

/* Converts from the encoding that a byte-order mark names. Bytes without one stay as they are. */
static bool convert_to_utf8(struct text *text)
{
    UErrorCode status = U_ZERO_ERROR;
    int32_t length = (int32_t)text->length, room = 3 * length + 1;
    const char *bytes = text_string(text),
               *encoding = ucnv_detectUnicodeSignature(bytes, length, NULL, &status);
    if (!encoding)
        return true;
    UConverter *from = ucnv_open(encoding, &status);
    ucnv_setToUCallBack(from, UCNV_TO_U_CALLBACK_STOP, NULL, NULL, NULL, &status);
    text->bytes = arena_alloc(text->arena, (size_t)room);
    text->length =
        (size_t)ucnv_toAlgorithmic(UCNV_UTF8, from, text->bytes, room, bytes, length, &status);
    ucnv_close(from);
    return status == U_ZERO_ERROR;
}

char *files_decode_text(struct text bytes)
{
    /* Files that were joined on Windows have a mark for each part, and Ctrl-Z at the end. */
    static const char *const replacements[][2] = {
        {"\xEF\xBB\xBF", ""}, {"\x1A", ""}, {"\r\n", "\n"}, {"\r", "\n"}};
    if (!convert_to_utf8(&bytes) || strlen(text_string(&bytes)) != bytes.length)
        return NULL;
    char *text = arena_strdup(bytes.arena, text_string(&bytes));
    for (size_t i = 0; i < COUNT_OF(replacements); i++)
        if (strstr(text, replacements[i][0]))
            text = text_replace(bytes.arena, text, replacements[i][0], replacements[i][1]);
    return text;
}

char *files_read_text(struct arena *arena, const char *path, size_t limit, struct error *error)
{
    struct text bytes = {.arena = arena};
    if (!files_read_bytes(path, limit, &bytes, error))
        return NULL;
    char *text = files_decode_text(bytes);
    if (!text)
        error_set(error, "%s is not a text file; save it as UTF-8", path);
    return text;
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
