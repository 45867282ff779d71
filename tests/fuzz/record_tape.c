/* Prints a tape (see tape.h) on which alpha gets every kind of message. For a new protocol
 * version, save its output beside the older ones in tests/fixtures. */
#include <stdio.h>

#include "sim/checker.h"
#include "sim/host.h"
#include "sim/network.h"
#include "sim/requests.h"
#include "sim/scheduler.h"
#include "tape.h"

#define EACH_KIND_MAX 6

static void put(unsigned source, Bytes bytes)
{
    fwrite((uint8_t[]){(uint8_t)source, (uint8_t)(bytes.len >> 8), (uint8_t)bytes.len}, 1, 3,
           stdout);
    fwrite(bytes.data, 1, bytes.len, stdout);
}

static bool record(void *context, const struct host *from, const struct host *to,
                   const Message *message)
{
    int *counts = context;
    Envelope envelope = ENVELOPE__INIT;
    Message *messages[] = {(Message *)message};
    envelope.protocol = envelope.oldest_protocol = PROTOCOL_VERSION;
    envelope.incarnation = envelope.run = from->incarnation;
    envelope.messages = messages;
    envelope.n_messages = 1;
    if (to->index == 0 && counts[message->body_case]++ < EACH_KIND_MAX)
        put((unsigned)from->index - 1, pb_pack(from->world->scratch, &envelope));
    return true;
}

static void ask(struct world *world, size_t index, const Request *request)
{
    if (index == 0)
        put(SOURCE_CLIENT, pb_pack(world->scratch, request));
    host_call(&world->hosts[index], request);
    world_run_for(world, 100);
}

static void ask_to_grow(struct world *world, size_t index, const char *id, uint32_t nodes)
{
    Request *request = request_alter(world, checker_newest(world, id));
    request->alter->spec->need->min_nodes = request->alter->spec->need->max_nodes = nodes;
    ask(world, index, request);
}

int main(void)
{
    static int counts[64];
    struct world *world = world_create(1, "alpha:8 beta:8 gamma:8s");
    world->filter = record;
    world->filter_context = counts;
    for (size_t i = 0; i < 3; i++)
        host_start(&world->hosts[i]);
    world_run_for(world, 100);
    ask(world, 0, request_create(world, 12, 100, 100));
    ask(world, 1, request_create(world, 20, 300, 100));
    ask_to_grow(world, 1, "R1.alpha", 24);
    ask_to_grow(world, 0, "R1.beta", 21);
    ask(world, 2, request_read(world, REQUEST__BODY_LIST, ""));
    world->hosts[2].scheduler->down = world->hosts[2].ever_impaired = 1;
    world_run_for(world, 2000);
    world->hosts[2].scheduler->down = 0;
    Request *refused = request_create(world, 24, 500, 100);
    PB_ADD(world->arena, refused->create->spec->access, users, "nobody");
    ask(world, 1, refused);
    for (size_t i = 0; i < 3; i++)
        host_call(&world->hosts[i], request_create(world, 20, 700, 100));
    world_run_for(world, 1000);
    for (int turn = 0; turn < 20; turn++) {
        struct host *host = &world->hosts[turn % 3];
        host_call(host, request_alter(world, checker_newest(world, "R1.alpha")));
        world_run_for(world, 5 + turn);
        network_isolate(host);
        world_run_for(world, 2500);
        network_heal(world);
    }
    ask(world, 0, request_delete(world, "R1.beta"));
    world_run_for(world, 5000);
    world->fault_rates.scheduler_refusal = 1000;
    ask(world, 1, request_create(world, 22, 900, 100));
    world_run_for(world, 5000);
    bool is_whole = !world->violation[0];
    fputs(world->violation, stderr);
    world_destroy(world);
    return !is_whole;
}
