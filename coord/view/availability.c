#include "view/availability.h"

#include "plan/record.h"

json_object *render_availability(struct arena *arena, Slot *const *slots, size_t count)
{
    json_object *json = json_object_new_array();
    for (size_t i = 0; i < count; i++) {
        json_object *item = json_add_object(json);
        json_put_time(arena, item, "start", slots[i]->start);
        json_put_time(arena, item, "end", slots[i]->end);
        json_put_number(item, "node_count", slot_node_count(slots[i]));
        json_put(item, "node_counts", render_node_counts(slots[i]));
        json_put_counts(arena, item, "licenses", slot_licenses(arena, slots[i]));
    }
    return json;
}
