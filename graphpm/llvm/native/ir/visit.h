// The way from LLVM's pass managers into Python.
#pragma once

#include "casters.h"
#include "module.h"

namespace graphpm {

/// Takes the GIL, opens the module's session, and calls `Host(text, visit)`. That returns whether
/// it changed anything, or None if it failed and has kept its exception.
PythonPasses::Host callingPython(IRModule &Owner, llvm::Module &M, nanobind::handle Host);

nanobind::tuple describeLoop(const std::shared_ptr<Session> &S, llvm::Loop &L);

void bindIR(nanobind::module_ &Py);

} // namespace graphpm
