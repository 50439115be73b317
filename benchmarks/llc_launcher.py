"""Compiles one file of LLVM for `llc.py`, as CMake's compiler launcher.

Parsing is most of a compile. So LLVM's common headers are precompiled, and each file's IR is kept
as it is before any pass, from which an object for ThinLTO can be made without parsing it again.
"""

import fcntl
import hashlib
import re
import subprocess
import sys
from pathlib import Path

_SUPPORT = """ADT/APFloat ADT/DenseSet ADT/MapVector ADT/SetVector ADT/SmallSet ADT/SmallString
    ADT/StringExtras ADT/StringMap Support/CommandLine Support/Debug Support/Error
    Support/FormatVariadic Support/MemoryBuffer Support/raw_ostream TargetParser/Triple"""
_IR = f"""{_SUPPORT} ADT/Statistic Analysis/AliasAnalysis Analysis/LoopInfo
    Analysis/TargetLibraryInfo Analysis/TargetTransformInfo Analysis/ValueTracking
    IR/DebugInfoMetadata IR/DiagnosticInfo IR/Dominators IR/IRBuilder IR/IntrinsicInst IR/Module
    IR/PassManager InitializePasses Pass"""
_CODEGEN = f"""{_IR} CodeGen/MachineFrameInfo CodeGen/MachineFunctionPass
    CodeGen/MachineInstrBuilder CodeGen/MachineRegisterInfo CodeGen/TargetInstrInfo
    CodeGen/TargetLowering CodeGen/TargetSubtargetInfo MC/MCContext Target/TargetMachine"""
_HEADERS = {  # By a pattern of the source's path.
    r"/lib/(CodeGen/|Target/X86/(GISel/)?X86\w+\.cpp)": _CODEGEN,
    r"/lib/(Analysis|Transforms|IR|Passes|Bitcode|AsmParser|Frontend)/": _IR,
    r"\.cpp$": _SUPPORT,
}


def optimize(clang: str, parsed: Path, lto: str, output: Path) -> None:
    flags = "-O2", "-ffunction-sections", "-fdata-sections", lto
    subprocess.run([clang, *flags, "-c", "-x", "ir", parsed, "-o", output], check=True)


def _precompiled(flags: list[str], headers: str) -> Path:
    """One for each list of headers and of flags. The first compile that needs it makes it."""
    name = hashlib.sha256(repr([[f for f in flags if f[:2] != "-I"], headers]).encode()).hexdigest()
    source, output = Path(f"{name}.h").absolute(), Path(f"{name}.pch")
    with Path(f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            source.write_text("".join(f'#include "llvm/{one}.h"\n' for one in headers.split()))
            how = "-fpch-instantiate-templates", "-x", "c++-header"
            subprocess.run([*flags, *how, source, "-o", output], check=True)
    return output


def main(command: list[str]) -> None:
    output, source = (command[command.index(flag) + 1] for flag in ("-o", "-c"))
    parse = [*command, "-Xclang", "-disable-llvm-passes"]
    headers = next((own for pattern, own in _HEADERS.items() if re.search(pattern, source)), "")
    flags = command[: command.index("-MD")]
    included = ["-include-pch", str(_precompiled(flags, headers))] if headers else []
    # A few files have names of their own that clash with those headers'.
    if subprocess.run([*parse, *included], capture_output=True, check=False).returncode:
        subprocess.run(parse, check=True)
    optimize(command[0], Path(output).replace(f"{output}.parsed"), "-flto", Path(output))


if __name__ == "__main__":
    main(sys.argv[1:])
