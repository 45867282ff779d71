#include "doctor/checks.h"

static void add(struct doctor *doctor, struct finding finding)
{
    ARENA_PUSH(doctor->arena, doctor->findings.items, doctor->findings.count, finding);
    doctor->findings.problem_count += finding.cure != NULL;
}

void doctor_report(struct doctor *doctor, const char *code, const char *cure, const char *format,
                   ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(doctor, (struct finding){code, arena_vprintf(doctor->arena, format, arguments), cure});
    va_end(arguments);
}

void doctor_note(struct doctor *doctor, const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(doctor, (struct finding){code, arena_vprintf(doctor->arena, format, arguments)});
    va_end(arguments);
}

json_object *doctor_render(const struct doctor_findings *findings)
{
    json_object *json = json_object_new_object();
    json_object *problems = json_put_array(json, "problems"),
                *notes = json_put_array(json, "notes");
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        json_object *item = json_add_object(finding->cure ? problems : notes);
        json_put_text(item, "code", finding->code);
        json_put_text(item, finding->cure ? "problem" : "note", finding->text);
        if (finding->cure)
            json_put_text(item, "cure", finding->cure);
    }
    return json;
}
