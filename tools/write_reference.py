"""Writes docs/reference/ from the docstrings, `ir.pyi` and the command line's help.

Run it with `make reference` after changing any of those; tests/documents/test_reference.py fails
until then. It reads Python's source and does not import it, because only the source has the
docstrings of attributes, and the annotations as they were written.
"""

import argparse
import ast
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from graphpm.commands import arguments
from graphpm.llvm import options

FOLDER = Path(__file__).resolve().parent.parent / "docs/reference"
WIDTH = 100

# Classes that users get from graphpm, and that have no public name. Some show only a few members.
RETURNED: Mapping[str, Sequence[str] | None] = {
    "graphpm.passes.tree.Pass": ("name", "parameters", "text", "children", "scope"),
    "graphpm.python_passes.declare.PythonPass": ("name", "__call__", "initializer", "finalizer"),
    "graphpm.python_passes.declare.Analysis": ("name", "__call__"),
    "graphpm.python_passes.program.ProgramAnalysis": ("variables", "reducer", "finalizer"),
    "graphpm.python_passes.declare.Configured": (),
    "graphpm.report.listing.Diff": (),
    "graphpm.serialization.trace.Span": None,
    "graphpm.serialization.trace.PassRun": None,
    "graphpm.serialization.trace.Change": None,
    "graphpm.serialization.trace.TaskRun": None,
    "graphpm.serialization.trace.Scaling": None,
}
KEYWORDS = {
    "Options of every run": "graphpm.api.options.RunArguments",
    "Options of the target": "graphpm.api.pipeline.CompileArguments",
    "Options of a link": "graphpm.lto.linking.LinkArguments",
    "Settings of a pass": "graphpm.python_passes.declare._PassSettings",
    "Settings of an analysis": "graphpm.python_passes.declare._FunctionAnalysisSettings",
    "Settings of a program analysis": "graphpm.python_passes.program._Settings",
}
_CONSTRUCTED = ("Pipeline", "Module", "Whole")  # Other classes' constructors are internal.
# The source's own aliases, spelt out.
_SHOWN_AS = {
    r": Unpack\[\w+\]|(?<=settings): Any": "",
    r"\bStrPath\b": "str | PathLike",
    r"\bPiece\b": "str | PythonPass | Configured",
    r"\bPlugin\b": "str | PathLike | ModuleType | PythonPass | Analysis",
    r"\bGraph\b|\bDiGraph\[\w+\]": "networkx.DiGraph",
    r"\b(Schedule|Order|Place|Progress|Hook)\b": "Callable",
    r"\b_UNLESS_LINKED\b": "...",
    r"\b_Shape\b": "CFG",
    r"\b_State\b": "ir.Instruction | ir.Block | None",
    r"Analysis\[Any\]": "Analysis",
}
# The options of the `opt` program that are not argparse's to read.
_OF_OPT = {
    "These change how the module is read": options.READING,
    "These change the pipeline, what it knows of the C library, and its profiles": options.PIPELINE,
    "These check debug info, and make the pipeline run on the whole module": options.CHECKS,
    "These write bitcode for LTO": options.WRITING,
}


@dataclass(frozen=True)
class Entry:
    """One public name, member or option."""

    name: str
    signature: str
    description: str
    members: Sequence["Entry"] = ()


@dataclass(frozen=True)
class Section:
    title: str
    introduction: str
    entries: Sequence[Entry] = field(default_factory=list)
    listed: bool = False  # Its entries are the items of a list, and have no headings of their own.


@dataclass(frozen=True)
class Page:
    title: str
    introduction: str
    sections: Sequence[Section]


# Reading Python's source.


@cache
def _source(module: str) -> ast.Module:
    spec = find_spec(module)
    assert spec and spec.origin, module
    path = Path(spec.origin)
    stub = path.with_suffix(".pyi")
    return ast.parse((stub if stub.exists() else path).read_text())


def _name(node: ast.stmt) -> str:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.AnnAssign(target=target) | ast.Assign(targets=[target]):
            return ast.unparse(target).removeprefix("self.")
    return ""


def _imports(module: str) -> dict[str, str]:
    """For each name that the module takes from graphpm's others, the module that it is from."""
    found = (node for node in ast.walk(_source(module)) if isinstance(node, ast.ImportFrom))
    ours = (node for node in found if (node.module or "").startswith("graphpm."))
    return {alias.name: node.module or "" for node in ours for alias in node.names}


