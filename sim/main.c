#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/invariant.h"
#include "sim/run.h"
#include "sim/stories.h"
#include "view/json.h"

#define JOBS_MAX 64
#define PEERS_SIMULATED_MAX 1000
#define NAME_OF(constant, name) name,

static const char USAGE[] =
    "usage: resv-sim [--seed N] [--runs N] [--peers N] [--jobs N] [--json] [--trace]\n"
    "\n"
    "Runs resv's core under faults, and checks its promises. The same seeds print the same bytes.\n"
    "Exits 1 if a promise is broken, and names the first seed that breaks one.\n"
    "\n"
    "  --seed N   the first seed; default: 1\n"
    "  --runs N   how many seeds; default: 1000, or 1 with --trace\n"
    "  --peers N  1 to 1000; default: each run draws 1 to 7\n"
    "  --jobs N   processes to share the runs; default: one for each core\n"
    "  --json     print JSON\n"
    "  --trace    print every event of one run\n"
    "  --stories  play the scripted runs instead of random ones\n"
    "\n"
    "Example:\n"
    "  resv-sim --seed 4711 --trace | less\n";

/* This is shared memory, so that a worker's results survive its crash. */
struct results {
    _Atomic uint64_t first_bad; /* as an offset from the first seed */
    struct share {
        struct tally tally;
        uint64_t at;
        char violation[512];
    } shares[JOBS_MAX];
};

struct settings {
    uint64_t seed, runs, jobs;
    struct run_options run;
    bool json, stories;
};

static struct share *own_share;

static void on_broken_invariant(const char *message)
{
    fflush(stdout);
    snprintf(own_share->violation, sizeof own_share->violation, "%s", message);
}

static void note_bad(struct results *results, uint64_t offset)
{
    for (uint64_t seen = results->first_bad; offset < seen; seen = results->first_bad)
        results->first_bad = offset;
}

static void work(const struct settings *settings, struct results *results, uint64_t job)
{
    own_share = &results->shares[job];
    invariant_on_failure(on_broken_invariant);
    for (uint64_t at = job; at < settings->runs && at < results->first_bad; at += settings->jobs) {
        own_share->at = at;
        if (!run_once(settings->seed + at, settings->run, &own_share->tally,
                      own_share->violation)) {
            note_bad(results, at);
            return;
        }
    }
}

/* Returns the share with the first violation, or NULL. */
static const struct share *run_all(const struct settings *settings, struct results *results)
{
    pid_t workers[JOBS_MAX] = {0};
    results->first_bad = UINT64_MAX;
    for (uint64_t job = 0; job < settings->jobs; job++) {
        INVARIANT((workers[job] = fork()) >= 0);
        if (workers[job] == 0) {
            work(settings, results, job);
            exit(0);
        }
    }
    const struct share *first = NULL;
    int status;
    for (pid_t ended; (ended = wait(&status)) > 0;) {
        struct share *share = results->shares;
        while (workers[share - results->shares] != ended)
            share++;
        if (status && !share->violation[0])
            snprintf(share->violation, sizeof share->violation,
                     "the simulator crashed, or leaked memory");
        if (share->violation[0] && (!first || share->at < first->at)) {
            first = share;
            note_bad(results, share->at);
        }
    }
    return first;
}

static void put_counts(json_object *json, const char *key, const char *const *names,
                       const uint64_t *counts, size_t count)
{
    json_object *object = json_object_new_object();
    json_put(json, key, object);
    for (size_t i = 0; i < count; i++)
        json_put_number(object, names[i], counts[i]);
}

static void print_counts(const char *title, const char *const *names, const uint64_t *counts,
                         size_t count)
{
    printf("\n%s\n", title);
    for (size_t i = 0; i < count; i++)
        printf("  %-28s %10" PRIu64 "\n", names[i], counts[i]);
}

static void print_json(json_object *json)
{
    struct arena *arena = arena_create();
    fputs(json_finish(arena, json, true), stdout);
    arena_destroy(arena);
}

