/* The bodies of HTTP requests, by each of their readers. */
#include "form/requests.h"

#include "fuzz.h"

#define NOW 1800000000
#define READERS 6

static void read_as(const struct form *form, int reader)
{
    static const struct client client = {.horizon = 86400};
    Failure failure = FAILURE__INIT;
    if (reader == 0) {
        struct order order = form_read_order(form);
        if (!form_has_failed(form) && !order_to_create(&client, form->arena, &order, NOW, &failure))
            form_find_invalid_key(form);
    } else if (reader == 1) {
        form_read_search(form);
    } else if (reader == 2) {
        form_add(form, "dry_run", "");
        form_read_deletion(form, "UTC");
    } else {
        form_needs_series_zone(form);
        const Patch *patch = form_read_change(form, (Answer)(reader - 3), "Europe/Berlin");
        if (!form_has_failed(form))
            pb_pack(form->arena, patch);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int reader = 0; reader < READERS; reader++) {
        struct arena *arena = arena_create();
        struct text body = {.arena = arena};
        struct error error = {""};
        text_append(&body, size ? (const char *)data : "", size);
        struct form form = form_parse(arena, text_string(&body), size, NOW, &error);
        read_as(&form, reader);
        INVARIANT(!form_has_failed(&form) || error.text[0]);
        arena_destroy(arena);
    }
    return 0;
}
