#include "agent/node.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ftw.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/children.h"
#include "agent/network.h"
#include "agent/relay.h"
#include "agent/session.h"
#include "agent/signals.h"
#include "base/invariant.h"

#define GRACE_MS 5000
/* The scheduler's SIGKILL may follow in a second, and it may not find processes that detached. */
#define HURRIED_GRACE_MS 500
#define FOLDERS_OPEN_MAX 16

enum ending {
    GOODBYE,
    CUT_OFF,
    SIGNALLED,
};

struct agent {
    const struct run *run;
    const char *name;
    struct sockaddr_in coordinator;
    int socket, signals;
};

static void start_session(struct agent *agent, uint32_t call)
{
    pid_t session = fork();
    if (session < 0)
        run_warn("%s cannot start a command: %s", agent->name, strerror(errno));
    if (session)
        return;
    close(agent->socket);
    session_serve(agent->run,
                  network_dial(agent->run, &agent->coordinator, ROLE_SESSION, call, agent->name));
}

static enum ending serve(struct agent *agent)
{
    for (;;) {
        struct pollfd ready[] = {{agent->signals, POLLIN}, {agent->socket, POLLIN}};
        struct signalfd_siginfo info;
        uint32_t call;
        poll(ready, 2, -1);
        if (ready[0].revents && network_read(agent->signals, &info, sizeof info) &&
            signal_is_ending(info.ssi_signo))
            return SIGNALLED;
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
        if (!ready[1].revents)
            continue;
        if (!network_read(agent->socket, &call, sizeof call))
            return CUT_OFF;
        if (call == CALL_GOODBYE)
            return GOODBYE;
        start_session(agent, call);
    }
}

/* Launchers leave files behind when they are killed, and collide if nodes share a host. Returns
 * "" if the folder cannot be made. */
static char *make_scratch(struct arena *arena, const char *parent, const char *variable)
{
    char *folder = arena_printf(arena, "%s/resv.XXXXXX", parent);
    if (!mkdtemp(folder))
        return "";
    setenv(variable, folder, 1);
    return folder;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

int node_serve(const struct run *run, uint32_t job, const char *name)
{
    struct agent agent = {run, name};
    agent.socket = network_dial(run, &agent.coordinator, ROLE_NODE, job, name);
    network_keep_alive(agent.socket);
    agent.signals = signals_take();
    descendants_adopt();
    setenv("RESV_NODE", name, 1);
    setenv("RESV_COORDINATOR", inet_ntoa(agent.coordinator.sin_addr), 1);
    const char *temporary = text_or_empty(getenv("TMPDIR"));
    const char *scratch[] = {
        make_scratch(run->arena, temporary[0] ? temporary : "/tmp", "TMPDIR"),
        make_scratch(run->arena, "/dev/shm", "OMPI_MCA_btl_vader_backing_directory")};
    enum ending ending = serve(&agent);
    /* Otherwise the connection stays open until the node is clean. */
    if (ending == SIGNALLED)
        shutdown(agent.socket, SHUT_RDWR);
    descendants_end(run->arena, ending == SIGNALLED ? HURRIED_GRACE_MS : GRACE_MS);
    for (size_t i = 0; i < COUNT_OF(scratch); i++)
        nftw(scratch[i], remove_entry, FOLDERS_OPEN_MAX, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    return ending == GOODBYE ? 0 : RUN_LOST_NODE;
}
