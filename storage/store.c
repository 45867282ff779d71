/* A value is followed by a hash of its key and itself. The item "!format" holds the format version,
 * and the count and sum of those hashes, so that a missing item shows too. All are little-endian.
 */
#include "storage/store.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <lmdb.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/hash.h"
#include "base/invariant.h"
#include "base/text.h"
#include "storage/meta_pages.h"

#define FORMAT_KEY "!format"
#define MAP_BYTES_MIN ((size_t)64 << 20)
#define HASH_BYTES sizeof(uint64_t)
#define DAMAGED "it is damaged: "
#define CHECK_SECONDS_MAX 600

struct tally {
    uint64_t format, count, sum;
};

struct store {
    MDB_env *env; /* NULL while it cannot be opened again */
    char *file;
    int lock;
};

static MDB_val text_value(const char *text)
{
    return (MDB_val){strlen(text), (void *)text};
}

static uint64_t hash_item(MDB_val key, const void *value, size_t length)
{
    return hash_bytes(hash_bytes(0, key.mv_data, key.mv_size), value, length);
}

static uint64_t read_number(const void *bytes, size_t offset)
{
    uint64_t number;
    memcpy(&number, (const char *)bytes + offset, sizeof number);
    return le64toh(number);
}

static int read_tally(MDB_txn *txn, MDB_dbi dbi, struct tally *tally)
{
    MDB_val key = text_value(FORMAT_KEY), value;
    int status = mdb_get(txn, dbi, &key, &value);
    if (status || value.mv_size < HASH_BYTES)
        return status ? status : MDB_CORRUPTED;
    *tally = (struct tally){.format = read_number(value.mv_data, 0)};
    if (value.mv_size == sizeof *tally) {
        tally->count = read_number(value.mv_data, HASH_BYTES);
        tally->sum = read_number(value.mv_data, 2 * HASH_BYTES);
    }
    return 0;
}

static int open_env(const char *file, unsigned flags, MDB_env **env)
{
    struct stat info;
    size_t size = stat(file, &info) == 0 ? (size_t)info.st_size : 0;
    int status = mdb_env_create(env), fd;
    if (status)
        return status;
    status = mdb_env_set_mapsize(*env, MAP_BYTES_MIN * (1 + 2 * size / MAP_BYTES_MIN));
    status = status ? status : mdb_env_open(*env, file, flags | MDB_NOSUBDIR | MDB_NOTLS, 0600);
    status = status ? status : mdb_env_get_fd(*env, &fd);
    if (!status && fcntl(fd, F_SETFD, FD_CLOEXEC) != 0)
        status = errno;
    if (status) {
        mdb_env_close(*env);
        *env = NULL;
    }
    return status;
}

static int apply(MDB_txn *txn, MDB_dbi dbi, const Batch__Item *item, struct tally *tally)
{
    MDB_val key = text_value(item->key), value;
    int status = mdb_get(txn, dbi, &key, &value);
    if (status == 0) {
        tally->count--;
        tally->sum -= read_number(value.mv_data, value.mv_size - HASH_BYTES);
    } else if (status != MDB_NOTFOUND) {
        return status;
    }
    if (item->remove)
        return status == 0 ? mdb_del(txn, dbi, &key, NULL) : 0;
    value.mv_size = item->value.len + HASH_BYTES;
    if ((status = mdb_put(txn, dbi, &key, &value, MDB_RESERVE)))
        return status;
    uint64_t hash = hash_item(key, item->value.data, item->value.len), stored = htole64(hash);
    if (item->value.len)
        memcpy(value.mv_data, item->value.data, item->value.len);
    memcpy((char *)value.mv_data + item->value.len, &stored, HASH_BYTES);
    tally->count++;
    tally->sum += hash;
    return 0;
}