static void report_success(const struct settings *settings, const struct results *results)
{
    static const char *const paths[] = {PATHS(NAME_OF)}, *const faults[] = {FAULTS(NAME_OF)};
    struct tally sum = {0};
    for (uint64_t job = 0; job < settings->jobs; job++)
        for (size_t i = 0; i < sizeof sum / sizeof(uint64_t); i++)
            ((uint64_t *)&sum)[i] += ((const uint64_t *)&results->shares[job].tally)[i];
    if (!settings->json) {
        printf("%" PRIu64 " run%s from seed %" PRIu64 ": no violation\n", sum.runs,
               text_plural(sum.runs), settings->seed);
        printf("%" PRIu64 " steps in %" PRIu64 " simulated seconds\n", sum.steps,
               sum.simulated_ms / 1000);
        printf("%" PRIu64 " requests: %" PRIu64 " done, %" PRIu64 " refused, %" PRIu64 " unknown\n",
               sum.requests, sum.succeeded, sum.refused, sum.unknown);
        print_counts("Faults", faults, sum.faults, FAULT_COUNT);
        print_counts("Rare paths", paths, sum.paths, PATH_COUNT);
        return;
    }
    json_object *json = json_object_new_object();
    json_put_number(json, "seed", settings->seed);
    json_put_number(json, "runs", sum.runs);
    json_put_number(json, "violations", 0);
    json_put_number(json, "steps", sum.steps);
    json_put_number(json, "simulated_seconds", sum.simulated_ms / 1000);
    put_counts(json, "requests", (const char *[]){"done", "refused", "unknown"},
               (uint64_t[]){sum.succeeded, sum.refused, sum.unknown}, 3);
    put_counts(json, "faults", faults, sum.faults, FAULT_COUNT);
    put_counts(json, "paths", paths, sum.paths, PATH_COUNT);
    print_json(json);
}

static void report_violation(const struct settings *settings, const struct share *share)
{
    uint64_t seed = settings->seed + share->at;
    if (!settings->json) {
        printf("seed %" PRIu64 ": %s\nFor its trace: resv-sim --seed %" PRIu64 " --trace", seed,
               share->violation, seed);
        printf(settings->run.peers ? " --peers %zu\n" : "\n", settings->run.peers);
        return;
    }
    json_object *json = json_object_new_object();
    json_put_number(json, "seed", seed);
    json_put_number(json, "violations", 1);
    json_put_text(json, "violation", share->violation);
    print_json(json);
}

static uint64_t number_between(const char *flag, uint64_t least, uint64_t most)
{
    uint64_t number;
    if (text_to_number(optarg, most, &number) && number >= least)
        return number;
    fprintf(stderr, "resv-sim: --%s takes a whole number from %" PRIu64 " to %" PRIu64 "\n", flag,
            least, most);
    exit(2);
}

static struct settings read_arguments(int argc, char **argv)
{
    static const struct option options[] = {{"seed", required_argument, NULL, 's'},
                                            {"runs", required_argument, NULL, 'r'},
                                            {"peers", required_argument, NULL, 'p'},
                                            {"jobs", required_argument, NULL, 'j'},
                                            {"json", no_argument, NULL, 'J'},
                                            {"trace", no_argument, NULL, 't'},
                                            {"stories", no_argument, NULL, 'S'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct settings settings = {
        .seed = 1, .jobs = (uint64_t)MAX(MIN(sysconf(_SC_NPROCESSORS_ONLN), JOBS_MAX), 1)};
    for (int option;
         (option = getopt_long(argc, argv, "h", options, NULL)) != -1 || optind < argc;) {
        if (option == 's') {
            settings.seed = number_between("seed", 0, UINT64_MAX);
        } else if (option == 'r') {
            settings.runs = number_between("runs", 1, UINT32_MAX);
        } else if (option == 'p') {
            settings.run.peers = number_between("peers", 1, PEERS_SIMULATED_MAX);
        } else if (option == 'j') {
            settings.jobs = number_between("jobs", 1, JOBS_MAX);
        } else if (option == 'S') {
            settings.stories = true;
        } else if (option == 'J' || option == 't') {
            *(option == 'J' ? &settings.json : &settings.run.traces) = true;
        } else {
            fputs(USAGE, option == 'h' ? stdout : stderr);
            exit(option == 'h' ? 0 : 2);
        }
    }
    settings.runs = settings.runs ? settings.runs : settings.run.traces ? 1 : 1000;
    settings.jobs = settings.run.traces ? 1 : MIN(settings.jobs, settings.runs);
    return settings;
}

static int play_stories(bool traces)
{
    int status = 0;
    for (const struct story *story = STORIES; story->name; story++) {
        char violation[512];
        if (stories_play(story, traces, violation)) {
            printf("%s: no violation\n", story->name);
        } else {
            printf("story %s: %s\n", story->name, violation);
            status = 1;
        }
    }
    return status;
}

int main(int argc, char **argv)
{
    struct settings settings = read_arguments(argc, argv);
    if (settings.stories)
        return play_stories(settings.run.traces);
    struct results *results =
        mmap(NULL, sizeof *results, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    INVARIANT(results != MAP_FAILED);
    const struct share *failed = run_all(&settings, results);
    if (failed)
        report_violation(&settings, failed);
    else
        report_success(&settings, results);
    return failed ? 1 : 0;
}
