#include "storage/meta_pages.h"

#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define NO_PAGE SIZE_MAX

/* The start of a meta page, in version 1 of LMDB's file format. */
struct meta_page {
    size_t page_number;
    uint16_t page_header[4];
    uint32_t magic, version;
    size_t address, map_size;
    struct {
        uint32_t padding;
        uint16_t flags, depth;
        size_t counts[4];
        size_t root;
    } free_pages, items;
    size_t last_page, transaction;
};

/* Returns the transaction that freed the page, or 0 if it is in use. */
static size_t freed_by(MDB_txn *txn, size_t page)
{
    MDB_cursor *cursor;
    MDB_val key, value;
    size_t transaction = 0;
    if (mdb_cursor_open(txn, 0, &cursor) != 0)
        return 0;
    while (mdb_cursor_get(cursor, &key, &value, MDB_NEXT) == 0) {
        size_t count, listed;
        memcpy(&count, value.mv_data, sizeof count);
        for (size_t i = 1; i <= count; i++) {
            memcpy(&listed, (char *)value.mv_data + i * sizeof listed, sizeof listed);
            if (listed == page)
                memcpy(&transaction, key.mv_data, sizeof transaction);
        }
    }
    mdb_cursor_close(cursor);
    return transaction;
}

/* Every write replaces the root. So the last write has freed the other page's root, and its own
 * root is in use. Only the first write of a new or copied file had no root to free. */
bool meta_pages_agree(MDB_env *env, MDB_txn *txn)
{
    struct meta_page pages[2];
    MDB_stat stat;
    int fd;
    if (mdb_env_stat(env, &stat) != 0 || mdb_env_get_fd(env, &fd) != 0 ||
        pread(fd, &pages[0], sizeof *pages, 0) != sizeof *pages ||
        pread(fd, &pages[1], sizeof *pages, stat.ms_psize) != sizeof *pages)
        return false;
    const struct meta_page *newer = &pages[pages[1].transaction > pages[0].transaction],
                           *older = &pages[newer == pages];
    if (newer != &pages[newer->transaction % 2] || freed_by(txn, newer->items.root))
        return false;
    return older->items.root == NO_PAGE ? newer->transaction == 1
                                        : freed_by(txn, older->items.root) == newer->transaction;
}
