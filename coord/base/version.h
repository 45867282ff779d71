#pragma once

#define RESV_VERSION "0.1.0"
