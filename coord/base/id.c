#include "base/id.h"

#include <stdlib.h>

#include "base/text.h"

bool id_is_peer_name(const char *name)
{
    size_t length = 0;
    while (text_is_word_character(name[length], length ? "-_" : ""))
        length++;
    return length && length <= PEER_NAME_MAX && !name[length] && !text_is_digit(name[0]);
}

bool id_parse(const char *text, struct id *id)
{
    if (!text[0] || !strchr("RSMJ", text[0]) || text[1] == '0')
        return false;
    size_t digits = strspn(text + 1, "0123456789");
    if (digits == 0 || digits > 18 || text[1 + digits] != '.')
        return false;
    const char *issuer = text + digits + 2;
    if (!id_is_peer_name(issuer))
        return false;
    if (id) {
        *id = (struct id){.letter = text[0], .number = strtoull(text + 1, NULL, 10)};
        memcpy(id->issuer, issuer, strlen(issuer));
    }
    return true;
}

bool id_of_native(const char *tag, char text[ID_LENGTH_MAX + 1])
{
    const char *dot = strchr(tag, '.');
    size_t length = dot ? (size_t)(dot + 1 - tag) + strcspn(dot + 1, ".") : 0;
    if (length > ID_LENGTH_MAX)
        return false;
    memcpy(text, tag, length);
    text[length] = '\0';
    return id_parse(text, NULL);
}
