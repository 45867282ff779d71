#include "plan/selector.h"

#include <errno.h>
#include <stdlib.h>

#include "base/invariant.h"

#define LABEL_NAME_MAX 63
#define LABEL_PREFIX_MAX 253
#define SPACE " \t\r\n"

static bool is_name(const char *text, size_t length, size_t most, const char *others)
{
    for (size_t i = 0; i < length; i++)
        if (!text_is_word_character(text[i], i && i + 1 < length ? others : ""))
            return false;
    return length && length <= most;
}

bool label_check(const char *key, const char *value, struct error *error)
{
    const char *slash = strchr(key, '/'), *name = slash ? slash + 1 : key;
    if (!is_name(name, strlen(name), LABEL_NAME_MAX, "-_.") ||
        (slash && !is_name(key, (size_t)(slash - key), LABEL_PREFIX_MAX, "-.")))
        return error_set(
            error,
            "bad key '%.80s': use 1 to 63 letters and digits, with '-', '_' or '.' between them",
            key);
    if (value[0] && !is_name(value, strlen(value), LABEL_NAME_MAX, "-_."))
        return error_set(
            error,
            "bad value '%.80s': use up to 63 letters and digits, with '-', '_' or '.' between them",
            value);
    return true;
}

struct lexer {
    struct arena *arena;
    const char *at;
};

static char *take_word(struct lexer *lexer)
{
    lexer->at += strspn(lexer->at, SPACE);
    size_t length = strcspn(lexer->at, SPACE ",()=!<>");
    lexer->at += length;
    return arena_strndup(lexer->arena, lexer->at - length, length);
}

static bool take_mark(struct lexer *lexer, const char *mark)
{
    lexer->at += strspn(lexer->at, SPACE);
    bool found = text_starts(lexer->at, mark);
    lexer->at += found ? strlen(mark) : 0;
    return found;
}

static bool to_integer(const char *text, long long *number)
{
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return text[0] && !*end && !errno;
}

static bool parse_set(struct lexer *lexer, struct requirement *requirement, struct error *error)
{
    const char *word = take_word(lexer);
    if (!word[0])
        return true;
    requirement->test = text_equal(word, "in") ? TEST_IN : TEST_NOT_IN;
    if ((!text_equal(word, "in") && !text_equal(word, "notin")) || !take_mark(lexer, "("))
        return error_set(error,
                         "after '%.80s' comes =, !=, <, >, 'in (a,b)', 'notin (a,b)' or a comma",
                         requirement->key);
    do
        words_add(lexer->arena, &requirement->values, take_word(lexer));
    while (take_mark(lexer, ","));
    return take_mark(lexer, ")") ||
           error_set(error, "a list has commas between its values, and ends with ')'");
}

static bool parse_requirement(struct lexer *lexer, struct requirement *requirement,
                              struct error *error)
{
    static const struct {
        const char *mark;
        unsigned test;
    } marks[] = {
        {"==", TEST_IN}, {"=", TEST_IN}, {"!=", TEST_NOT_IN}, {">", TEST_ABOVE}, {"<", TEST_BELOW}};
    requirement->test = take_mark(lexer, "!") ? TEST_ABSENT : TEST_EXISTS;
    requirement->key = take_word(lexer);
    if (!label_check(requirement->key, "", error))
        return false;
    if (take_mark(lexer, ">=") || take_mark(lexer, "<="))
        return error_set(error, "there is no >= or <=; for 'at least 4' write %s>3",
                         requirement->key);
    for (size_t i = 0; requirement->test == TEST_EXISTS && i < COUNT_OF(marks); i++) {
        if (take_mark(lexer, marks[i].mark)) {
            requirement->test = marks[i].test;
            words_add(lexer->arena, &requirement->values, take_word(lexer));
        }
    }
    if (requirement->test == TEST_EXISTS && !parse_set(lexer, requirement, error))
        return false;
    for (size_t i = 0; i < requirement->values.count; i++)
        if (!label_check(requirement->key, requirement->values.items[i], error))
            return false;
    long long number;
    return requirement->test < TEST_ABOVE || to_integer(requirement->values.items[0], &number) ||
           error_set(error, "< and > take a whole number with no unit, and '%.80s' is none",
                     requirement->values.items[0]);
}

