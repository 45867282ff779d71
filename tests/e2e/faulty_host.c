/* Loaded into resvd by rig.Host. Files in the folder $FAULTY_HOST say what is wrong with its host.
 * Most are symbolic links, since one call reads such a file whole. The parameters have libc's
 * names. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define VALUE_BYTES 64
#define PAGE_BYTES 4096

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static char *path_of(const char *kind, const char *name, char path[static PATH_MAX])
{
    const char *folder = getenv("FAULTY_HOST");
    snprintf(path, PATH_MAX, "%s/%s%s", folder ? folder : "/nonexistent", kind, name);
    return path;
}

static bool read_fault(const char *kind, const char *name, char value[static VALUE_BYTES])
{
    char path[PATH_MAX];
    int old_errno = errno;
    ssize_t length = readlink(path_of(kind, name, path), value, VALUE_BYTES - 1);
    value[length < 0 ? 0 : length] = '\0';
    errno = old_errno;
    return length > 0;
}

/* A lookup that hangs leaves a byte in the file "hung", and lasts as long as its fault. */
static void hang_on(const char *name)
{
    char value[VALUE_BYTES], path[PATH_MAX];
    if (!read_fault("hang-", name, value))
        return;
    int file = open(path_of("hung", "", path), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (write(file, ".", 1) != 1)
        abort();
    close(file);
    while (read_fault("hang-", name, value))
        usleep(20000);
}

static int read_clock(clockid_t clock, struct timespec *now)
{
    char value[VALUE_BYTES];
    int status = (int)syscall(SYS_clock_gettime, clock, now);
    if ((clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) &&
        read_fault("clock", "", value))
        now->tv_sec += strtol(value, NULL, 10);
    return status;
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    return read_clock(clock_id, tp);
}

time_t time(time_t *timer)
{
    struct timespec now;
    read_clock(CLOCK_REALTIME, &now);
    if (timer)
        *timer = now.tv_sec;
    return now.tv_sec;
}

FILE *fopen(const char *filename, const char *modes)
{
    char path[PATH_MAX];
    bool has_rebooted = strcmp(filename, "/proc/sys/kernel/random/boot_id") == 0 &&
                        access(path_of("boot_id", "", path), R_OK) == 0;
    return NEXT(fopen)(has_rebooted ? path : filename, modes);
}

/* Only numbers reach the real function, so no name server is ever asked. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    char value[VALUE_BYTES];
    struct addrinfo numeric = req ? *req : (struct addrinfo){0};
    bool is_number = numeric.ai_flags & AI_NUMERICHOST;
    numeric.ai_flags |= AI_NUMERICHOST;
    int status = NEXT(getaddrinfo)(name, service, &numeric, pai);
    if (!status || is_number || !name)
        return status;
    hang_on(name);
    if (!read_fault("name-", name, value))
        return EAI_AGAIN;
    status = 0;
    for (char *rest = value; rest && !status;) {
        status = NEXT(getaddrinfo)(strsep(&rest, ","), service, &numeric, pai);
        while (!status && *pai)
            pai = &(*pai)->ai_next;
    }
    return status;
}

int getpwnam_r(const char *name, struct passwd *resultbuf, char *buffer, size_t buflen,
               struct passwd **result)
{
    hang_on(name);
    return NEXT(getpwnam_r)(name, resultbuf, buffer, buflen, result);
}

int getpwuid_r(uid_t uid, struct passwd *resultbuf, char *buffer, size_t buflen,
               struct passwd **result)
{
    int status = NEXT(getpwuid_r)(uid, resultbuf, buffer, buflen, result);
    if (*result)
        hang_on(resultbuf->pw_name);
    return status;
}

/* Of LMDB's writes, only that of a meta page is shorter than a page. */
ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    char path[PATH_MAX];
    if (n < PAGE_BYTES && unlink(path_of("meta-write", "", path)) == 0) {
        errno = EIO;
        return -1;
    }
    return NEXT(pwrite)(fd, buf, n, offset);
}
