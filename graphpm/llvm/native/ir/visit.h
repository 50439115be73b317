// The way from LLVM's pass managers into Python.
#pragma once

#include "casters.h"
#include "module.h"

namespace graphpm {

/// Takes the GIL, opens the module's session, and calls `Host(text, visit)`. That returns whether
/// it changed anything, or None if it failed and has kept its exception.
PythonPasses::Host callingPython(IRModule &Owner, llvm::Module &M, nanobind::handle Host);

/// Has a watch, if there is one, call `Hook(event)`. That returns None if it has failed.
void callPython(Watch *Asked, IRModule &Owner, llvm::Module &M, nanobind::handle Hook);

nanobind::tuple describeLoop(const std::shared_ptr<Session> &S, llvm::Loop &L);

void bindIR(nanobind::module_ &Py);
void bindEvents(nanobind::module_ &Py);

} // namespace graphpm
