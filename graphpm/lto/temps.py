"""The files of `--save-temps`, under lld's names. lld itself writes the objects."""

from collections.abc import Sequence
from pathlib import Path

from graphpm.lto.chosen import Chosen
from graphpm.lto.settings import Settings
from graphpm.serialization.files import write_file
from graphpm.tasks.whole import Output

OF_MERGE = ("combinedindex", "preopt", "internalize")  # LLVM's merge writes these.
OF_CODE = {"opt": "4", "precodegen": "5"}


def save_inputs(settings: Settings, modules: Sequence[Chosen]) -> None:
    """The resolutions, as `llvm-lto2` takes them."""
    lines = []
    for module in modules if "resolution" in settings.temps else ():
        name, symbols = module.name, module.symbols
        lines.append(f"{name}\n")
        lines += (f"-r={name},{symbol},{letters.replace('d', '')}\n" for symbol, letters in symbols)
    if lines:
        text = "".join(lines).encode(errors="surrogateescape")
        write_file(f"{settings.output}.resolution.txt", text)


def of_code(settings: Settings, outputs: Sequence[Output]) -> dict[Path, bytes]:
    return {
        Path(f"{settings.output}.{task}.{step}.{name}.bc"): output.ir or output.data
        for task, output in enumerate(outputs)
        for name, step in OF_CODE.items()
        if name in settings.temps
    }
