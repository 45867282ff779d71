/* The EC2 provider's two halves: ec2_keys.c finds credentials, and ec2.c makes the calls. */
#pragma once

#include "cloud/provider_call.h"

bool ec2_read_credentials(struct session *session, const Provider *provider, struct error *error);

/* Asks the container's or the instance's endpoint if the files had none, then calls ec2_read_image.
 */
void ec2_sign_in(struct provider_call *call);
void ec2_read_image(struct provider_call *call);
