#include "partition/offers.h"

#include <stdlib.h>

#include "partition/admission.h"
#include "partition/claims.h"
#include "partition/freed.h"
#include "partition/freshness.h"
#include "partition/guard.h"
#include "partition/inventory.h"
#include "partition/other_jobs.h"
#include "partition/polling.h"
#include "partition/self_service.h"
#include "partition/slices.h"
#include "partition/state.h"
#include "paxos/register.h"
#include "plan/availability.h"
#include "plan/budget.h"
#include "plan/counts.h"
#include "plan/license_stock.h"
#include "plan/shape.h"
#include "plan/spec.h"
#include "plan/update.h"
#include "runtime/identity.h"
#include "runtime/outbox.h"

/* A live request renews its intent much sooner. If its peer has died, others wait this long. */
#define INTENT_MS 1500

#define AVAILABILITY_PAGE 2048

/* Nodes kept for a request that has lost a race. An intent is not stored, since it only decides who
 * goes first. */
struct intent {
    struct occupant occupant;
    struct link link;
    struct timer timer;
    uint64_t born_ms, token;
};

static void drop_intent(struct core *core, struct timer *timer)
{
    struct intent *intent = CONTAINER_OF(timer, struct intent, timer);
    calendar_remove(core->partition->calendar, &intent->occupant);
    nodeset_free(intent->occupant.nodes);
    free(intent->occupant.amount);
    free(intent->occupant.licenses);
    timer_cancel(core, &intent->timer);
    link_remove(&intent->link);
    free(intent);
}

void offers_withdraw(struct core *core, const Seniority *seniority)
{
    LIST_EACH (struct intent, intent, &core->partition->intents, link)
        if (!seniority || intent->token == seniority->token)
            drop_intent(core, &intent->timer);
}

void offers_on_withdraw(struct core *core, const struct peer *from, const Message *message)
{
    (void)from;
    offers_withdraw(core, message->withdraw);
}

static void add_intent(struct core *core, const Seniority *seniority, const Want *want,
                       const struct vacancy *vacancy)
{
    nodeset *possible = nodeset_copy(core->arena, vacancy->free);
    nodeset_add_all(possible, vacancy->undecided);
    uint32_t count = nodeset_count(possible);
    count = want_is_named(want) ? count : MIN(count, want->count);
    struct intent *intent = must_alloc(sizeof *intent);
    intent->occupant = (struct occupant){
        .start = want->start,
        .end = want->end,
        .nodes = nodeset_keep(vacancy_pick(core->arena, vacancy, possible, count)),
        .holder = "",
        .label = "",
        .use = USE_WANTED,
        .amount = vacancy->amount ? must_memdup(vacancy->amount, sizeof *vacancy->amount) : NULL,
        .licenses = want->licenses[0] ? must_strdup(want->licenses) : NULL};
    intent->born_ms = seniority->born_ms;
    intent->token = seniority->token;
    calendar_add(core->partition->calendar, &intent->occupant);
    list_append(&core->partition->intents, &intent->link);
    timer_set(core, &intent->timer, INTENT_MS, drop_intent);
}

static bool is_older(const struct occupant *wanted, const void *context)
{
    const struct intent *intent = CONTAINER_OF(wanted, const struct intent, occupant);
    const Seniority *mine = context;
    return intent->born_ms != mine->born_ms ? intent->born_ms < mine->born_ms
                                            : intent->token < mine->token;
}

struct view offers_view(struct core *core, const char *id, Kind kind, const Seniority *seniority,
                        const Admission *admission)
{
    return (struct view){.machine = core->partition->machine,
                         .calendar = core->partition->calendar,
                         .gap = core->config->gap,
                         .id = id,
                         .kind = kind,
                         .yields_to = seniority ? is_older : NULL,
                         .context = seniority,
                         .policy = core->config->policy,
                         .admission = admission,
                         .now = core->clock->now,
                         .fixes_cores = core->config->capabilities.fixes_cores,
                         .sums_licenses = core->config->capabilities.sums_licenses};
}

