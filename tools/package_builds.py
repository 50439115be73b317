"""Builds a package once with ld.lld, and makes its links again with graphpm-ld.

The package's own build runs with `record-link` as its linker, which keeps the arguments and the
output of each link under test. So both linkers get the same bitcode and the same options, and
neither switching between them nor trying a newer graphpm compiles anything.
"""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from package_recipes import Recipe
from package_sources import HOME, PackageError, unpack

from graphpm.llvm.toolchain import find

GRAPHPM_LD = Path(sys.executable).with_name("graphpm-ld")

_CPUS = len(os.sched_getaffinity(0))
# A make that started this command, or the user's own settings, must not reach a package.
_NOT_INHERITED = (
    *("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "GRAPHPM_FLAGS", "MALLOC_CONF"),
    *("CPPFLAGS", "PYTHONPATH", "PYTHONHOME"),
)


@dataclass(frozen=True)
class Link:
    """What became of one link under graphpm-ld."""

    output: str
    merge: str  # "regions", "whole" or "failed".
    reason: str  # Why that merge was used, or the linker's error.
    regions: int = 0

    @staticmethod
    def from_report(output: str, status: int, report: str) -> "Link":
        """Reads what graphpm-ld has printed under -time-passes."""
        if status:
            errors = [line for line in report.splitlines() if "error" in line]
            return Link(output, "failed", errors[0] if errors else f"exit status {status}")
        merges = re.findall(r"^Merge: (\w+) \((.*)\)$", report, re.M)
        merge, reason = merges[-1] if merges else ("whole", "graphpm reported no merge")
        tasks = re.search(r"^Code generation: (\d+)", report, re.M)
        return Link(output, merge, reason, int(tasks[1]) if tasks and merge == "regions" else 0)


class Build:
    """A package's folder, which holds its source tree, its recorded links and its logs."""

    def __init__(self, recipe: Recipe, *, full: bool) -> None:
        self.recipe = recipe
        self.folder = HOME / recipe.name
        self.source = self.folder / "source"
        self._full = full
        self._patterns = [*recipe.links, *(recipe.full_links if full else ())]
        self._records = self.folder / "links"

    @property
    def environment(self) -> dict[str, str]:
        """The variables that the package's build and its tests run with."""
        inherited = {key: value for key, value in os.environ.items() if key not in _NOT_INHERITED}
        return inherited | {"TMPDIR": str(self.folder / "tmp"), "LC_ALL": "C.UTF-8"}

    def compile(self) -> None:
        """Fetches and builds whatever an earlier run has not."""
        if not self.source.exists():
            shutil.rmtree(self.folder, ignore_errors=True)
            unpack(self.recipe.package, self.folder / "unpacked")
            for package in self.recipe.other_packages:
                unpack(package, self.folder / "unpacked" / package)
            (self.folder / "tmp").mkdir()
            (self.folder / "unpacked").rename(self.source)
        self._run_once("configure", self.recipe.configure)
        self._run_once("build", self.recipe.build)
        if self._full and self.recipe.full_build:
            self._run_once("full-build", self.recipe.full_build)

    def outputs(self) -> list[str]:
        """Returns the outputs of the links under test, in the order of the recipe's patterns."""
        recorded, found = self._recorded(), []
        for pattern in self._patterns:
            matches = [output for output in recorded if fnmatchcase(output, pattern)]
            if not matches:
                raise PackageError(
                    f"the build linked no {pattern}; delete {self.folder} to redo it"
                )
            found += matches
        return list(dict.fromkeys(found))

    def restore_lld_outputs(self) -> None:
        """Puts what ld.lld wrote back in the source tree, with the time at which it did."""
        for output in self._recorded():
            (self.source / output).unlink(missing_ok=True)
            shutil.copy2(self._records / f"{output}.lld", self.source / output)

    def relink(self, output: str, flags: str) -> Link:
        """Makes one output again with graphpm-ld. If that fails, the output is missing."""
        recorded = os.fsdecode((self._records / f"{output}.args").read_bytes())
        cwd, *arguments = recorded.split("\0")[:-1]
        (self.source / output).unlink(missing_ok=True)
        done = subprocess.run(
            [GRAPHPM_LD, *arguments],
            cwd=cwd,
            env=self.environment | {"GRAPHPM_FLAGS": f"{flags} -time-passes"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        (self._records / f"{output}.log").write_text(done.stdout)
        return Link.from_report(output, done.returncode, done.stdout)

    def _recorded(self) -> list[str]:
        records = sorted(self._records.rglob("*.args"))
        return [str(path.relative_to(self._records).with_suffix("")) for path in records]

    def _run_once(self, step: str, script: str) -> None:
        """Runs one of the recipe's shell scripts, unless it has succeeded before."""
        stamp, log = self.folder / f"{step}.done", self.folder / f"{step}.log"
        if stamp.exists():
            return
        print(f"{self.recipe.name}: {step}, once, with its log in {log}", flush=True)
        self.restore_lld_outputs()
        # The makefiles keep this path, and must outlive the checkout.
        linker = shutil.copy(Path(__file__).with_name("record-link"), self.folder)
        variables = {
            **{"CC": find("clang"), "CXX": find("clang++"), "NM": find("llvm-nm")},
            **{"AR": find("llvm-ar"), "RANLIB": find("llvm-ranlib")},
            **dict.fromkeys(("CFLAGS", "CXXFLAGS"), "-O2 -flto"),
            "LDFLAGS": f"-flto -fuse-ld=lld --ld-path={linker}",
            "MAKEFLAGS": f"-j{_CPUS}",
            "PACKAGE_FOLDER": str(self.folder),
            "PACKAGE_LINKS": " ".join([*self.recipe.links, *self.recipe.full_links]),
            "PACKAGE_LLD": find("ld.lld"),
        }
        with log.open("w") as file:
            status = subprocess.call(
                ["bash", "-euxc", script],
                cwd=self.source,
                env=self.environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
            )
        if status:
            tail = "\n".join(log.read_text(errors="replace").splitlines()[-15:])[-3000:]
            raise PackageError(f"the {step} step failed. {log} ends:\n{tail}")
        stamp.touch()
