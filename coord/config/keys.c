#include "config/keys.h"

#include <sys/stat.h>
#include <zmq.h>

#include "base/files.h"
#include "base/invariant.h"

bool key_is_valid(const char *text)
{
    uint8_t bytes[32];
    size_t length = 0;
    while (text_is_word_character(text[length], ".-:+=^!/*?&<>()[]{}@%$#"))
        length++;
    return length == KEY_TEXT_LENGTH && !text[length] && zmq_z85_decode(bytes, text);
}

struct key_pair key_generate(void)
{
    struct key_pair pair;
    INVARIANT(zmq_curve_keypair(pair.public, pair.secret) == 0);
    return pair;
}

bool key_write(const char *file, const struct key_pair *pair, struct error *error)
{
    char line[KEY_TEXT_LENGTH + 2] = {[KEY_TEXT_LENGTH] = '\n'};
    memcpy(line, pair->secret, KEY_TEXT_LENGTH);
    return files_write(file, line, 0600, error);
}

bool key_read(const char *file, struct key_pair *pair, struct error *error)
{
    struct stat info;
    if (stat(file, &info) == 0 && (info.st_mode & (S_IRWXG | S_IRWXO)))
        return error_set(error,
                         "others can read or write the secret key %s (mode %o); run: chmod 600 %s",
                         file, info.st_mode & 0777, file);
    struct arena *arena = arena_create();
    const char *text = files_read_text(arena, file, 4096, error);
    bool good = text != NULL;
    if (good && !key_is_valid(text = text_trim(arena, text)))
        good = error_set(
            error,
            "%s is not a secret key; copy it again, or make a new one with 'resv peer rekey'",
            file);
    if (good) {
        memcpy(pair->secret, text, sizeof pair->secret);
        INVARIANT(zmq_curve_public(pair->public, pair->secret) == 0);
    }
    arena_destroy(arena);
    return good;
}