bool offers_may_lack_claims(const struct core *core)
{
    return identity_awaits_claims(core) || !peers_have_answered(core);
}

struct vacancy offers_vacancy(struct core *core, struct view *view, Want *want)
{
    const struct entry *entry = entry_find(core, view->id);
    /* Only after a lost disk can a native of the slot's be unknown here. */
    if (!claims_may_be_lost(core, entry))
        want->native = "";
    view->has_jobs = inventory_slot_jobs(core, view->id, want->slot).count > 0;
    /* Slurm judges a new share by the time limits of jobs, though they end with their reservation.
     */
    if (want->is_cautious && want->filter->amount[0] && core->partition->scheduler.seen)
        want->avoid = arena_printf(
            core->arena, "%s,%s", want->avoid,
            machine_fold(core->arena, view->machine,
                         nodeset_minus(core->arena, core->partition->scheduler.overlong,
                                       machine_parse(core->arena, view->machine, want->keep))));
    struct vacancy vacancy = vacancy_find(core->arena, view, want);
    if (view->kind != KIND__MAINTENANCE && offers_may_lack_claims(core)) {
        nodeset_add_all(vacancy.undecided,
                        nodeset_minus(core->arena, vacancy.free, vacancy.keepable));
        vacancy.free = vacancy.keepable;
        vacancy.victims.count = 0;
    }
    if (want->replaces_busy)
        shape_give_up_busy(core->arena, view, want, &vacancy);
    return vacancy;
}

struct license_stock offers_licenses(struct core *core, const struct view *view, const Want *want)
{
    struct license_stock stock = license_stock_find(core->arena, view, want);
    if (offers_may_lack_claims(core))
        stock.free = counts_least(core->arena, stock.free, want->kept_licenses);
    return stock;
}

bool offers_wants_are_valid(Want *const *wants, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (wants[i]->start >= wants[i]->end || wants[i]->end > TIME_MAX ||
            strlen(wants[i]->licenses) > LICENSES_MAX * 2 * NAME_LENGTH_MAX)
            return false;
    return count > 0 && count <= SLOTS_MAX;
}

/* Adds the jobs' users and latest end to the offer. Returns their hosts, or "" unless all are
 * running. */
static char *describe_jobs(struct core *core, const char *list, SlotOffer *offer)
{
    struct words ids = text_split(core->arena, list, ","), hosts = {0}, users = {0};
    for (size_t i = 0; i < ids.count; i++) {
        const Job *job = inventory_find_job(core, ids.items[i]);
        if (!job || !job->running)
            return "";
        words_add(core->arena, &hosts, job->nodes);
        words_add(core->arena, &users, job->user);
        offer->job_end = MAX(offer->job_end, job->end);
    }
    words_sort(&users);
    offer->job_user = text_join(core->arena, users.items, users.count, ",");
    return text_join(core->arena, hosts.items, hosts.count, ",");
}

/* Explains why these nodes are not eligible. */
static char *rule_out(struct arena *arena, const struct view *view, const Want *want,
                      const struct vacancy *vacancy, const nodeset *nodes)
{
    if (want_is_urgent(want) && machine_unsupported(view->machine)->urgency[0])
        return machine_unsupported(view->machine)->urgency;
    const nodeset *unreached =
        vacancy->unreached ? nodeset_and(arena, nodes, vacancy->unreached) : nodeset_new(arena);
    char *unfit = fit_explain(arena, view->machine, view->policy, want->filter, view->kind, nodes),
         *closed = queues_explain(arena, view->machine, view->admission, unreached);
    return arena_printf(arena, "%s%s%s", unfit, unfit[0] && closed[0] ? "; " : "", closed);
}

