#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/files.h"
#include "base/ini.h"
#include "base/limits.h"
#include "cloud/aws_keys.h"
#include "cloud/profile.h"
#include "cloud/regions.h"

#define CONTAINER_ENDPOINT "http://169.254.170.2"
#define ROLES_MAX 8

struct search {
    struct session *session;
    struct arena *arena;
    const Provider *provider;
    const char *keys_file, *keys, *config; /* the last two are the files' texts, or NULL */
    struct error *error;
};

enum found {
    FOUND,
    FAILED,
    NOTHING
};

static enum found found_if(bool succeeded)
{
    return succeeded ? FOUND : FAILED;
}

static char *variable(const char *name)
{
    return profile_choose("", name, "");
}

/* A line that is indented more than the key above it is part of that key's value, as the settings
 * under "s3 =" are. They must not pass for the profile's own. */
static char *without_nested(struct arena *arena, const char *text)
{
    struct text kept = {.arena = arena};
    size_t key_indent = SIZE_MAX;
    for (char *rest = arena_strdup(arena, text), *line; (line = strsep(&rest, "\n"));) {
        size_t indent = strspn(line, " \t\r");
        if (!line[indent] || strchr("#;", line[indent]) || indent > key_indent)
            continue;
        key_indent = line[indent] == '[' ? SIZE_MAX : indent;
        text_addf(&kept, "%s\n", line);
    }
    return text_string(&kept);
}

/* A file that is missing is as good as empty. One that cannot be read may name someone else. */
static bool read_file(struct search *search, const char *path, const char **text)
{
    path = profile_path(search->arena, path);
    if (access(path, F_OK) != 0)
        return true;
    *text = files_read_text(search->arena, path, CONFIG_BYTES_MAX, search->error);
    *text = *text ? without_nested(search->arena, *text) : NULL;
    return *text;
}

static char *in_section(const struct search *search, const char *text, const char *section,
                        const char *key)
{
    char *own = ini_value(search->arena, text, section, key);
    return own[0] || !ini_has_section(search->arena, text, section)
               ? own
               : ini_value(search->arena, text, "DEFAULT", key);
}

static char *in_keys(const struct search *search, const char *profile, const char *key)
{
    return in_section(search, search->keys, profile, key);
}

static const char *config_section(const struct search *search, const char *profile)
{
    const char *section = arena_printf(search->arena, "profile %s", profile);
    return text_equal(profile, "default") &&
                   !ini_has_section(search->arena, search->config, section)
               ? profile
               : section;
}

static char *in_config(const struct search *search, const char *profile, const char *key)
{
    return in_section(search, search->config, config_section(search, profile), key);
}

static char *setting(const struct search *search, const char *profile, const char *key)
{
    return profile_choose(in_keys(search, profile, key), NULL, in_config(search, profile, key));
}

static bool check_exists(const struct search *search, const char *profile)
{
    return ini_has_section(search->arena, search->keys, profile) ||
           ini_has_section(search->arena, search->config, config_section(search, profile)) ||
           error_set(search->error, "there is no AWS profile '%s' in %s, nor in the config file",
                     profile, search->keys_file);
}

static bool take_keys(struct search *search, const char *where, const char *key_id,
                      const char *secret, const char *token)
{
    aws_set_keys(search->session, key_id, secret, token);
    search->session->identity = arena_printf(search->arena, "the keys of %s", where);
    return secret[0] ||
           error_set(search->error, "%s has an AWS access key, but not its secret", where);
}

static bool take_variables(struct search *search)
{
    return take_keys(search, "the environment", variable("AWS_ACCESS_KEY_ID"),
                     variable("AWS_SECRET_ACCESS_KEY"),
                     profile_choose("", "AWS_SECURITY_TOKEN", variable("AWS_SESSION_TOKEN")));
}

static bool take_keys_in(struct search *search, const char *profile,
                         char *(*in)(const struct search *, const char *, const char *))
{
    return take_keys(search, arena_printf(search->arena, "the profile %s", profile),
                     in(search, profile, "aws_access_key_id"),
                     in(search, profile, "aws_secret_access_key"),
                     profile_choose(in(search, profile, "aws_security_token"), NULL,
                                    in(search, profile, "aws_session_token")));
}

static bool read_token(struct search *search, const char *path)
{
    struct session *session = search->session;
    const char *text = files_read_text(search->arena, path, CONFIG_BYTES_MAX, search->error);
    session->chain->token = text_trim(search->arena, text_or_empty(text));
    words_add(search->arena, &session->secrets, session->chain->token);
    return text;
}

static char *container_url(struct arena *arena)
{
    const char *relative = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    return relative[0] ? arena_printf(arena, CONTAINER_ENDPOINT "%s", relative)
                       : variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
}

