/* What a stranger sends to a run's coordinator, which must admit no one for it. The same bytes also
 * serve as the arguments of the remote-start command. */
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/caller.h"
#include "agent/fields.h"
#include "agent/proof.h"
#include "agent/relay.h"
#include "fuzz.h"

static struct sockaddr_un address = {AF_UNIX};
static socklen_t address_length = sizeof address;

static struct relay *open_relay(void)
{
    static struct run_job job = {"1@alpha", 1};
    static struct run run = {.jobs = &job, .job_count = 1};
    run.arena = arena_create();
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    /* With only its family, the socket gets a name that no other has. */
    INVARIANT(bind(listener, &address, sizeof address.sun_family) == 0 &&
              listen(listener, 1) == 0 && getsockname(listener, &address, &address_length) == 0);
    return relay_create(&run, listener);
}

static void connect_and_send(const uint8_t *data, size_t size)
{
    static struct relay *relay;
    relay = relay ? relay : open_relay();
    int stranger = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    INVARIANT(connect(stranger, &address, address_length) == 0);
    for (size_t half = 0; half < 2; half++) {
        send(stranger, data + half * (size / 2), size / 2, MSG_NOSIGNAL);
        relay_serve(relay);
    }
    char answer[sizeof(struct challenge) + 1];
    INVARIANT(read(stranger, answer, sizeof answer) == sizeof(struct challenge));
    close(stranger);
    relay_serve(relay);
    INVARIANT(relay_roster(relay)->count == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    connect_and_send(data, size);
    struct arena *arena = arena_create();
    struct fields fields = {arena_memdup(arena, data, size), size};
    struct words arguments = fields_take_list(arena, &fields);
    struct rsh_arguments parsed = rsh_parse(arguments);
    INVARIANT(parsed.host ? parsed.command.count < arguments.count : !parsed.command.count);
    arena_destroy(arena);
    return 0;
}
