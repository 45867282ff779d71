#include "client/remote.h"

#include <signal.h>
#include <unistd.h>

#include "base/limits.h"
#include "client/dial.h"
#include "client/key_notes.h"
#include "config/config.h"
#include "net/credential.h"
#include "patch/failure.h"
#include "plan/record.h"

struct remote {
    const struct config *config;
    size_t current; /* the peer to try first */
    bool is_greeted;
    struct client_settings settings;
};

/* One request on its way round the peers. */
struct call {
    struct remote *remote;
    struct arena *arena;
    Bytes request;
    bool changes;
    struct cluster peers; /* that it may go to */
    const char **troubles;
    Reply *refusal; /* the first of a peer that did nothing */
    struct error *error;

    /* For a create with a retry key. */
    const char *note;
    bool is_pinned; /* to its only peer */
};

enum attempt_end {
    ENDED_ANSWERED,
    ENDED_UNTOUCHED, /* the peer did nothing */
    ENDED_UNKNOWN,
};

struct remote *remote_create(const struct config *config)
{
    struct remote *remote = ARENA_NEW(config->arena, struct remote);
    *remote = (struct remote){config, .settings = {CONFIG_DEFAULT_HORIZON}};
    return remote;
}

static Reply *new_failure(struct call *call, Failure__Status status, const char *code,
                          const char *message)
{
    Reply *reply = PB_NEW(call->arena, reply);
    failure_set(call->arena, reply->failure, status, code, "%s", message);
    return reply;
}

static void take_greeting(struct remote *remote, const struct cluster_peer *peer,
                          const Greeting *greeting)
{
    remote->current = (size_t)(peer - remote->config->servers.peers);
    remote->is_greeted = true;
    remote->settings.horizon = greeting->horizon;
    remote->settings.self_service_nodes = greeting->self_service_nodes;
}

static enum attempt_end receive_answer(struct call *call, struct dialled dialled, Reply **reply)
{
    Bytes frame;
    const char *trouble = dial_receive(call->arena, dialled.channel, &frame);
    const LoginAnswer *answer = trouble ? NULL : PB_UNPACK(call->arena, login_answer, frame);
    Reply *decoded = answer ? PB_UNPACK(call->arena, reply, answer->reply) : NULL;
    if (!decoded) {
        trouble = call->troubles[dialled.peer] = trouble ? trouble : "its answer does not decode";
        error_set(call->error, "%s gave no answer (%s)", call->peers.peers[dialled.peer].name,
                  trouble);
        return call->changes ? ENDED_UNKNOWN : ENDED_UNTOUCHED;
    }
    if (!answer->try_another && !decoded->failure->is_of_peer) {
        *reply = decoded;
        return ENDED_ANSWERED;
    }
    call->troubles[dialled.peer] = decoded->failure->message;
    call->refusal = call->refusal ? call->refusal : decoded;
    return ENDED_UNTOUCHED;
}

static enum attempt_end ask_peer(struct call *call, struct dialled dialled, Reply **reply)
{
    struct audience audience = {call->peers.peers[dialled.peer].key};
    memcpy(audience.challenge, dialled.greeting->challenge.data, CHALLENGE_BYTES);
    char *credential = credential_make(call->arena, call->remote->config->munge_socket, &audience,
                                       call->request, call->error);
    if (!credential) {
        *reply = new_failure(call, FAILURE__STATUS__UNKNOWN, "munge_failed",
                             arena_printf(call->arena,
                                          "cannot get a munge credential: %s. Nothing was changed. "
                                          "Is munged running on this host?",
                                          call->error->text));
        return ENDED_UNTOUCHED;
    }
    const char *trouble =
        dial_send(dialled.channel, (Bytes){strlen(credential), (uint8_t *)credential});
    trouble = trouble ? trouble : dial_send(dialled.channel, call->request);
    call->troubles[dialled.peer] = trouble;
    return trouble ? ENDED_UNTOUCHED : receive_answer(call, dialled, reply);
}

static void pin(struct call *call, struct cluster_peer *peer)
{
    call->peers = (struct cluster){.peers = peer, .count = 1};
    call->troubles[0] = NULL;
    call->is_pinned = true;
}

/* A key with no place for its note always goes to the first peer. A note that names a peer which is
 * no longer in the file is void. */