static bool take_metadata(struct search *search, bool of_container)
{
    struct aws_chain *chain = search->session->chain;
    const char *token_file = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    chain->source = of_container ? AWS_SOURCE_CONTAINER : AWS_SOURCE_INSTANCE;
    chain->url = container_url(search->arena);
    chain->token = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    search->session->identity = of_container ? "the container's role" : "the instance's role";
    if (!search->provider->metadata_endpoint[0])
        return error_set(
            search->error,
            "the credentials are to come from the %s; allow that with \"instance_credentials\"",
            of_container ? "container" : "instance");
    if (of_container && !chain->url[0])
        return error_set(
            search->error,
            "credential_source is EcsContainer, but AWS_CONTAINER_CREDENTIALS_FULL_URI is not set");
    return !of_container || !token_file[0] || read_token(search, token_file);
}

static void add_role(struct search *search, struct aws_role role)
{
    struct aws_chain *chain = search->session->chain;
    role.session_name = role.session_name[0] ? role.session_name : "resv";
    ARENA_PUSH(search->arena, chain->roles, chain->role_count, role);
}

static enum found take_web_identity(struct search *search, const char *profile, bool by_variables)
{
    const char *file = profile_choose("", by_variables ? "AWS_WEB_IDENTITY_TOKEN_FILE" : NULL,
                                      setting(search, profile, "web_identity_token_file"));
    struct aws_role role = {profile_choose("", by_variables ? "AWS_ROLE_ARN" : NULL,
                                           setting(search, profile, "role_arn")),
                            "",
                            profile_choose("", by_variables ? "AWS_ROLE_SESSION_NAME" : NULL,
                                           setting(search, profile, "role_session_name")),
                            ""};
    if (!file[0])
        return NOTHING;
    add_role(search, role);
    search->session->chain->source = AWS_SOURCE_WEB_IDENTITY;
    search->session->identity = "a web identity";
    return found_if(
        role.arn[0] ? read_token(search, file)
                    : error_set(search->error, "a web identity needs role_arn, or AWS_ROLE_ARN"));
}

static bool refuse_login(struct search *search, const char *profile, const char *key)
{
    return error_set(search->error,
                     "the AWS profile %s has %s, which needs a person to log in; give resv keys, a "
                     "role or a credential_process",
                     profile, key);
}

/* What a profile has besides a role with a source. */
static enum found take_own(struct search *search, const char *profile, bool by_variables)
{
    static const char *const logins[] = {"sso_session", "sso_start_url", "sso_role_name",
                                         "sso_account_id"};
    enum found found = take_web_identity(search, profile, by_variables);
    if (found != NOTHING)
        return found;
    for (size_t i = 0; i < COUNT_OF(logins); i++)
        if (setting(search, profile, logins[i])[0])
            return found_if(refuse_login(search, profile, logins[i]));
    if (in_keys(search, profile, "aws_access_key_id")[0])
        return found_if(take_keys_in(search, profile, in_keys));
    if (setting(search, profile, "login_session")[0])
        return found_if(refuse_login(search, profile, "login_session"));
    struct aws_chain *chain = search->session->chain;
    chain->process =
        text_split_quoted(search->arena, setting(search, profile, "credential_process"), " \t");
    if (!chain->process.count)
        return in_config(search, profile, "aws_access_key_id")[0]
                   ? found_if(take_keys_in(search, profile, in_config))
                   : NOTHING;
    chain->source = AWS_SOURCE_PROCESS;
    search->session->identity =
        arena_printf(search->arena, "the credential_process of the profile %s", profile);
    return FOUND;
}

static bool assumes_role(const struct search *search, const char *profile)
{
    return setting(search, profile, "role_arn")[0] &&
           !setting(search, profile, "web_identity_token_file")[0];
}

static bool take_named_source(struct search *search, const char *profile, const char *source)
{
    if (strcasecmp(source, "Environment") == 0)
        return variable("AWS_ACCESS_KEY_ID")[0]
                   ? take_variables(search)
                   : error_set(search->error,
                               "the AWS profile %s takes its keys from AWS_ACCESS_KEY_ID, which is "
                               "not set",
                               profile);
    bool of_container = strcasecmp(source, "EcsContainer") == 0;
    if (!of_container && strcasecmp(source, "Ec2InstanceMetadata") != 0)
        return error_set(search->error, "the AWS profile %s has the unknown credential_source '%s'",
                         profile, source);
    return take_metadata(search, of_container);
}

/* Keys in a source profile go before its own role. */
static bool take_roles(struct search *search, const char *profile)
{
    do {
        const char *parent = setting(search, profile, "source_profile"),
                   *source = setting(search, profile, "credential_source");
        if (setting(search, profile, "mfa_serial")[0])
            return refuse_login(search, profile, "mfa_serial");
        if (!parent[0] == !source[0])
            return error_set(search->error,
                             "the AWS profile %s has role_arn, and needs either source_profile or "
                             "credential_source",
                             profile);
        if (search->session->chain->role_count == ROLES_MAX)
            return error_set(search->error,
                             "the source_profile of the AWS profile %s leads in a circle", profile);
        add_role(search, (struct aws_role){setting(search, profile, "role_arn"),
                                           setting(search, profile, "external_id"),
                                           setting(search, profile, "role_session_name"),
                                           setting(search, profile, "duration_seconds")});
        if (source[0])
            return take_named_source(search, profile, source);
        profile = parent;
        if (!check_exists(search, profile))
            return false;
    } while (assumes_role(search, profile) && !setting(search, profile, "aws_access_key_id")[0]);
    enum found found = take_own(search, profile, false);
    return found == NOTHING
               ? error_set(search->error, "the source profile %s has no AWS credentials", profile)
               : found == FOUND;
}