def _docstring(body: Sequence[ast.stmt], node: ast.stmt) -> str:
    """That of an attribute is the string which follows it."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return ast.get_docstring(node) or ""
    match body[body.index(node) + 1 :]:
        case [ast.Expr(value=ast.Constant(value=str(text))), *_]:
            return text.strip()
    return ""


def _decorators(node: ast.stmt) -> set[str]:
    marks = node.decorator_list if isinstance(node, ast.FunctionDef) else ()
    return {re.sub(r"^\w+\.|\(.*", "", ast.unparse(mark)) for mark in marks}


def _annotation(node: ast.expr | None) -> str:
    quoted = isinstance(node, ast.Constant) and isinstance(node.value, str)
    text = ast.unparse(node) if node else ""
    return text[1:-1] if quoted else re.sub(r"\['([A-Z]\w+)'", r"[\1", text)


def _parameters(function: ast.FunctionDef) -> str:
    given = ast.parse(ast.unparse(function)).body[0]  # A copy, as its annotations are changed.
    assert isinstance(given, ast.FunctionDef)
    for one in (node for node in ast.walk(given.args) if isinstance(node, ast.arg)):
        if one.annotation:
            one.annotation = ast.Name(_annotation(one.annotation))
    text = re.sub(r"^(self|cls)(, /)?(, |$)", "", ast.unparse(given.args))
    return text.replace("=", " = ")


def _signature(name: str, same: Sequence[ast.stmt], *, marks_writable: bool) -> str:
    """`same` are the statements that define it: a getter and its setter, say, or overloads."""
    node, marks = same[0], set[str]().union(*map(_decorators, same))
    writable = "  # writable" * marks_writable
    if isinstance(node, ast.AnnAssign):
        kind = _annotation(node.annotation)
        if kind == "TypeAlias":
            return f"{name} = {_annotation(node.value)}"
        return name if kind.startswith("Literal[_") else f"{name}: {kind}{writable}"
    if not isinstance(node, ast.FunctionDef):
        return name
    if marks & {"property", "cached_property"}:
        return f"{name}: {_annotation(node.returns)}{writable * ('setter' in marks)}"
    if marks & {"function_analysis", "module_analysis"}:
        return f"{name}: Analysis[{_annotation(node.returns)}]"
    node = same[-1]  # After any overloads.
    assert isinstance(node, ast.FunctionDef)
    result = _annotation(node.returns)
    static = "static " if marks & {"staticmethod", "classmethod"} else ""
    parameters = _parameters(node)
    if "overload" in marks:  # Types are left out where they only stand for those of the overloads.
        is_stub = any(ast.unparse(one) == "overload" for one in node.decorator_list)
        parameters = re.sub(r": \w+" if is_stub else ": Any", "", parameters)
        result = "" if is_stub or result == "Any" else result
    arrow = "" if result in ("", "None") else f" -> {result}"
    return f"{static}{name}({parameters}){arrow}"


def _entry(body: Sequence[ast.stmt], name: str, *, marks_writable: bool = False) -> Entry:
    same = [node for node in body if _name(node) == name]
    signature = _signature(name, same, marks_writable=marks_writable).replace("'", '"')
    for alias, shown in _SHOWN_AS.items():
        signature = re.sub(alias, shown, signature)
    return Entry(name, signature, " ".join(filter(None, (_docstring(body, one) for one in same))))


def _members(module: str, kind: ast.ClassDef) -> Iterator[Entry]:
    """With those of its bases that have no entry of their own. A special method counts if it has
    a docstring, and an `@override` only narrows the type of what its base has described."""
    body = [
        n for n in kind.body if "override" not in map(ast.unparse, getattr(n, "decorator_list", ()))
    ]
    for base in (node for node in _source(module).body if isinstance(node, ast.ClassDef)):
        if base.name in ("Declared", "CommonSettings") and base.name in map(
            ast.unparse, kind.bases
        ):
            yield from _members(module, base)
    for node in kind.body:
        if isinstance(node, ast.FunctionDef) and node.name == "__init__":
            of_self = (one for one in node.body if ast.unparse(one).startswith(("self.", "'", '"')))
            body[:0] = of_self
    writable = module == "graphpm.ir" and "NamedTuple" not in map(ast.unparse, kind.bases)
    for name in dict.fromkeys(filter(str.isidentifier, map(_name, body))):
        entry = _entry(body, name, marks_writable=writable)
        if name[0] != "_" or (name[:2] == "__" and name != "__init__" and entry.description):
            yield entry


def describe(module: str, name: str) -> Entry:
    """The name as the module has it, wherever it is defined."""
    body = _source(module).body
    node = next((node for node in body if _name(node) == name), None)
    if node is None:
        return describe(_imports(module)[name], name)
    if not isinstance(node, ast.ClassDef):
        return _entry(body, name)
    members = list(_members(module, node))
    bases = [
        base for base in map(ast.unparse, node.bases) if base not in ("Declared", "CommonSettings")
    ]
    signature = f"class {name}" + (f"({bases[0]})" if bases and "[" not in bases[0] else "")
    if name in _CONSTRUCTED and module != "graphpm.ir":
        written = "__init__" in map(_name, node.body)
        fields = f"__init__({', '.join(member.signature for member in members)})"
        made = _entry(node.body, "__init__").signature if written else fields
        signature = made.replace("__init__", name)
    return Entry(name, signature, _docstring(body, node), members)


def _described(path: str, only: Sequence[str] | None = None) -> Entry:
    module, _, name = path.rpartition(".")
    entry = describe(module, name)
    members = {member.name: member for member in entry.members}
    return entry if only is None else replace(entry, members=[members[one] for one in only])


def _module(module: str) -> Section:
    """Its classes, and then its other names."""
    names = sorted(_imports(module), key=lambda name: (name[0].islower() or name.isupper(), name))
    introduction = ast.get_docstring(_source(module)) if module != "graphpm" else ""
    return Section(module, introduction or "", [describe(module, name) for name in names])


def python_page() -> Page:
    keywords = {title: _described(path) for title, path in KEYWORDS.items()}
    return Page(
        "Python reference",
        "This page lists every public name of `graphpm`, `graphpm.analyses` and "
        "`graphpm.schedules`. [graphpm.ir](ir.md) has a page of its own, and "
        "[Using graphpm from Python](../python.md) teaches by example.",
        [
            _module("graphpm"),
            *(Section(k, one.description, one.members, listed=True) for k, one in keywords.items()),
            Section(
                "Objects that graphpm returns",
                "You get these from the names above. Their members are stable, but the modules "
                "that define them are internal, so do not import or construct them.",
                [_described(path, only) for path, only in RETURNED.items()],
            ),
            _module("graphpm.analyses"),
            _module("graphpm.schedules"),
        ],
    )


def ir_page() -> Page:
    source = _source("graphpm.ir")
    names = [*filter(None, map(_name, source.body)), *_imports("graphpm.ir")]
    entries = [describe("graphpm.ir", name) for name in names]
    return Page(
        "IR reference",
        f"The module `graphpm.ir` is {ast.get_docstring(source)}\n\n"
        "You can assign to the members that are marked as writable. "
        "[Reading and editing IR](../ir.md) teaches by example.",
        [
            Section(
                "What arguments can be",
                "The signatures below use these names. They are for type checkers only.",
                [entry for entry in entries if entry.name[0] == "_"],
            ),
            Section("Classes", "", [entry for entry in entries if entry.name[0] != "_"]),
        ],
    )


# Reading the command line's parsers.


def _spellings(action: argparse.Action) -> list[str]:
    """A letter has one dash and a word has two, though the parser may take either."""
    names = dict.fromkeys(one.lstrip("-") for one in action.option_strings)
    usual = [("-" if len(name) == 1 else "--") + name for name in names]
    return [one for one in usual if one in action.option_strings] or list(action.option_strings)


def _options(actions: Iterable[argparse.Action]) -> list[Entry]:
    entries = []
    for action in actions:
        if isinstance(action, argparse._HelpAction | argparse._SubParsersAction):
            continue
        spellings = _spellings(action)
        value = action.metavar or (action.choices and "|".join(action.choices)) or ""
        many = "..." if action.nargs in ("*", "+") else ""
        joint = "" if spellings == ["-O"] else " "
        signature = joint.join(filter(None, (", ".join(spellings), f"{value}{many}")))
        entries.append(Entry((spellings or [signature])[0], signature, action.help or ""))
    return entries


def _command(parser: argparse.ArgumentParser, shared: dict[str, Section], about: str) -> Section:
    """The groups of options that commands share go to `shared`, so that each is listed once."""
    positional, optional, *groups = parser._action_groups
    titles = [(group.title or "").partition(",")[0] for group in groups]
    for title, group in zip(titles, groups, strict=True):
        shared[title] = Section(title.capitalize(), "", _options(group._group_actions), listed=True)
    links = [f"the [{title}](#{_anchor(title)})" for title in titles]
    listed = " and ".join(filter(None, (", ".join(links[:-1]), *links[-1:])))
    sentences = (about, parser.epilog, listed and f"It also takes {listed}.")
    own = _options([*positional._group_actions, *optional._group_actions])
    return Section(parser.prog, " ".join(filter(None, sentences)), own, listed=True)


def command_line_page() -> Page:
    top, commands = arguments.parsers(arguments.COMMANDS)
    shared: dict[str, Section] = {}
    sections = [_command(one, shared, one.description or "") for one in (top, *commands.values())]
    in_builds = (
        "This variable gives options to `graphpm-cc`, `graphpm-c++`, `graphpm-ld` and "
        "`graphpm cargo`, quoted as in a shell. `graphpm-cc` and `graphpm-c++` also take each as "
        "`-Xgraphpm=OPTION`."
    )
    sections.append(_command(arguments.flags_parser("GRAPHPM_FLAGS"), shared, in_builds))
    of_opt = []
    for purpose, own in _OF_OPT.items():
        spelt = (f"`-{name}{'=VALUE' * takes_value}`" for name, takes_value in own.items())
        of_opt.append(f"{purpose}: {', '.join(spelt)}.")
    others = (
        "Any other `-NAME` or `-NAME=VALUE` is taken for an option of LLVM's or of a C++ plugin's, "
        "such as `-inline-threshold=500`. So that a lit test can switch to `graphpm opt`, the "
        "options below mean what they do in `opt`. A link refuses those that read or write a "
        "module."
    )
    return Page(
        "Command-line reference",
        "This page lists every command and option, with the text that `--help` gives. "
        "[The command line](../command-line.md) teaches by example, and lists the other programs "
        "and the environment variables.\n\n"
        "A long option has one dash or two, and its value follows a space or an equals sign. "
        "`@FILE` stands for the arguments in that file, and every command takes `-h` or `--help`. "
        "A shard is a part of a module that one worker optimizes; see docs/architecture.md.",
        [*sections, *shared.values(), Section("LLVM's options", "\n\n".join([others, *of_opt]))],
    )


# Writing Markdown.


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def _paragraphs(text: str, first: str = "") -> str:
    """`first` starts the first line, and the others are indented by as much."""
    text = re.sub(r"\bdocs/([\w-]+\.md)", r"[docs/\1](../\1)", text)
    indent = " " * len(first)
    wrapper = textwrap.TextWrapper(WIDTH, break_long_words=False, break_on_hyphens=False)
    wrapper.subsequent_indent = indent
    filled: list[str] = []
    for paragraph in filter(None, text.split("\n\n")):
        wrapper.initial_indent = indent if filled else first
        # Markdown would take a line that starts with one of these for a list or a quotation.
        tied = re.sub(r" (?=[-+*>] |\d+\. )", "\0", " ".join(paragraph.split()))
        filled.append(wrapper.fill(tied).replace("\0", " "))
    return "\n\n".join(filled)


def _item(entry: Entry) -> str:
    signature, _, remark = entry.signature.partition("  # ")
    head = f"`{signature}`" + (f" ({remark})" if remark else "")
    return _paragraphs(f"{head}\n\n{entry.description}", "- ")


def _block(signature: str) -> str:
    """A long one gets a line for each parameter."""
    if len(signature) > WIDTH and (call := re.fullmatch(r"(\w+)\((.*)\)( -> .*)?", signature)):
        parameters = re.split(r", (?![^\[(]*[\])])", call[2])
        lines = "".join(f"    {parameter},\n" for parameter in parameters)
        signature = f"{call[1]}(\n{lines}){call[3] or ''}"
    return f"```plain\n{signature}\n```"


def _markdown(page: Page) -> Iterator[str]:
    yield "<!-- This page is generated. Edit the source, and run `make reference`. -->"
    yield f"# {page.title}"
    yield _paragraphs(page.introduction)
    for section in page.sections:
        yield f"## {section.title}"
        yield _paragraphs(section.introduction)
        for entry in section.entries:
            if section.listed:
                yield _item(entry)
                continue
            yield f"### `{entry.name}`"
            yield _block(entry.signature) if entry.signature != entry.name else ""
            yield _paragraphs(entry.description)
            yield from map(_item, entry.members)


def pages() -> dict[str, Page]:
    return {"python.md": python_page(), "ir.md": ir_page(), "command-line.md": command_line_page()}


def render(page: Page) -> str:
    return "\n\n".join(filter(None, _markdown(page))) + "\n"


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for name, page in pages().items():
        (FOLDER / name).write_text(render(page))


if __name__ == "__main__":
    main()
