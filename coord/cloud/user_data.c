#include "cloud/user_data.h"

#include "base/files.h"
#include "base/hostlist.h"
#include "base/invariant.h"
#include "base/limits.h"
#include "cloud/crypto.h"

#define BATCH_USUAL 200
#define EC2_BYTES_MAX 16384
#define OCI_METADATA_MAX 32000 /* with the SSH keys, and in Base64 */
#define OCI_METADATA_KEYS "user_data ssh_authorized_keys"

static size_t bytes_max(const Provider *provider)
{
    size_t others = sizeof OCI_METADATA_KEYS;
    PB_EACH (char, key, provider, ssh_keys)
        others += strlen(key) + 1;
    return text_equal(provider->type, "ec2")
               ? EC2_BYTES_MAX
               : (OCI_METADATA_MAX - MIN(others, OCI_METADATA_MAX)) / 4 * 3;
}

static struct text filled(struct arena *arena, const struct user_data *data, const Pool *pool,
                          const char *partition, struct words nodes)
{
    if (data->is_gzipped)
        return data->bytes;
    const char *const fills[][2] = {
        {"{node}", nodes.count ? nodes.items[0] : ""},
        {"{batch-nodes}", text_join(arena, nodes.items, nodes.count, " ")},
        {"{pool}", pool->name},
        {"{partition}", partition}};
    char *text = text_string(&data->bytes);
    for (size_t i = 0; i < COUNT_OF(fills); i++)
        text = text_replace(arena, text, fills[i][0], fills[i][1]);
    return (struct text){arena, text, strlen(text)};
}

/* Its length for a call that starts so many nodes with the pool's longest name. */
static size_t longest(struct arena *arena, const struct user_data *data, const Pool *pool,
                      const char *partition, uint32_t count)
{
    struct words names = hostlist_names(arena, pool->nodes), nodes = {0};
    const char *name = "";
    for (size_t i = 0; i < names.count; i++)
        name = strlen(names.items[i]) > strlen(name) ? names.items[i] : name;
    while (nodes.count < count)
        words_add(arena, &nodes, name);
    return filled(arena, data, pool, partition, nodes).length;
}

bool user_data_read(struct arena *arena, const Pool *pool, const char *partition,
                    struct user_data *data, struct error *error)
{
    const char *path = pool->provider->user_data_file;
    struct text bytes = {.arena = arena};
    *data = (struct user_data){bytes, false};
    if (!path[0] || !files_read_bytes(path, CONFIG_BYTES_MAX, &bytes, error))
        return !path[0];
    bool is_gzipped = bytes.length > 2 && memcmp(bytes.bytes, "\x1f\x8b", 2) == 0;
    char *text = is_gzipped ? bytes.bytes : files_decode_text(bytes);
    if (!text)
        return error_set(error, "the user data %s is neither text nor gzipped", path);
    *data = (struct user_data){{arena, text, is_gzipped ? bytes.length : strlen(text)}, is_gzipped};
    if (!is_gzipped && pool->provider->batch > 1 && strstr(text, "{node}"))
        return error_set(error,
                         "the user data %s has {node}, which cannot be filled in for a batch; use "
                         "{batch-nodes}, or leave out \"batch\"",
                         path);
    size_t length = longest(arena, data, pool, partition, 1);
    return length <= bytes_max(pool->provider) ||
           error_set(error, "the user data %s has %zu bytes, and the cloud takes %zu; %s", path,
                     length, bytes_max(pool->provider),
                     is_gzipped ? "have it fetch the rest at boot"
                                : "gzip it, or have it fetch the rest at boot");
}

char *user_data_fill(struct arena *arena, const struct user_data *data, const Pool *pool,
                     const char *partition, struct words nodes)
{
    struct text text = filled(arena, data, pool, partition, nodes);
    return crypto_base64(arena, text.bytes, text.length);
}

uint32_t user_data_batch_max(struct arena *arena, const struct user_data *data, const Pool *pool,
                             const char *partition)
{
    const char *text = data->is_gzipped ? "" : text_string(&data->bytes);
    uint32_t most = strstr(text, "{node}")          ? 1
                    : pool->provider->batch         ? pool->provider->batch
                    : strstr(text, "{batch-nodes}") ? BATCH_USUAL
                                                    : 1;
    while (most > 1 && longest(arena, data, pool, partition, most) > bytes_max(pool->provider))
        most /= 2;
    return most;
}
