#pragma once

#include <nanobind/nanobind.h>

namespace graphpm {

void bindLink(nanobind::module_ &Py);

} // namespace graphpm
