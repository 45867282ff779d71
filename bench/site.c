#include "bench/site.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/invariant.h"
#include "process/process.h"

#define LOOKS_MAX 1000
#define LOOK_US 10000

static const char *const NAMES[SITE_PEERS] = {"alpha", "beta", "gamma"};

static _Noreturn void give_up(const struct site *site, const char *why)
{
    fprintf(stderr, "resv-bench: %s; the peers' logs are in %s\n", why, site->folder);
    exit(1);
}

static char *program(struct arena *arena, const char *name)
{
    char self[4096] = "";
    INVARIANT(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    return files_beside(arena, self, name);
}

static void write_files(struct site *site)
{
    struct command init = {.output_limit = 4096};
    int probes[SITE_PEERS];
    words_add(site->arena, &init.argv, program(site->arena, "resv"));
    words_add(site->arena, &init.argv, "init");
    words_add(site->arena, &init.argv, site->folder);
    words_add(site->arena, &init.argv, arena_printf(site->arena, "--nodes=%d", SITE_NODES));
    for (size_t i = 0; i < SITE_PEERS; i++) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        socklen_t size = sizeof address;
        probes[i] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        INVARIANT(bind(probes[i], (struct sockaddr *)&address, size) == 0 &&
                  getsockname(probes[i], (struct sockaddr *)&address, &size) == 0);
        words_add(
            site->arena, &init.argv,
            arena_printf(site->arena, "--peer=%s=127.0.0.1:%d", NAMES[i], ntohs(address.sin_port)));
    }
    for (size_t i = 0; i < SITE_PEERS; i++)
        close(probes[i]);
    struct ending ending = process_run(site->arena, &init);
    if (!ending.succeeded)
        give_up(site, ending.summary);
}

static pid_t launch(struct site *site, const char *name)
{
    const char *resvd = program(site->arena, "resvd"),
               *config = arena_printf(site->arena, "%s/%s/resvd.json", site->folder, name);
    const char *log = arena_printf(site->arena, "%s/%s.log", site->folder, name);
    pid_t pid = fork();
    INVARIANT(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(open(log, O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDERR_FILENO);
        execl(resvd, resvd, "--config", config, (char *)NULL);
        _exit(1);
    }
    return pid;
}

static bool sees_all(struct site *site, size_t index)
{
    if (site->sockets[index] <= 0)
        site->sockets[index] = client_connect(
            arena_printf(site->arena, "%s/%s/resvd.sock", site->folder, NAMES[index]));
    if (site->sockets[index] < 0)
        return false;
    const Reply *reply =
        site_ask(site, index, site->arena, client_request(site->arena, REQUEST__BODY_STATUS, ""));
    PB_EACH (PeerStatus, peer, reply, peers)
        if (!peer->up)
            return false;
    return true;
}

void site_start(struct site *site, struct arena *arena, const char *folder)
{
    *site = (struct site){.arena = arena, .folder = folder};
    write_files(site);
    for (size_t i = 0; i < SITE_PEERS; i++)
        site->pids[i] = launch(site, NAMES[i]);
    for (size_t i = 0; i < SITE_PEERS; i++) {
        for (int looks = 0; !sees_all(site, i); looks++) {
            if (looks == LOOKS_MAX)
                give_up(site, "the peers do not start");
            usleep(LOOK_US);
        }
    }
}

void site_stop_peer(struct site *site, size_t index, int signal)
{
    if (!site->pids[index])
        return;
    kill(site->pids[index], signal);
    waitpid(site->pids[index], NULL, 0);
    close(site->sockets[index]);
    site->pids[index] = 0;
}

Reply *site_ask(struct site *site, size_t index, struct arena *arena, const Request *request)
{
    struct error error;
    Reply *reply = client_call(arena, site->sockets[index], request, &error);
    if (!reply || reply->failure->status)
        give_up(site, reply ? reply->failure->message : error.text);
    return reply;
}

double site_resident_mb(const struct site *site, size_t index)
{
    struct error error;
    const char *text = files_read_text(
        site->arena, arena_printf(site->arena, "/proc/%d/status", (int)site->pids[index]), 65536,
        &error);
    const char *line = text ? strstr(text, "VmRSS:") : NULL;
    INVARIANT(line != NULL);
    return strtod(line + strlen("VmRSS:"), NULL) / 1024;
}