static void list_in_the_way(struct core *core, const struct vacancy *vacancy, SlotOffer *offer)
{
    for (size_t i = 0; i < MIN(vacancy->blockers.count, IN_THE_WAY_MAX); i++) {
        const struct occupant *blocker = vacancy->blockers.items[i];
        const nodeset *nodes = nodeset_and(core->arena, blocker->nodes, vacancy->eligible);
        const struct claim *claim = claim_of(blocker);
        const Record *record = claim ? register_chosen(core, claim->entry) : NULL;
        Impact *impact = PB_NEW(core->arena, impact);
        impact->id = pb_text(claim ? blocker->holder : "");
        impact->name = record ? record->spec->name : pb_text(blocker->label);
        impact->nodes =
            text_shorten(core->arena, machine_fold(core->arena, core->partition->machine, nodes),
                         NAME_LENGTH_MAX);
        impact->node_count = nodeset_count(nodes);
        impact->start = blocker->start;
        impact->end = MIN(blocker->end, TIME_MAX);
        PB_ADD(core->arena, offer, in_the_way, impact);
    }
}

static void note_last_job(struct core *core, const char *id, const nodeset *nodes, SlotOffer *offer)
{
    const OtherJobs *others = other_jobs_on(core, nodes, id);
    offer->job_end = others->last_end;
    offer->last_job = others->n_jobs ? others->jobs[0]->id : "";
}

static uint64_t least_weight(const struct machine *machine, const struct vacancy *vacancy)
{
    uint64_t least = NODE_WEIGHT;
    for (size_t i = 0; i < machine_group_count(machine); i++) {
        const nodeset *members;
        const NodeGroup *group = machine_group(machine, i, &members);
        if (roaring_bitmap_intersect(members, vacancy->eligible))
            least = MIN(least, amount_weight_on(vacancy->amount, group));
    }
    return least;
}

static void offer_resources(struct core *core, const struct view *view, const Want *want,
                            const struct vacancy *vacancy, SlotOffer *offer)
{
    struct license_stock stock = offers_licenses(core, view, want);
    offer->free_licenses = stock.free;
    offer->hoped_licenses = stock.hoped;
    offer->all_licenses = stock.all;
    offer->license_holders = stock.why;
    offer->node_weight = vacancy->amount ? least_weight(view->machine, vacancy) : 0;
    offer->victims = vacancy->victims.items;
    offer->n_victims = vacancy->victims.count;
}

static SlotOffer *offer_slot(struct core *core, struct view view, const Inquiry *inquiry, Want want)
{
    struct arena *arena = core->arena;
    SlotOffer *offer = PB_NEW(arena, slot_offer);
    if (want.job[0])
        want.hosts = describe_jobs(core, want.job, offer);
    struct vacancy vacancy = offers_vacancy(core, &view, &want);
    offer->free = nodeset_count(vacancy.free);
    offer->undecided = nodeset_count(vacancy.undecided);
    offer->keepable = nodeset_count(vacancy.keepable);
    offer->eligible = nodeset_count(vacancy.eligible);
    offer->unkeepable =
        machine_fold(arena, core->partition->machine,
                     nodeset_minus(arena, machine_parse(arena, core->partition->machine, want.keep),
                                   vacancy.keepable));
    offer->pinned = nodeset_count(vacancy.pinned);
    offer->has_jobs = view.has_jobs;
    offer->largest_waiting = inventory_slot_jobs(core, view.id, want.slot).largest_waiting;
    offer_resources(core, &view, &want, &vacancy, offer);
    const nodeset *named = machine_present(core->partition->machine);
    if (want_is_named(&want) && !want.whole)
        named =
            nodeset_and(arena, named, machine_parse(arena, core->partition->machine, want.hosts));
    if (want.whole || want_has_no_nodes(&want))
        named = vacancy.eligible;
    if (inquiry->kind == KIND__MAINTENANCE && inquiry->n_wants == 1)
        note_last_job(core, view.id, vacancy.eligible, offer);
    if (offer->eligible < nodeset_count(named))
        offer->ruled_out =
            rule_out(arena, &view, &want, &vacancy, nodeset_minus(arena, named, vacancy.eligible));
    if (want_is_named(&want)) {
        offer->hosts = machine_fold(arena, core->partition->machine, named);
        /* With named hosts, only the busy nodes that would be given up count. */
        offer->pinned = nodeset_count(nodeset_minus(arena, vacancy.pinned, named));
    } else {
        shape_offer(arena, &view, &want, &vacancy, offer);
    }
    if (offer->free < offer->eligible &&
        (want_is_named(&want) || offer->free < want.count || want.keep[0]))
        offer->why = vacancy_explain(arena, &view, &want, &vacancy);
    offer->exceeds_share = vacancy.quota && view.max_share > 0;
    if (inquiry->approves && offer->why[0])
        list_in_the_way(core, &vacancy, offer);
    /* An intent would keep the nodes from the very owners that the request is waiting for. */
    if (inquiry->contending && inquiry->kind != KIND__MAINTENANCE && !offers_may_lack_claims(core))
        add_intent(core, inquiry->seniority, &want, &vacancy);
    return offer;
}

