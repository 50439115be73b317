"""Rewrites the LLVM in a wheel with BOLT, so that its hot code is laid out for what graphpm runs.

    python optimize.py WHEEL LIBRARY DEBIAN FOLDER

LIBRARY is the wheel's LLVM as it was linked, with its relocations. DEBIAN has the packages that
`train.py` needs, and FOLDER is for scratch files. The wheel is replaced only if the rewritten
library has made the same code of the training programs as the instrumented one.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
NAME = "libgraphpm-llvm.so"
REWRITE = (
    "-reorder-blocks=ext-tsp",
    "-reorder-functions=cdsort",
    "-split-functions",
    "-split-all-cold",
    "-split-eh",
    "-lite=1",
)


def call(*words: str | Path) -> str:
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}{Path(words[0]).name} has failed; BOLT=no skips this")
    return done.stdout


def main(wheel: Path, library: Path, debian: Path, folder: Path) -> None:
    tools = Path(call(os.environ["LLVM_CONFIG"], "--bindir").strip())
    os.environ["PATH"] = os.pathsep.join([str(tools), os.environ["PATH"]])
    shutil.rmtree(folder, ignore_errors=True)
    (programs := folder / "programs").mkdir(parents=True)
    call(sys.executable, "-m", "venv", folder / "venv")
    python, profile = folder / "venv/bin/python", folder / "profile.fdata"
    call(python, "-m", "pip", "install", wheel)
    (installed,) = folder.glob(f"venv/lib/*/site-packages/graphpm/llvm/{NAME}")

    print("Instrumenting LLVM with BOLT.")
    call(python, HERE / "train.py", "compile", debian, programs)
    instrument = f"-instrumentation-file={profile}", "-instrumentation-file-append-pid"
    call(tools / "llvm-bolt", library, "-o", installed, "-instrument", *instrument)
    print("Training it.")
    expected = call(python, HERE / "train.py", "run", programs)
    call(tools / "merge-fdata", *folder.glob(f"{profile.name}.*"), "-o", profile)

    print("Rewriting it.")
    rewritten = folder / NAME
    call(tools / "llvm-bolt", library, "-o", rewritten, f"-data={profile}", *REWRITE)
    call(tools / "llvm-strip", rewritten, "-o", installed)
    if call(python, HERE / "train.py", "run", programs) != expected:
        sys.exit("The rewritten LLVM makes other code than the original; BOLT=no skips this step")

    call(sys.executable, "-m", "wheel", "unpack", wheel, "-d", folder / "unpacked")
    (unpacked,) = (folder / "unpacked").iterdir()
    shutil.copy(installed, unpacked / "graphpm/llvm" / NAME)
    call(sys.executable, "-m", "wheel", "pack", unpacked, "-d", wheel.parent)


if __name__ == "__main__":
    main(*(Path(word).resolve() for word in sys.argv[1:]))