static void pin_by_note(struct call *call, bool may_be_new)
{
    const struct cluster *servers = &call->remote->config->servers;
    const char *name = call->note ? key_note_read(call->arena, call->note) : NULL;
    struct cluster_peer *noted = name ? cluster_find(servers, name) : NULL;
    if (name && !noted)
        unlink(call->note);
    if (noted || !may_be_new)
        pin(call, noted ? noted : servers->peers);
}

/* The note is written before the request leaves, and taken back if the peer did nothing. */
static enum attempt_end ask_with_note(struct call *call, struct dialled dialled, Reply **reply)
{
    if (!key_note_write(call->arena, call->note, call->peers.peers[dialled.peer].name)) {
        pin_by_note(call, false);
        return ENDED_UNTOUCHED;
    }
    enum attempt_end end = ask_peer(call, dialled, reply);
    if (end == ENDED_UNTOUCHED)
        unlink(call->note);
    return end;
}

static Reply *report_unreachable(struct call *call)
{
    struct text message = {.arena = call->arena};
    for (size_t i = 0; i < call->peers.count; i++)
        text_addf(&message, "%s%s at %s: %s", i ? "; " : "cannot reach ", call->peers.peers[i].name,
                  call->peers.peers[i].address, call->troubles[i]);
    if (call->is_pinned)
        text_add(&message, ". Nothing was changed now, but only that peer knows whether this --key "
                           "was booked before. Repeat the command when it is back");
    else
        text_addf(&message,
                  ". Nothing was changed. If the peers are running, make %s again with 'resv "
                  "client-conf'",
                  call->remote->config->file);
    return new_failure(call, FAILURE__STATUS__UNKNOWN, "unreachable", text_string(&message));
}

/* Each round ends the call, rules a peer out, or pins the call, which happens once. */
static Reply *ask_in_turn(struct call *call)
{
    struct remote *remote = call->remote;
    Reply *reply = NULL;
    for (enum attempt_end end = ENDED_UNTOUCHED; end == ENDED_UNTOUCHED && !reply;) {
        struct dialled dialled = dial(call->arena, &call->peers, remote->current, call->troubles);
        if (!dialled.channel)
            return call->refusal ? call->refusal : report_unreachable(call);
        take_greeting(remote, &call->peers.peers[dialled.peer], dialled.greeting);
        end = (call->note && !call->is_pinned ? ask_with_note : ask_peer)(call, dialled, &reply);
        channel_destroy(dialled.channel);
    }
    return reply;
}

Reply *remote_send(struct remote *remote, struct arena *arena, const Request *request, bool changes,
                   struct error *error)
{
    struct cluster peers = remote->config->servers;
    struct call call = {.remote = remote,
                        .arena = arena,
                        .request = pb_pack(arena, request),
                        .changes = changes,
                        .peers = peers,
                        .troubles = ARENA_ARRAY(arena, const char *, peers.count),
                        .error = error};
    if (call.request.len > LOGIN_REQUEST_BYTES_MAX)
        return new_failure(&call, FAILURE__STATUS__BAD_INPUT, "too_large", LOGIN_TOO_LARGE);
    bool creates = request->body_case == REQUEST__BODY_CREATE ||
                   request->body_case == REQUEST__BODY_NEW_CREATE;
    if (creates && changes && request->create->retry_key[0]) {
        call.note = key_note_path(arena, request->create->retry_key);
        pin_by_note(&call, call.note != NULL);
    }
    sighandler_t on_broken_pipe = signal(SIGPIPE, SIG_IGN);
    Reply *reply = ask_in_turn(&call);
    signal(SIGPIPE, on_broken_pipe);
    return reply;
}

struct client_settings remote_settings(struct remote *remote)
{
    if (remote->is_greeted)
        return remote->settings;
    const struct cluster *peers = &remote->config->servers;
    struct arena *arena = arena_create();
    sighandler_t on_broken_pipe = signal(SIGPIPE, SIG_IGN);
    struct dialled dialled = dial(arena, peers, 0, ARENA_ARRAY(arena, const char *, peers->count));
    signal(SIGPIPE, on_broken_pipe);
    if (dialled.channel)
        take_greeting(remote, &peers->peers[dialled.peer], dialled.greeting);
    channel_destroy(dialled.channel);
    arena_destroy(arena);
    return remote->settings;
}
