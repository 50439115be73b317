#pragma once

#include <nanobind/nanobind.h>

namespace graphpm {

void bindRegions(nanobind::module_ &Py);

} // namespace graphpm
