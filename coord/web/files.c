#include "web/files.h"

#include "base/invariant.h"

#define EMBED(name, path, file) \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" file "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")));
#include "embedded_files.h"
#undef EMBED

static const char *type_of(const char *path)
{
    const char *ending = text_or_empty(strrchr(path, '.'));
    return text_equal(ending, ".js")     ? "text/javascript; charset=utf-8"
           : text_equal(ending, ".css")  ? "text/css"
           : text_equal(ending, ".json") ? TYPE_JSON
                                         : "text/html; charset=utf-8";
}

struct answer file_find(const char *path)
{
    static const struct {
        const char *path, *body;
    } files[] = {
#define EMBED(name, path, file) {path, name},
#include "embedded_files.h"
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (text_equal(files[i].path, path))
            return (struct answer){200, type_of(path), files[i].body};
    return (struct answer){0};
}