bool selector_parse(struct arena *arena, const char *text, struct selector *selector,
                    struct error *error)
{
    struct lexer lexer = {arena, text};
    *selector = (struct selector){0};
    if (!text[strspn(text, SPACE)])
        return true;
    do {
        const char *start = lexer.at;
        struct requirement requirement = {0};
        if (!parse_requirement(&lexer, &requirement, error))
            return error_prefix(error, "bad selector '%.80s': ", text);
        requirement.text =
            text_trim(arena, arena_strndup(arena, start, (size_t)(lexer.at - start)));
        ARENA_PUSH(arena, selector->items, selector->count, requirement);
    } while (take_mark(&lexer, ","));
    return !*lexer.at ||
           error_set(error,
                     "bad selector '%.80s': a comma, which means 'and', is missing before '%.40s'",
                     text, lexer.at);
}

static bool is_met(const struct requirement *requirement, struct words labels)
{
    size_t length = strlen(requirement->key);
    bool found = false;
    for (size_t i = 0; i < labels.count && !found; i++) {
        const char *label = labels.items[i];
        if (!text_starts(label, requirement->key) || (label[length] && label[length] != '='))
            continue;
        const char *value = label + length + (label[length] == '=');
        long long has, bound;
        if (requirement->test <= TEST_ABSENT)
            found = true;
        else if (requirement->test <= TEST_NOT_IN)
            found = words_have(requirement->values.items, requirement->values.count, value);
        else if (to_integer(value, &has) && to_integer(requirement->values.items[0], &bound))
            found = requirement->test == TEST_ABOVE ? has > bound : has < bound;
    }
    return found != (requirement->test == TEST_ABSENT || requirement->test == TEST_NOT_IN);
}

const struct requirement *selector_unmet(const struct selector *selector, struct words labels)
{
    for (size_t i = 0; i < selector->count; i++)
        if (!is_met(&selector->items[i], labels))
            return &selector->items[i];
    return NULL;
}

bool preference_parse(struct arena *arena, const char *text, uint32_t *weight,
                      struct selector *selector, struct error *error)
{
    const char *colon = strchr(text, ':');
    uint64_t number = 1;
    if (colon &&
        (!text_to_number(text_trim(arena, arena_strndup(arena, text, (size_t)(colon - text))), 100,
                         &number) ||
         !number))
        return error_set(
            error, "bad preference '%.80s': the weight before the colon is from 1 to 100", text);
    *weight = (uint32_t)number;
    return selector_parse(arena, colon ? colon + 1 : text, selector, error) &&
           (selector->count ||
            error_set(error, "a preference is empty; write one such as 10:gpu=a100"));
}

bool toleration_parse(struct arena *arena, const char *text, struct taint *toleration,
                      struct error *error)
{
    static const char *const effects[] = {"", "PreferNoSchedule", "NoSchedule", "NoExecute"};
    char *effect = text_trim(arena, text);
    toleration->value = strsep(&effect, ":");
    toleration->key = strsep(&toleration->value, "=");
    toleration->effect = TAINT_ANY;
    while (effect && !text_equal(effects[toleration->effect], effect))
        if (++toleration->effect == COUNT_OF(effects))
            return error_set(
                error, "bad taint '%.80s': the effect is NoSchedule, PreferNoSchedule or NoExecute",
                text);
    if (text_equal(toleration->key, "*") && !toleration->value) {
        toleration->key = "";
        return true;
    }
    return label_check(toleration->key, toleration->value ? toleration->value : "", error) ||
           error_prefix(error, "bad taint '%.80s': ", text);
}

bool taint_parse(struct arena *arena, const char *text, struct taint *taint, struct error *error)
{
    if (!toleration_parse(arena, text, taint, error))
        return false;
    taint->value = taint->value ? taint->value : "";
    return (taint->key[0] && taint->effect != TAINT_ANY) ||
           error_set(error,
                     "bad taint '%.80s': write key[=value]:Effect, as in big=true:NoSchedule",
                     text);
}

bool toleration_matches(const struct taint *toleration, const struct taint *taint)
{
    return (toleration->effect == TAINT_ANY || toleration->effect == taint->effect) &&
           (!toleration->key[0] || text_equal(toleration->key, taint->key)) &&
           (!toleration->value || text_equal(toleration->value, taint->value));
}