static int commit(MDB_env *env, const Batch *batch)
{
    MDB_txn *txn;
    MDB_dbi dbi;
    struct tally tally = {.format = STORE_FORMAT};
    int status = mdb_txn_begin(env, NULL, 0, &txn);
    if (status)
        return status;
    status = mdb_dbi_open(txn, NULL, 0, &dbi);
    status = status ? status : read_tally(txn, dbi, &tally);
    status = status == MDB_NOTFOUND ? 0 : status;
    for (size_t i = 0; !status && i < batch->n_items; i++)
        status = apply(txn, dbi, batch->items[i], &tally);
    /* Each format only adds to the one before, so a write is all that an upgrade takes. */
    struct tally stored = {htole64(STORE_FORMAT), htole64(tally.count), htole64(tally.sum)};
    MDB_val key = text_value(FORMAT_KEY), value = {sizeof stored, &stored};
    status = status ? status : mdb_put(txn, dbi, &key, &value, 0);
    if (!status)
        return mdb_txn_commit(txn);
    mdb_txn_abort(txn);
    return status;
}

/* Returns LMDB's status. */
static int write_batch(MDB_env *env, const Batch *batch)
{
    int status;
    while ((status = commit(env, batch)) == MDB_MAP_FULL) {
        MDB_envinfo info;
        int stale_readers;
        mdb_reader_check(env, &stale_readers); /* A backup that was killed would pin old pages. */
        mdb_env_info(env, &info);
        if ((status = mdb_env_set_mapsize(env, info.me_mapsize * 2)))
            break;
    }
    return status;
}

/* LMDB reports a short write, which is what a full disk gives, as an I/O error. */
static bool check_written(int status, struct error *error)
{
    return !status || error_set(error, "%s%s", mdb_strerror(status),
                                status == EIO ? ", or the disk is full" : "");
}

bool store_write(struct store *store, const Batch *batch, struct error *error)
{
    int status = store->env ? write_batch(store->env, batch) : MDB_PANIC;
    /* After a failed write of a meta page, LMDB takes no more until it is opened again. */
    if (status == MDB_PANIC) {
        if (store->env)
            mdb_env_close(store->env);
        store->env = NULL;
        status = open_env(store->file, 0, &store->env);
        status = status ? status : write_batch(store->env, batch);
    }
    return check_written(status, error);
}

static bool walk_items(MDB_cursor *cursor, struct tally expected, store_visit_fn *visit,
                       void *context, struct error *error)
{
    struct tally found = {0};
    MDB_val key, value;
    int status;
    while ((status = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) == 0) {
        char name[512] = "";
        memcpy(name, key.mv_data, MIN(key.mv_size, sizeof name - 1));
        if (text_equal(name, FORMAT_KEY))
            continue;
        size_t length = value.mv_size - HASH_BYTES;
        if (value.mv_size < HASH_BYTES || found.count == expected.count ||
            read_number(value.mv_data, length) != hash_item(key, value.mv_data, length))
            return error_set(error, DAMAGED "the checksum of item '%.80s' is wrong", name);
        found.count++;
        found.sum += read_number(value.mv_data, length);
        if (visit && !visit(context, name, (Bytes){length, value.mv_data}, error))
            return false;
    }
    if (status != MDB_NOTFOUND)
        return error_set(error, DAMAGED "%s", mdb_strerror(status));
    return (found.count == expected.count && found.sum == expected.sum) ||
           error_set(error, DAMAGED "items are missing");
}

/* Database 0 is LMDB's list of free pages, which the next write will trust. */
static int walk_free_pages(MDB_env *env, MDB_txn *txn)
{
    MDB_cursor *cursor;
    MDB_envinfo info;
    MDB_val key, value;
    int status = mdb_env_info(env, &info);
    if (status || (status = mdb_cursor_open(txn, 0, &cursor)))
        return status;
    while ((status = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) == 0) {
        size_t count = 0, page = 0;
        memcpy(&count, value.mv_data, MIN(sizeof count, value.mv_size));
        bool good = key.mv_size == sizeof count && count < value.mv_size / sizeof count;
        for (size_t i = 1; good && i <= count; i++) {
            memcpy(&page, (char *)value.mv_data + i * sizeof page, sizeof page);
            good = page >= 2 && page <= info.me_last_pgno;
        }
        if (!good)
            break;
    }
    mdb_cursor_close(cursor);
    return status == MDB_NOTFOUND ? 0 : MDB_CORRUPTED;
}

