/* Reads on a full calendar, by the command and over HTTP. */
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/invariant.h"
#include "base/quantity.h"
#include "bench/crowd.h"
#include "bench/trials.h"
#include "bench/web.h"

#define WATCH_PATIENCE_MS 120000
#define VIEWERS_MAX 200

/* A site with a reservation in every hour, and one way to read it. */
struct reader {
    struct site *site;
    const char *text; /* a command's arguments, a path, or the file that `watch` writes */
};

static void run_command(struct work *work, struct arena *scratch)
{
    const struct reader *reader = work->subject;
    child_run(scratch, site_command(reader->site, scratch, reader->text), NULL);
}

static void get_path(struct work *work, struct arena *scratch)
{
    (void)scratch;
    static unsigned visitors;
    const struct reader *reader = work->subject;
    web_get(reader->site, visitors++, reader->text);
}

static off_t await_growth(const char *file, off_t size)
{
    struct stat info;
    for (double began = figures_now_ms(); stat(file, &info) != 0 || info.st_size <= size;
         usleep(1000))
        if (figures_now_ms() - began > WATCH_PATIENCE_MS)
            child_give_up("resv watch prints nothing to %s", file);
    return info.st_size;
}

static void book_and_watch(struct work *work, struct arena *scratch)
{
    const struct reader *reader = work->subject;
    off_t size = await_growth(reader->text, 0);
    site_ask(reader->site->sockets[0], scratch, site_next_request(reader->site, scratch, 4));
    await_growth(reader->text, size);
}

/* Reports the work on both sites, and the ratio as a mark. */
static void compare_sites(struct bench *bench, struct site *const sites[2], struct work kind,
                          const char *const texts[2], size_t samples)
{
    struct reader readers[] = {{sites[0], texts[0]}, {sites[1], texts[1]}};
    struct work works[3] = {figures_commit(bench)};
    size_t counts[] = {bench->samples, 100 * bench->samples};
    for (size_t i = 0; i < 2; i++)
        works[i + 1] =
            (struct work){arena_printf(bench->arena, "%s_among_%s", kind.key, i ? "many" : "few"),
                          arena_printf(bench->arena, "%s, with %zu stored", kind.label, counts[i]),
                          kind.run, &readers[i]};
    figures_compare(bench, works, COUNT_OF(works), MAX(samples, 1));
    figures_mark(bench,
                 arena_printf(bench->arena, "%s, with %zu stored against %zu", kind.label,
                              counts[1], counts[0]),
                 works[2].median_ms / works[1].median_ms, 1.5);
}

static void compare_events(struct bench *bench, struct site *const sites[2])
{
    const char *files[2];
    pid_t watchers[2];
    for (size_t i = 0; i < 2; i++) {
        files[i] = arena_printf(bench->arena, "%s/watch.log", sites[i]->folder);
        watchers[i] = child_start(site_command(sites[i], bench->arena, "watch"), files[i]);
    }
    compare_sites(bench, sites,
                  (struct work){"event", "a create, until `resv watch` prints it", book_and_watch},
                  files, bench->samples / 200);
    for (size_t i = 0; i < 2; i++)
        child_stop(&watchers[i], SIGKILL);
}

static char *as_time(struct arena *arena, int64_t moment)
{
    return arena_printf(arena, "@%lld", (long long)moment);
}

