#include "web/doctor_route.h"

#include "doctor/doctor.h"
#include "web/session.h"

static struct answer examine(const struct api_call *call)
{
    struct arena *arena = call->request->arena;
    struct error error;
    struct config *config = config_read(call->client.config_file, &error);
    if (!config)
        return answer_error(arena, 503, "bad_config", error.text);
    /* It tries bookings, as dry runs. */
    struct client client = call->client;
    client.is_read_only = false;
    struct doctor_findings findings = doctor_examine(arena, &client, config, PB_NEW(arena, access));
    struct answer answer = findings.failed ? answer_failure(arena, findings.failed, NULL)
                                           : answer_json(arena, 200, doctor_render(&findings));
    config_destroy(config);
    return answer;
}

struct answer doctor_route_answer(const struct api_call *call)
{
    struct arena *arena = call->request->arena;
    if (!call->client.user)
        return api_not_signed_in(arena, "sign in as an operator first");
    const Reply *who = session_ask_who(call);
    if (who->failure->status)
        return answer_failure(arena, who, NULL);
    /* It reads this host's files with the daemon's rights, which no request to resvd checks. */
    return who->caller->is_operator ? examine(call)
                                    : answer_error(arena, 403, "not_allowed",
                                                   "only operators see what doctor finds here");
}
