#include "web/routes.h"

#include <time.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "view/json.h"

#define JSON "application/json"
#define PLAIN "text/plain; charset=utf-8"

#define EMBED(name, file) \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" PAGE_FOLDER "/" file \
            "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")))

EMBED(page_html, "index.html");
EMBED(page_css, "page.css");
EMBED(page_script, "page.js");
EMBED(timeline_script, "timeline.js");

static const struct {
    const char *path, *type, *body, *command;
} ROUTES[] = {
    {"/", "text/html; charset=utf-8", page_html},
    {"/page.css", "text/css", page_css},
    {"/page.js", "text/javascript; charset=utf-8", page_script},
    {"/timeline.js", "text/javascript; charset=utf-8", timeline_script},
    {"/metrics", "text/plain; version=0.0.4", .command = "metrics"},
    {"/calendar.ics", "text/calendar; charset=utf-8", .command = "calendar"},
    {"/banner", PLAIN, .command = "banner"},
    {"/healthz", PLAIN, .command = "status --json"},
};

/* Each is a command that only reads. */
static struct route find_api(struct arena *arena, const char *path)
{
    static char *const plain[] = {"list", "status", "nodes", "cloud", "usage", "timeline"},
                       *const with_id[] = {"show", "history", "hosts", "jobs"};
    struct route route = {{200, JSON}};
    char *id = arena_strdup(arena, path), *verb = strsep(&id, "/");
    if (id ? !words_have(with_id, COUNT_OF(with_id), verb) || id[0] == '-' || !id[0]
           : !words_have(plain, COUNT_OF(plain), verb))
        return (struct route){{404, PLAIN, "There is no such page.\n"}};
    words_add(arena, &route.command, verb);
    words_add(arena, &route.command, "--json");
    if (id)
        words_add(arena, &route.command, id);
    if (text_equal(verb, "timeline")) {
        words_add(arena, &route.command,
                  arena_printf(arena, "--start=@%lld", (long long)(time(NULL) - 30 * DAY)));
        words_add(arena, &route.command, "--duration=3650d");
    }
    return route;
}

struct route route_find(struct arena *arena, const char *path)
{
    for (size_t i = 0; i < COUNT_OF(ROUTES); i++)
        if (text_equal(ROUTES[i].path, path))
            return (struct route){{200, ROUTES[i].type, ROUTES[i].body},
                                  text_split(arena, text_or_empty(ROUTES[i].command), " "),
                                  text_equal(path, "/healthz")};
    return find_api(arena, text_starts(path, "/api/") ? path + strlen("/api/") : "");
}

/* Of this peer alone: another's trouble is no reason to restart this one. */
static struct answer judge_health(struct arena *arena, const char *output)
{
    json_object *status = json_read(arena, output), *peers = json_get(status, "peers");
    for (size_t i = 0; peers && i < json_object_array_length(peers); i++) {
        json_object *peer = json_object_array_get_idx(peers, i);
        if (!text_equal(json_get_text(peer, "name"), json_get_text(status, "peer")))
            continue;
        const char *store = json_get_text(peer, "store_error"),
                   *trouble = store[0] ? store : json_get_text(peer, "scheduler_error");
        return (struct answer){trouble[0] ? 503 : 200, PLAIN,
                               arena_printf(arena, "%s\n", trouble[0] ? trouble : "ok")};
    }
    return (struct answer){503, PLAIN, "it gives no status\n"};
}

struct answer route_answer(struct arena *arena, const struct route *route,
                           const struct ending *ending)
{
    if (ending->succeeded && !ending->truncated)
        return route->is_health ? judge_health(arena, ending->output)
                                : (struct answer){200, route->answer.type, ending->output};
    if (ending->exited && !ending->truncated && text_equal(route->answer.type, JSON))
        return (struct answer){ending->status == 1   ? 404
                               : ending->status == 2 ? 400
                                                     : 503,
                               JSON, ending->output};
    return (struct answer){
        503, PLAIN,
        arena_printf(arena, "%s\n",
                     ending->truncated ? "the answer is too long" : ending->summary)};
}