static void add_admission(struct core *core, const char *id, const Admission *admission,
                          Offer *offer)
{
    size_t count;
    Job **jobs = inventory_jobs_of(core, id, &count);
    offer->refusal = admission->refusal;
    offer->refuses_access = admission->refusal[0] && !admission->failed;
    offer->guards_jobs = admission->guards_jobs;
    for (size_t i = 0; i < count && !offer->refusal[0]; i++)
        if (!admission_admits(admission, jobs[i]))
            PB_ADD(core->arena, offer, shut_out, jobs[i]);
}

static bool offer_slice(struct core *core, struct slices *slices)
{
    const Message *message = slices->question;
    const Inquiry *inquiry = message->inquiry;
    Offer *offer = slices->answer->offer;
    struct view view =
        offers_view(core, message->id, inquiry->kind, inquiry->seniority, slices->admission);
    struct applicant applicant = APPLICANT_OF(message->id, inquiry, view.admission);
    guard_limit_view(core, &applicant, &view);
    /* Why an occurrence is missed is kept in the record, for its users to read. */
    view.hides_others = peers_are_private(core) &&
                        (!inquiry->caller->is_operator || inquiry->kind == KIND__STANDING);
    view.hides_nodes = view.hides_others && inventory_foreign(core)->hides_nodes;
    for (size_t first = slices->done; slices_has_room(core, first, slices->done, inquiry->n_wants);
         slices->done++) {
        Want want = *inquiry->wants[slices->done];
        want.accounts = guard_accounts(&applicant, want.accounts);
        if (inquiry->availability && !offer->availability->n_starts) {
            offer->availability = slices_keep(
                core, slices,
                availability_find(core->arena, &view, &want, inquiry->before, AVAILABILITY_PAGE));
            bool was_long = step_is_spent(core);
            step_spend(core);
            if (was_long && offer->availability->n_starts)
                return false;
        }
        SlotOffer *slot = offer_slot(core, view, inquiry, want);
        guard_limit_offer(core, &applicant, &want, slot, slices->done ? NULL : offer->availability);
        PB_ADD(slices->arena, offer, slots, slices_keep(core, slices, slot));
    }
    if (slices->done < inquiry->n_wants)
        return false;
    outbox_send(core, slices->from, slices->answer);
    return true;
}

static char *why_no_update(struct core *core, const char *action)
{
    const Policy *policy = core->config->policy;
    struct words names = {0};
    PB_EACH (NodeAction, known, policy, actions)
        words_add(core->arena, &names, known->name);
    if (action[0] && !words_have(names.items, names.count, action))
        return arena_printf(core->arena,
                            "it has no action '%s'%s%s; add it under \"actions\" in its resvd.json",
                            action, names.count ? ", only " : "",
                            text_join(core->arena, names.items, names.count, ", "));
    return policy->observes ? "it only observes; leave its nodes out" : "";
}

/* Returns NULL if the scheduler can do what the inquiry is for. */
static char *why_unsupported(struct core *core, const Inquiry *inquiry)
{
    const Unsupported *unsupported = machine_unsupported(core->partition->machine);
    char *why = inquiry->floats          ? unsupported->floating
                : inquiry->replaces_busy ? unsupported->replacing
                                         : "";
    return why[0] ? why : NULL;
}

