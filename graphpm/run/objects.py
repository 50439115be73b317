"""Makes one object file of the several that shards produce."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from graphpm.errors import Error
from graphpm.llvm import _native, toolchain


def save(parts: Sequence[bytes], folder: Path) -> list[str]:
    paths = [folder / f"shard-{number}.o" for number in range(len(parts))]
    for path, part in zip(paths, parts, strict=True):
        path.write_bytes(part)
    return list(map(str, paths))


def combine(parts: Sequence[bytes]) -> bytes:
    """Promoted symbols become local again, so they cannot clash with another object's."""
    if len(parts) == 1:
        return parts[0]
    with tempfile.TemporaryDirectory(prefix="graphpm-") as folder:
        scratch = Path(folder)
        combined = scratch / "combined.o"
        localize = ["--wildcard", f"--localize-symbol=*{_native.PROMOTED_SUFFIX}"]
        for tool, arguments in (
            ("ld.lld", ["-r", "-o", str(combined), *save(parts, scratch)]),
            ("llvm-objcopy", [*localize, str(combined)]),
        ):
            finished = toolchain.run(tool, arguments, scratch)
            if finished.returncode:
                raise Error(f"cannot combine the shards' objects: {finished.stderr.strip()}")
        return _native.restore_symbols(combined.read_bytes(), set())
