#pragma once

#define RESV_VERSION "0.2.0"
