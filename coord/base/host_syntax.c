#include "base/host_syntax.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/invariant.h"

static const char SEPARATORS[] = ", \t\r\n";
static const char DIGITS[] = "0123456789";

static size_t spelled_length(uint64_t value, size_t width)
{
    size_t length = 1;
    for (uint64_t rest = value / 10; rest; rest /= 10)
        length++;
    return MAX(length, width);
}

static size_t read_number(const char **at, uint64_t *value)
{
    *at += strspn(*at, " ");
    size_t width = strspn(*at, DIGITS);
    if (width == 0 || width > HOST_DIGITS_MAX)
        return 0;
    *value = strtoull(*at, NULL, 10);
    *at += width;
    *at += strspn(*at, " ");
    return width;
}

static bool read_range(const char **at, struct host_numbers *range, struct error *error)
{
    if (!(range->width = read_number(at, &range->low)))
        return error_set(error, "brackets hold numbers and ranges, as in n[01-10,15]");
    range->high = range->low;
    if (**at != '-')
        return true;
    ++*at;
    size_t width = read_number(at, &range->high);
    if (!width)
        return error_set(error, "a range needs an end, as in n[01-10]");
    if (range->high < range->low)
        return error_set(error, "the range runs backwards; write %0*" PRIu64 "-%0*" PRIu64,
                         (int)width, range->high, (int)range->width, range->low);
    if (width > spelled_length(range->high, range->width))
        return error_set(error, "the ends of a range are padded differently; pad both, as in "
                                "n[01-09], or neither");
    return true;
}

static bool read_brackets(struct arena *arena, const char **at, struct host_pattern *pattern,
                          struct host_segment *segment, struct error *error)
{
    uint64_t count = 0;
    size_t widest = 0;
    do {
        struct host_numbers range = {0};
        ++*at;
        if (!read_range(at, &range, error))
            return false;
        ARENA_PUSH(arena, segment->ranges, segment->range_count, range);
        count += range.high - range.low + 1;
        widest = MAX(widest, spelled_length(range.high, range.width));
        if (count > HOSTS_MAX || count * pattern->names > HOSTS_MAX)
            return error_set(error, "it has more than %d hosts", HOSTS_MAX);
    } while (**at == ',');
    if (**at != ']')
        return error_set(error, **at ? "brackets hold numbers and ranges, as in n[01-10,15]"
                                     : "a '[' is not closed");
    ++*at;
    pattern->names *= count;
    pattern->longest += widest;
    return true;
}

static bool read_pattern(struct arena *arena, const char **at, struct host_pattern *pattern,
                         struct error *error)
{
    if (**at == '-')
        return error_set(error, "a host name cannot start with '-'; ranges go in brackets");
    for (;;) {
        struct host_segment *segment = &pattern->segments[pattern->count++];
        *segment = (struct host_segment){.literal = *at};
        while (text_is_word_character(**at, "-_."))
            ++*at;
        segment->length = (size_t)(*at - segment->literal);
        pattern->longest += segment->length;
        if (**at != '[')
            break;
        if (pattern->count > HOST_BRACKETS_MAX)
            return error_set(error, "a name has more than %d brackets", HOST_BRACKETS_MAX);
        if (!read_brackets(arena, at, pattern, segment, error))
            return false;
    }
    if (**at == ']')
        return error_set(error, "a ']' has no '['");
    if (**at && !strchr(SEPARATORS, **at))
        return error_set(error, "a host name cannot contain '%c'; separate hosts with commas",
                         **at);
    if (pattern->longest > HOST_NAME_LENGTH_MAX)
        return error_set(error, "a name is longer than %d characters", HOST_NAME_LENGTH_MAX);
    return true;
}

size_t host_spell_number(char *out, uint64_t value, size_t width)
{
    size_t length = spelled_length(value, width);
    for (size_t i = length; i--; value /= 10)
        out[i] = DIGITS[value % 10];
    return length;
}

bool host_list_has_more(const char **at)
{
    return *(*at += strspn(*at, SEPARATORS)) != '\0';
}

bool host_pattern_read(struct arena *arena, const char **at, struct host_pattern *pattern,
                       struct error *error)
{
    const char *start = *at;
    pattern->count = pattern->longest = 0;
    pattern->names = 1;
    return read_pattern(arena, at, pattern, error) ||
           error_prefix(error, "bad host list '%s': ", text_shorten(arena, start, 60));
}

bool host_list_check_size(uint64_t names, uint64_t bytes, struct error *error)
{
    return (names <= HOSTS_MAX && bytes <= HOST_BYTES_MAX) ||
           error_set(error, "a host list can have at most %d hosts, and %d MB of names", HOSTS_MAX,
                     HOST_BYTES_MAX >> 20);
}

static size_t digit_count(const char *text)
{
    size_t count = 0;
    while (text_is_digit(text[count]))
        count++;
    return count;
}

int host_compare_names(const char *a, const char *b)
{
    while (*a || *b) {
        if (text_is_digit(*a) && text_is_digit(*b)) {
            size_t left = digit_count(a), right = digit_count(b);
            int order = left != right ? (left < right ? -1 : 1) : memcmp(a, b, left);
            if (order)
                return order;
            a += left;
            b += right;
        } else if (*a != *b) {
            return (unsigned char)*a - (unsigned char)*b;
        } else {
            a++;
            b++;
        }
    }
    return 0;
}