void trial_reads(struct bench *bench)
{
    struct arena *arena = bench->arena;
    const struct site_plan plan = {3, TRIAL_NODES, .has_http = true};
    struct site *const sites[] = {site_start(bench, plan), site_start(bench, plan)};
    const char *start = as_time(arena, sites[0]->next_start),
               *end = as_time(arena, sites[0]->next_start + 7 * DAY);
    crowd_run((struct crowd){sites[0], 4}, bench->samples);
    crowd_run((struct crowd){sites[1], 4}, 100 * bench->samples);
    const struct {
        struct work work;
        const char *text;
    } kinds[] = {{{"free", "`resv free` for a week", run_command},
                  arena_printf(arena, "free --start=%s --before=%s", start, end)},
                 {{"timeline", "`resv timeline` for a week", run_command},
                  arena_printf(arena, "timeline --start=%s --end=%s", start, end)},
                 {{"list", "`resv list` for a week", run_command},
                  arena_printf(arena, "list --start=%s --end=%s", start, end)},
                 {{"api", "the API's timeline for a week", get_path},
                  arena_printf(arena, "/api/timeline?start=%s&end=%s", start, end)},
                 {{"metrics", "/metrics", get_path}, "/metrics"}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        compare_sites(bench, sites, kinds[i].work, (const char *[]){kinds[i].text, kinds[i].text},
                      bench->samples / 50);
    compare_events(bench, sites);
    site_stop(sites[0]);
    site_stop(sites[1]);
}

struct viewer {
    pthread_t thread;
    const struct site *site;
    unsigned number;
    sem_t *is_open;
    const char *paths[2];
    double redrawn_at;
};

/* As the page does: after an event it reads the period in view again. */
static void *view(void *context)
{
    struct viewer *viewer = context;
    web_await_booking(viewer->site, viewer->number, viewer->is_open);
    for (size_t i = 0; i < COUNT_OF(viewer->paths); i++)
        web_get(viewer->site, viewer->number, viewer->paths[i]);
    viewer->redrawn_at = figures_now_ms();
    return NULL;
}

/* From a booking until the last viewer has it. */
static double redraw_ms(struct bench *bench, struct site *site, const char *period, size_t count)
{
    struct viewer viewers[VIEWERS_MAX];
    sem_t is_open;
    double last = 0;
    sem_init(&is_open, 0, 0);
    for (unsigned i = 0; i < count; i++) {
        viewers[i] = (struct viewer){.site = site,
                                     i,
                                     &is_open,
                                     {arena_printf(bench->arena, "/api/v1/timeline?%s", period),
                                      arena_printf(bench->arena, "/api/v1/occupancy?%s", period)}};
        INVARIANT(pthread_create(&viewers[i].thread, NULL, view, &viewers[i]) == 0);
        sem_wait(&is_open);
    }
    double began = figures_now_ms();
    site_ask(site->sockets[0], bench->scratch, site_next_request(site, bench->scratch, 4));
    for (size_t i = 0; i < count; i++) {
        pthread_join(viewers[i].thread, NULL);
        last = MAX(last, viewers[i].redrawn_at);
    }
    sem_destroy(&is_open);
    return last - began;
}

void trial_viewers(struct bench *bench)
{
    struct arena *arena = bench->arena;
    struct site *site = site_start(bench, (struct site_plan){3, TRIAL_NODES, .has_http = true});
    size_t stored = 20 * bench->samples, viewers = MIN(MAX(bench->samples / 5, 1), VIEWERS_MAX);
    /* The page reads a quarter more on either side of its week. */
    const char *period = arena_printf(arena, "start=%s&end=%s", as_time(arena, site->next_start),
                                      as_time(arena, site->next_start + 21 * DAY / 2));
    crowd_run((struct crowd){site, 4}, stored);
    struct reader readers[] = {{site, arena_printf(arena, "/api/v1/timeline?%s", period)},
                               {site, arena_printf(arena, "/api/v1/occupancy?%s", period)},
                               {site, "/api/v1/reservations?search=nobody&past"}};
    struct work works[] = {
        figures_commit(bench),
        {"page_windows",
         arena_printf(arena, "the page's reservations in view, with %zu stored", stored), get_path,
         &readers[0]},
        {"page_lanes", arena_printf(arena, "the page's counts of nodes, with %zu stored", stored),
         get_path, &readers[1]},
        {"page_search", arena_printf(arena, "the page's search, with %zu stored", stored), get_path,
         &readers[2]}};
    figures_compare(bench, works, COUNT_OF(works), MAX(bench->samples / 50, 1));
    figures_add(
        bench, "viewers_ms",
        arena_printf(arena, "from a create until all of %zu viewers have read it, ms", viewers),
        redraw_ms(bench, site, period, viewers));
    site_stop(site);
}
