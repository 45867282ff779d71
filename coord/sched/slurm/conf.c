#include "sched/slurm/conf.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

#include "base/files.h"
#include "base/invariant.h"
#include "base/limits.h"

#define BLANKS " \t\v\f"
#define FILES_MAX 1000

struct reader {
    struct arena *arena;
    const char *main_file;
    const struct stat *output;
    struct slurm_conf *conf;
    struct error *error;
    size_t files;
    bool past_own;
};

const struct slurm_setting *slurm_conf_find(const struct slurm_conf *conf, const char *key)
{
    for (size_t i = conf->count; i > 0; i--)
        if (strcasecmp(conf->settings[i - 1].key, key) == 0)
            return &conf->settings[i - 1];
    return NULL;
}

/* Cuts off one line and those that continue it, without comments and escapes. */
static char *next_statement(struct arena *arena, char **text, size_t *line_count)
{
    struct text statement = {.arena = arena};
    for (bool continues = true; continues && *text; ++*line_count) {
        continues = false;
        for (const char *at = strsep(text, "\n"); *at && *at != '#' && !continues; at++) {
            const char *rest = at + 1 + strspn(at + 1, BLANKS);
            continues = *at == '\\' && (!*rest || (*rest == '#' && rest > at + 1));
            at += *at == '\\' && !continues;
            text_append(&statement, at, !continues);
        }
    }
    return text_string(&statement);
}

/* Cuts off KEY=VALUE. There may be blanks around the sign, and quotes around the value. */
static bool next_pair(struct arena *arena, const char **text, struct slurm_setting *pair)
{
    const char *key = *text + strspn(*text, BLANKS), *sign = strchr(key, '=');
    if (!sign)
        return false;
    const char *value = sign + 1 + strspn(sign + 1, BLANKS);
    bool is_quoted = value[0] == '"' && strchr(value + 1, '"');
    size_t length = strcspn(value + is_quoted, is_quoted ? "\"" : BLANKS);
    pair->key = arena_strndup(arena, key, strcspn(key, BLANKS "+="));
    pair->value = arena_strndup(arena, value + is_quoted, length);
    *text = value + length + (is_quoted ? 2 : 0);
    return true;
}

static void read_setting(struct reader *reader, const char *statement, const char *place)
{
    struct slurm_setting setting = {.nodes = "", .place = place, .follows_own = reader->past_own};
    if (!next_pair(reader->arena, &statement, &setting))
        return;
    for (struct slurm_setting more; next_pair(reader->arena, &statement, &more);)
        setting.nodes = strcasecmp(more.key, "Nodes") == 0 ? more.value : setting.nodes;
    ARENA_PUSH(reader->arena, reader->conf->settings, reader->conf->count, setting);
}

/* NULL unless it is an Include. A relative name leads from slurm.conf, whichever file has it. */
static char *included_file(const struct reader *reader, const char *statement)
{
    struct words words = text_split(reader->arena, statement, BLANKS);
    if (words.count < 2 || strcasecmp(words.items[0], "Include") != 0)
        return NULL;
    const struct slurm_setting *cluster = slurm_conf_find(reader->conf, "ClusterName");
    char *name = arena_strdup(reader->arena, cluster ? cluster->value : "");
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return files_beside(reader->arena, reader->main_file,
                        text_replace(reader->arena, words.items[1], "%c", name));
}

static bool begins_own(const char *text)
{
    const char *mark =
        text_starts(text, SLURM_CONF_OWN_FIRST) ? strstr(text, "'resv slurm-conf'") : NULL;
    return mark && mark < strchrnul(text, '\n');
}

/* An earlier release printed no line to mark the end, and the queue "resv" last. */
static void skip_own(char **text, size_t *line_count)
{
    for (bool is_last = false; !is_last && *text; ++*line_count) {
        const char *line = strsep(text, "\n");
        is_last =
            text_starts(line, SLURM_CONF_OWN_LAST) || text_starts(line, "PartitionName=resv ");
    }
}

static bool read_file(struct reader *reader, const char *file, int depth)
{
    struct stat info = {0};
    if (stat(file, &info) != 0 && errno == ENOENT) {
        words_add(reader->arena, &reader->conf->missing, file);
        return true;
    }
    if (depth > CONFIG_DEPTH_MAX || ++reader->files > FILES_MAX)
        return error_set(reader->error, "%s is included in a circle; remove that Include", file);
    char *text = files_read_text(reader->arena, file, CONFIG_BYTES_MAX, reader->error);
    if (!text)
        return false;
    for (size_t line_count = 0; text;) {
        if (begins_own(text)) {
            skip_own(&text, &line_count);
            reader->past_own = true;
            continue;
        }
        const char *place = arena_printf(reader->arena, "%s, line %zu", file, line_count + 1),
                   *statement = next_statement(reader->arena, &text, &line_count),
                   *included = included_file(reader, statement);
        if (!included)
            read_setting(reader, statement, place);
        else if (!read_file(reader, included, depth + 1))
            return false;
    }
    reader->past_own |= reader->output && reader->output->st_dev == info.st_dev &&
                        reader->output->st_ino == info.st_ino;
    return true;
}

bool slurm_conf_read(struct arena *arena, const char *file, const struct stat *output,
                     struct slurm_conf *conf, struct error *error)
{
    struct reader reader = {arena, file, output, conf, error, 0, false};
    *conf = (struct slurm_conf){0};
    return read_file(&reader, file, 0);
}
