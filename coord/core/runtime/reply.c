#include "runtime/reply.h"

#include "runtime/barrier.h"
#include "runtime/intake.h"
#include "runtime/outbox.h"
#include "runtime/state.h"

Reply *reply_new(struct core *core)
{
    return PB_NEW(core->arena, reply);
}

Reply *reply_record(struct core *core, const Record *record)
{
    Reply *reply = reply_new(core);
    PB_ADD(core->arena, reply, records, pb_pack(core->arena, record));
    return reply;
}

Reply *reply_failure(struct core *core, Failure__Status status, const char *code,
                     const char *format, ...)
{
    Reply *reply = reply_new(core);
    va_list arguments;
    va_start(arguments, format);
    reply->failure->message = arena_vprintf(core->arena, format, arguments);
    va_end(arguments);
    reply->failure->status = status;
    reply->failure->code = pb_text(code);
    return reply;
}

Reply *reply_bad_input(struct core *core, const struct error *error)
{
    return reply_failure(core, FAILURE__STATUS__BAD_INPUT, "bad_input", "%s", error->text);
}

void reply_send(struct core *core, struct origin origin, const Reply *reply)
{
    if (origin.peer) {
        Message *message = message_new(core, "", MESSAGE__BODY_REPLY);
        message->ticket = origin.ticket;
        message->reply = (Reply *)reply;
        outbox_send(core, origin.peer, message);
        return;
    }
    intake_release(core, origin.ticket);
    reply = core->runtime->hooks->on_answer(core, origin.ticket, reply);
    struct effect answer = {EFFECT_ANSWER, .ticket = origin.ticket,
                            .bytes = pb_pack(core->arena, reply)};
    /* These two replies depend on no write, and matter most when the disk is failing, so they do
     * not wait for it. */
    if (reply->failure->status == FAILURE__STATUS__UNKNOWN || reply->n_peers)
        outbox_add_now(core, answer);
    else
        outbox_add(core, answer);
}

static void report_store_failure(struct core *core, uint64_t ticket)
{
    reply_send(core, (struct origin){.ticket = ticket},
               reply_failure(core, FAILURE__STATUS__UNKNOWN, "store_failed",
                             "%s cannot write its store (%s), so the outcome is unknown. Once "
                             "that is fixed, check with 'resv list'",
                             core->self->name, barrier_error(core)));
}

void reply_on_store_failed(struct core *core, const char *why)
{
    outbox_on_store_failed(core, why, report_store_failure);
}