/* The aws command would use these before the instance's role. */
static bool check_no_old_files(struct search *search)
{
    const char *const files[] = {variable("AWS_CREDENTIAL_FILE"),
                                 profile_choose("", "BOTO_CONFIG", "/etc/boto.cfg"), "~/.boto"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *text = NULL;
        if (!read_file(search, files[i], &text) ||
            (text && (!i || ini_value(search->arena, text, "Credentials", "aws_access_key_id")[0])))
            return error_set(search->error,
                             "resv does not read the old credentials file %s; move its keys to %s",
                             files[i], search->keys_file);
    }
    return true;
}

/* What the pool names comes before the variables, as an option of the command does. */
static bool find_credentials(struct search *search, const char *profile)
{
    bool by_variables = !search->provider->profile[0] && !search->provider->credentials_file[0];
    if (by_variables && variable("AWS_ACCESS_KEY_ID")[0])
        return take_variables(search);
    if (assumes_role(search, profile))
        return take_roles(search, profile);
    enum found found = take_own(search, profile, by_variables);
    if (found != NOTHING)
        return found == FOUND;
    if (!check_no_old_files(search))
        return false;
    if (search->provider->metadata_endpoint[0])
        return take_metadata(search, container_url(search->arena)[0]);
    return error_set(
        search->error,
        "there are no AWS credentials: put them in %s under [%s], set AWS_ACCESS_KEY_ID and "
        "AWS_SECRET_ACCESS_KEY, or allow \"instance_credentials\"",
        search->keys_file, profile);
}

static bool is_on(const struct search *search, const char *profile, const char *name,
                  const char *key)
{
    return strcasecmp(profile_choose("", name, setting(search, profile, key)), "true") == 0;
}

static char *endpoint_of(const struct search *search, const char *profile, const char *service,
                         const char *given, const char *name)
{
    const char *region = search->session->region;
    bool is_fips = is_on(search, profile, "AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint") &&
                   !text_starts(region, "us-gov-");
    char *usual = arena_printf(search->arena, "https://%s%s.%s.%s", service, is_fips ? "-fips" : "",
                               region, regions_aws_domain(region));
    if (is_on(search, profile, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
              "ignore_configured_endpoint_urls"))
        return profile_choose(given, NULL, usual);
    return profile_choose(
        given, name,
        profile_choose("", "AWS_ENDPOINT_URL",
                       profile_choose(setting(search, profile, "endpoint_url"), NULL, usual)));
}

static bool find_endpoints(struct search *search, const char *profile)
{
    struct session *session = search->session;
    const Provider *provider = search->provider;
    session->region = profile_choose(
        provider->region, "AWS_REGION",
        profile_choose("", "AWS_DEFAULT_REGION", setting(search, profile, "region")));
    if (!session->region[0])
        return error_set(search->error, "there is no region; give the provider \"region\"");
    if (!provider->endpoint[0] && setting(search, profile, "services")[0])
        return error_set(
            search->error,
            "resv does not read the services of the AWS profile %s; give the provider \"endpoint\"",
            profile);
    session->ca_file = profile_choose("", "AWS_CA_BUNDLE", setting(search, profile, "ca_bundle"));
    session->endpoint =
        endpoint_of(search, profile, "ec2", provider->endpoint, "AWS_ENDPOINT_URL_EC2");
    /* A pool with an endpoint on loopback never reaches out to the real STS. */
    bool is_local =
        strstr(session->endpoint, "://127.") || strstr(session->endpoint, "://localhost");
    session->chain->sts_endpoint =
        endpoint_of(search, profile, "sts", provider->auth_endpoint, "AWS_ENDPOINT_URL_STS");
    if (is_local && text_starts(session->chain->sts_endpoint, "https://sts"))
        session->chain->sts_endpoint = session->endpoint;
    return true;
}

bool aws_read_credentials(struct session *session, const Provider *provider, struct error *error)
{
    struct search search = {session, session->arena, provider,
                            profile_choose(provider->credentials_file,
                                           "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
                            .error = error};
    const char *older = variable("AWS_DEFAULT_PROFILE"),
               *profile = profile_choose(provider->profile, "AWS_PROFILE",
                                         profile_choose(older, NULL, "default"));
    session->chain = ARENA_NEW(session->arena, struct aws_chain);
    aws_set_keys(session, "", "", "");
    if (!provider->profile[0] && older[0] && !text_equal(older, profile))
        return error_set(error, "AWS_PROFILE and AWS_DEFAULT_PROFILE differ, and AWS's tools "
                                "disagree on which counts; give the provider \"profile\"");
    return read_file(&search, search.keys_file, &search.keys) &&
           read_file(&search, profile_choose("", "AWS_CONFIG_FILE", "~/.aws/config"),
                     &search.config) &&
           (text_equal(profile, "default") || check_exists(&search, profile)) &&
           find_endpoints(&search, profile) && find_credentials(&search, profile);
}
