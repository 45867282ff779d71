/* The domain under which a vendor's region has its hosts. */
#pragma once

const char *regions_aws_domain(const char *region);

/* NULL for a region that resv does not know. */
const char *regions_oracle_domain(const char *region);