static void answer_inquiry(struct core *core, const struct peer *from, const Message *message)
{
    const Inquiry *inquiry = message->inquiry;
    const Admission *admission = admission_find(core, inquiry->access, inquiry->booker);
    Message *answer = message_answer(core, message, MESSAGE__BODY_OFFER);
    Offer *offer = answer->offer = PB_NEW(core->arena, offer);
    offer->node_count = nodeset_count(machine_present(core->partition->machine));
    offer->refusal = polling_trouble(core);
    offer->may_be_outdated = freshness_may_be_outdated(core);
    if (admission && !offer->refusal[0])
        add_admission(core, message->id, admission, offer);
    char *unsupported = why_unsupported(core, inquiry);
    if (unsupported) {
        offer->refusal = unsupported;
        offer->refuses_access = true;
    }
    offer->has_admit_hook = core->config->has_admit_hook;
    offer->no_update = inquiry->is_update ? why_no_update(core, inquiry->action) : "";
    offer->action_timeout_ms =
        inquiry->is_update ? update_timeout_ms(core->config->policy, inquiry->action) : 0;
    struct applicant applicant = APPLICANT_OF(message->id, inquiry, admission);
    offer->budget = self_service_budget(core);
    if (inquiry->booker[0])
        PB_SET_WORDS(offer, payers,
                     budget_payers(core->arena,
                                   guard_accounts(&applicant, inquiry->wants[0]->accounts),
                                   inquiry->booker));
    char *forbidden = polling_trouble(core)[0] ? NULL
                                               : guard_refusal(core, &applicant, inquiry->wants,
                                                               inquiry->n_wants, false);
    if (forbidden) {
        offer->refusal = forbidden;
        offer->refuses_access = true;
        offer->code = "not_allowed";
    }
    offers_withdraw(core, inquiry->seniority);
    if (inquiry->notify)
        freed_subscribe(core, from);
    if (offer->refusal[0])
        outbox_send(core, from, answer);
    else
        slices_start(core, (struct slices){from, message, admission, answer}, offer_slice);
}

static void after_poll(struct core *core, const struct peer *from, const Message *message)
{
    const Inquiry *inquiry = message->inquiry;
    if (polling_trouble(core)[0] ||
        !admission_defer(core, from, message, inquiry->access, inquiry->booker,
                         inquiry->notify ? 0 : inquiry->seniority->token, answer_inquiry))
        answer_inquiry(core, from, message);
}

static enum freshness freshness_for(const Inquiry *inquiry)
{
    return inquiry->needs_fresh_poll ? FRESHNESS_LAST_TRY
           : inquiry->is_first_try   ? FRESHNESS_FIRST_TRY
                                     : FRESHNESS_NODES;
}

void offers_on_inquiry(struct core *core, const struct peer *from, const Message *message)
{
    const Inquiry *inquiry = message->inquiry;
    struct error error;
    if (offers_wants_are_valid(inquiry->wants, inquiry->n_wants) &&
        !slices_are_running(core, from, message) && spec_check_access(inquiry->access, &error) &&
        !admission_has_deferred(core, from, message, inquiry->access, inquiry->booker) &&
        !freshness_defer(core, from, message, freshness_for(inquiry), inquiry->caller->only_reads,
                         after_poll))
        after_poll(core, from, message);
}

bool offers_fit_here(struct core *core, Want *want, Kind kind, const Seniority *seniority)
{
    struct view view = offers_view(core, "", kind, seniority, NULL);
    struct vacancy vacancy = offers_vacancy(core, &view, want);
    const struct tier *best = vacancy.fit.tier_count ? vacancy.fit.tiers : NULL;
    return best && !best->rank && !want->licenses[0] &&
           roaring_bitmap_and_cardinality(best->nodes, vacancy.free) >= want->count;
}
