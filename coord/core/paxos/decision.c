#include "paxos/decision.h"

#include "paxos/learner.h"
#include "paxos/proposer.h"
#include "paxos/state.h"
#include "paxos/value_cache.h"
#include "runtime/outbox.h"

void decision_learn(struct core *core, const Record *record, Bytes bytes)
{
    struct entry *entry = learner_keep(core, record, bytes);
    if (!entry)
        return;
    if (entry->paxos->proposer)
        proposer_on_chosen(entry->paxos->proposer, record);
    learner_end_first_write(entry, record);
}

void decision_on_chosen(struct core *core, const struct peer *from, const Message *message)
{
    const Record *record = value_decode(core, message->chosen);
    if (!record || !text_equal(record->id, message->id))
        return;
    decision_learn(core, record, message->chosen);
    Message *answer = message_new(core, record->id, MESSAGE__BODY_LEARNED);
    answer->learned = record->stamp;
    outbox_send_when_saved(core, from, answer);
}