static bool walk(MDB_env *env, bool must_be_newest, store_visit_fn *visit, void *context,
                 struct error *error)
{
    MDB_txn *txn = NULL;
    MDB_cursor *cursor = NULL;
    MDB_dbi dbi;
    struct tally tally = {0};
    int status = mdb_txn_begin(env, NULL, MDB_RDONLY, &txn);
    status = status ? status : mdb_dbi_open(txn, NULL, 0, &dbi);
    status = status ? status : read_tally(txn, dbi, &tally);
    status = status ? status : walk_free_pages(env, txn);
    status = status ? status : mdb_cursor_open(txn, dbi, &cursor);
    bool good = false;
    if (tally.format > STORE_FORMAT)
        error_set(
            error,
            "it has format %llu, and this version reads up to %d; use the newer resv that wrote it",
            (unsigned long long)tally.format, STORE_FORMAT);
    else if (status || !tally.format)
        error_set(error, DAMAGED "%s",
                  status == MDB_NOTFOUND || !status ? "it has no format version"
                                                    : mdb_strerror(status));
    else
        good = walk_items(cursor, tally, visit, context, error) &&
               (!must_be_newest || meta_pages_agree(env, txn) ||
                error_set(error, DAMAGED
                          "it may have lost its last write, so it is good only as a backup"));
    mdb_cursor_close(cursor);
    mdb_txn_abort(txn);
    return good;
}

bool store_each(struct store *store, store_visit_fn *visit, void *context, struct error *error)
{
    return walk(store->env, false, visit, context, error);
}

static bool open_to_read(const char *file, bool live, MDB_env **env, struct error *error)
{
    struct stat info;
    if (stat(file, &info) != 0 || access(file, R_OK) != 0)
        return error_set(error, "%s", strerror(errno));
    int status =
        info.st_size ? open_env(file, MDB_RDONLY | (live ? 0 : MDB_NOLOCK), env) : MDB_INVALID;
    return !status || error_set(error, "%s%s", status < 0 ? DAMAGED : "", mdb_strerror(status));
}

static bool read_file(const char *file, enum store_use use, store_visit_fn *visit, void *context,
                      struct error *error)
{
    MDB_env *env = NULL;
    if (!open_to_read(file, use == STORE_LIVE, &env, error))
        return false;
    bool good = walk(env, use == STORE_STOPPED, visit, context, error);
    mdb_env_close(env);
    return good;
}

/* LMDB trusts its pages, so a damaged one can crash or hang the reader. The check therefore runs in
 * a child process. */
