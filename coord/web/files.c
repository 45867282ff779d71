#include "web/files.h"

#include "base/invariant.h"

#define EMBED(name, file) \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" WEB_FOLDER "/" file \
            "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")))

EMBED(page_html, "page/index.html");
EMBED(page_css, "page/page.css");
EMBED(page_script, "page/page.js");
EMBED(timeline_script, "page/timeline.js");
EMBED(openapi, "openapi.json");

struct answer file_find(const char *path)
{
    static const struct {
        const char *path, *type, *body;
    } files[] = {
        {"/", "text/html; charset=utf-8", page_html},
        {"/page.css", "text/css", page_css},
        {"/page.js", "text/javascript; charset=utf-8", page_script},
        {"/timeline.js", "text/javascript; charset=utf-8", timeline_script},
        {"/api/v1/openapi.json", TYPE_JSON, openapi},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (text_equal(files[i].path, path))
            return (struct answer){200, files[i].type, files[i].body};
    return (struct answer){0};
}
