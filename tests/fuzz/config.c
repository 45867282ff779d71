/* resvd.json and cluster.json. */
#include "config/config.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena *arena = arena_create();
    const char *text = arena_strndup(arena, size ? (const char *)data : "", size);
    struct error error = {""};
    struct config *config = config_parse("/resvd.json", text, &error);
    INVARIANT(config || (error.text[0] && text_is_plain(error.text)));
    config_destroy(config);
    cluster_from(document_parse(arena, "/cluster.json", text, &error));
    arena_destroy(arena);
    return 0;
}