static bool check_in_child(const char *file, enum store_use use, struct error *error)
{
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(error, "%s", strerror(errno));
    pid_t child = fork();
    if (child == 0) {
        const int fatal[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE};
        for (size_t i = 0; i < COUNT_OF(fatal); i++)
            signal(fatal[i], SIG_DFL);
        close(STDERR_FILENO);
        alarm(CHECK_SECONDS_MAX);
        bool good = read_file(file, use, NULL, NULL, error);
        _exit(good ? 0 : write(ends[1], error, sizeof *error) > 0 ? 1 : 2);
    }
    close(ends[1]);
    if (child < 0 || read(ends[0], error, sizeof *error) != sizeof *error)
        error_set(error, "%s", child < 0 ? strerror(errno) : DAMAGED "its pages cannot be read");
    close(ends[0]);
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool store_inspect(const char *file, enum store_use use, store_visit_fn *visit, void *context,
                   struct error *error)
{
    return check_in_child(file, use, error) &&
           (!visit || read_file(file, use, visit, context, error));
}

bool store_copy(const char *file, bool live, const char *copy, struct error *error)
{
    MDB_env *env = NULL;
    if (!open_to_read(file, live, &env, error))
        return error_prefix(error, "cannot read %s: ", file);
    int fd = open(copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int status = fd < 0 ? errno : mdb_env_copyfd2(env, fd, MDB_CP_COMPACT);
    if (!status && (fsync(fd) != 0 || !files_sync_parent(copy)))
        status = errno;
    mdb_env_close(env);
    if (fd >= 0)
        close(fd);
    if (fd >= 0 && status)
        unlink(copy);
    return !status || error_set(error, "cannot write %s: %s", copy, mdb_strerror(status));
}

char *store_file(struct arena *arena, const char *folder)
{
    return arena_printf(arena, "%s/data.mdb", folder);
}

/* The folder itself is locked, so that a refusal creates no file. */
static int lock_folder(const char *folder, struct error *error)
{
    if (mkdir(folder, 0700) == 0)
        files_sync_parent(folder);
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0)
        return lock;
    error_set(error, "%s",
              errno == EWOULDBLOCK ? "it is in use: another resvd has it open; stop that one first"
                                   : strerror(errno));
    if (lock >= 0)
        close(lock);
    return -1;
}

bool store_is_in_use(const char *folder)
{
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool in_use = lock >= 0 && flock(lock, LOCK_SH | LOCK_NB) != 0;
    if (lock >= 0)
        close(lock);
    return in_use;
}

/* Built under another name, so that a crash never leaves half a store. */
static bool install(const char *folder, const char *backup, const Batch *marks, const char *aside,
                    struct error *error)
{
    struct arena *arena = arena_create();
    const char *file = store_file(arena, folder), *draft = arena_printf(arena, "%s.new", file);
    MDB_env *env = NULL;
    unlink(draft);
    bool good = !backup || store_copy(backup, false, draft, error);
    int status = good ? open_env(draft, MDB_NOLOCK, &env) : 0;
    good = good && check_written(status ? status : write_batch(env, marks), error);
    if (env)
        mdb_env_close(env);
    if (good && ((aside && link(file, aside) != 0 && errno != ENOENT) ||
                 !files_give_to_folder_owner(draft) || rename(draft, file) != 0 ||
                 !files_sync_parent(file)))
        good = error_set(error, "%s", strerror(errno));
    unlink(draft);
    arena_destroy(arena);
    return good;
}

/* LMDB's lock file belongs to whoever made it, and resvd may run as another user. So it is removed,
 * and resvd makes its own. */
static void remove_lock_file(const char *folder)
{
    struct arena *arena = arena_create();
    unlink(arena_printf(arena, "%s-lock", store_file(arena, folder)));
    arena_destroy(arena);
}

bool store_replace(const char *folder, const char *backup, const Batch *marks, const char *aside,
                   struct error *error)
{
    int lock = lock_folder(folder, error);
    bool good = lock >= 0 && install(folder, backup, marks, aside, error);
    if (good)
        remove_lock_file(folder);
    if (lock >= 0)
        close(lock);
    return good;
}

struct store *store_open(const char *folder, struct error *error)
{
    struct arena *arena = arena_create();
    struct store *store = must_alloc(sizeof *store);
    const char *file = store->file = must_strdup(store_file(arena, folder));
    const Batch nothing = BATCH__INIT;
    bool good = (store->lock = lock_folder(folder, error)) >= 0 &&
                (access(file, F_OK) == 0 || errno != ENOENT ||
                 install(folder, NULL, &nothing, NULL, error)) &&
                check_in_child(file, STORE_STOPPED, error);
    int status = good ? open_env(file, 0, &store->env) : 0;
    if (status)
        good = error_set(error, "%s", mdb_strerror(status));
    arena_destroy(arena);
    if (good)
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->env)
        mdb_env_close(store->env);
    if (store->lock >= 0)
        close(store->lock);
    free(store->file);
    free(store);
}
