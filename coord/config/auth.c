#include "config/auth.h"

struct auth_config auth_config_read(struct value value)
{
    value_is_object(value, "jwt_key");
    return (struct auth_config){value_path(value_at(value, "jwt_key"), "")};
}
