#include "cloud/xml.h"

#include <expat.h>

struct builder {
    struct arena *arena;
    struct element *open;
};

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct builder *builder = context;
    struct element *element = ARENA_NEW(builder->arena, struct element), *parent = builder->open;
    *element = (struct element){
        arena_strdup(builder->arena, name), {.arena = builder->arena}, .parent = parent};
    *(parent->last ? &parent->last->next : &parent->first) = element;
    builder->open = parent->last = element;
}

static void on_end(void *context, const char *name)
{
    (void)name;
    struct builder *builder = context;
    builder->open = builder->open->parent;
}

static void on_text(void *context, const char *text, int length)
{
    struct element *open = ((struct builder *)context)->open;
    if (!open->first)
        text_append(&open->text, text, (size_t)length);
}

struct element *xml_parse(struct arena *arena, const char *text)
{
    struct element *document = ARENA_NEW(arena, struct element);
    struct builder builder = {arena, document};
    XML_Parser parser = XML_ParserCreate(NULL);
    XML_SetUserData(parser, &builder);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    bool good = XML_Parse(parser, text, (int)strlen(text), 1) == XML_STATUS_OK;
    XML_ParserFree(parser);
    return good ? document->first : NULL;
}

struct element *xml_find(const struct element *from, const char *path)
{
    size_t length = strcspn(path, "/");
    for (struct element *child = from ? from->first : NULL; child; child = child->next)
        if (strncmp(child->name, path, length) == 0 && !child->name[length])
            return path[length] ? xml_find(child, path + length + 1) : child;
    return NULL;
}

char *xml_text(const struct element *from, const char *path)
{
    const struct element *element = xml_find(from, path);
    return element ? text_string(&element->text) : "";
}
