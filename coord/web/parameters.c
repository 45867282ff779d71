#include "web/parameters.h"

#include "base/invariant.h"
#include "base/limits.h"
#include "base/moment.h"
#include "plan/record.h"
#include "plan/spec.h"
#include "series/series.h"

#define IDS_MAX 50

static bool read_flag(const char *text, bool *flag, struct error *error)
{
    *flag = !text[0] || text_equal(text, "1") || text_equal(text, "true");
    return *flag || text_equal(text, "0") || text_equal(text, "false") ||
           error_set(error, "write true or false");
}

static bool read_names(struct arena *arena, const char *text, struct words *names,
                       struct error *error)
{
    struct words more = text_split(arena, text, ", ");
    words_add_copies(arena, names, more);
    return more.count || error_set(error, "give at least one name");
}

static bool read_limit(const char *text, size_t *limit, struct error *error)
{
    uint64_t number = 0;
    bool good = text_to_number(text, PAGE_SIZE_MAX, &number) && number;
    *limit = number;
    return good || error_set(error, "write a whole number from 1 to %d", PAGE_SIZE_MAX);
}

static bool read_kind(const char *text, struct error *error)
{
    for (Kind kind = KIND__ADVANCE; kind <= KIND__JOB; kind++)
        if (text_equal(text, kind_name(kind)))
            return true;
    return error_set(error, "write advance, standing, maintenance or job");
}

/* The times depend on it wherever it stands. A bad one is refused in its turn. */
static struct zone find_zone(struct pairs raw)
{
    struct zone zone;
    struct error error;
    for (size_t i = 0; i < raw.names.count; i++)
        if (text_equal(raw.names.items[i], "tz") &&
            series_find_zone(raw.values.items[i], &zone, &error))
            return zone;
    return moment_utc();
}

static bool read_one(struct arena *arena, const char *name, char *text, int64_t now,
                     struct zone zone, struct parameters *parameters, struct error *error)
{
    struct record_filter *filter = &parameters->filter;
    if (text_equal(name, "users"))
        return read_names(arena, text, &filter->users, error);
    if (text_equal(name, "partitions"))
        return read_names(arena, text, &filter->partitions, error);
    if (text_equal(name, "accounts"))
        return read_names(arena, text, &parameters->accounts, error);
    if (text_equal(name, "start") || text_equal(name, "end"))
        return moment_parse(text, now, zone, name[0] == 's' ? &filter->start : &filter->end, error);
    if (text_equal(name, "state"))
        return filter_check_state(arena, filter->state = text, error);
    if (text_equal(name, "ids"))
        return read_names(arena, text, &parameters->ids, error) &&
               (parameters->ids.count <= IDS_MAX || error_set(error, "give at most %d", IDS_MAX));
    if (text_equal(name, "kind"))
        return read_kind(filter->kind = text, error);
    if (text_equal(name, "search") || text_equal(name, "queue")) {
        *(name[0] == 's' ? &filter->search : &parameters->queue) = text;
        return spec_check_text(name, text, NAME_LENGTH_MAX, error);
    }
    if (text_equal(name, "by"))
        return usage_parse_period(text, &parameters->by, error);
    if (text_equal(name, "tz"))
        return series_find_zone(text, &zone, error);
    if (text_equal(name, "limit"))
        return read_limit(text, &parameters->limit, error);
    if (text_equal(name, "cursor"))
        return !text[0] || list_cursor_parse(arena, text, &parameters->cursor) ||
               error_set(error, "give the \"next\" of the page before, as it is");
    return read_flag(text,
                     text_equal(name, "past")       ? &parameters->past
                     : text_equal(name, "foreign")  ? &parameters->foreign
                     : text_equal(name, "commands") ? &parameters->commands
                     : text_equal(name, "complete") ? &parameters->complete
                                                    : &parameters->allow_partial,
                     error);
}

bool parameters_read(struct arena *arena, struct pairs raw, const char *known, bool is_strict,
                     int64_t now, struct parameters *parameters, struct error *error)
{
    struct words names = text_split(arena, known, " ");
    *parameters = (struct parameters){.by = USAGE_BY_MONTH, .limit = PAGE_SIZE_DEFAULT};
    struct zone zone = words_have(names.items, names.count, "tz") ? find_zone(raw) : moment_utc();
    for (size_t i = 0; i < raw.names.count; i++) {
        const char *name = text_replace(arena, raw.names.items[i], "-", "_");
        parameters->bad_name = name;
        if (words_have(names.items, names.count, name)) {
            if (!read_one(arena, name, text_shorten(arena, raw.values.items[i], 65536), now, zone,
                          parameters, error))
                return error_prefix(error, "bad parameter '%s': ", name);
        } else if (is_strict && name[0] != '_') {
            return error_set(error, "there is no parameter '%s' here; this path takes %s",
                             text_shorten(arena, name, 60),
                             names.count ? text_join(arena, names.items, names.count, ", ")
                                         : "none");
        }
    }
    bool is_in_order = !parameters->filter.end || parameters->filter.end > parameters->filter.start;
    parameters->bad_name = is_in_order ? NULL : "end";
    return is_in_order || error_set(error, "the parameter 'end' is not after 'start'");
}
