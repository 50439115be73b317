"""The names that people know functions by, and the symbols that those stand for."""

import re
from functools import lru_cache

from graphpm.llvm import _native

_OUR_MARKS = re.compile(rf"\.graphpm\.(?:id\.\w{{16}}|added)|{re.escape(_native.DIRECT_MARK)}")
_SUFFIX = re.compile(r"(?<=.)\..*", re.DOTALL)  # As in `parse.12`, or `parse.specialized.1`.
_BRACKETS = re.compile(r"<[^<>]*>|\([^()]*\)|\[abi:\w+\]")
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")


def plain(symbol: str) -> str:
    """Without what shards and regions add to tell locals apart."""
    return _OUR_MARKS.sub("", symbol)


def original(symbol: str) -> str:
    """The function that a region's private or promoted copy stands for."""
    return symbol.removesuffix(".promoted").removesuffix(".copy")


def stem(symbol: str) -> str:
    return _SUFFIX.sub("", plain(symbol))


def readable(symbol: str) -> str:
    return _native.demangle(plain(symbol))


@lru_cache(maxsize=1 << 16)
def is_known_as(symbol: str, name: str) -> bool:
    """`name` is the symbol, its demangled name, or the end of its qualified name. So `twice` and
    `demo::twice` are both `int demo::twice<int>(int)`."""
    if name in (symbol, plain(symbol), own := stem(symbol)):
        return True
    if not own.startswith(("_Z", "_R")):
        return False
    whole, wanted = _RUST_HASH.sub("", _native.demangle(own)), name.replace(" ", "")
    return any(f"::{form}".endswith(f"::{wanted}") for form in _forms(whole))


def _forms(whole: str) -> tuple[str, ...]:
    """With and without parameters and template arguments, and with no result or spaces."""
    head, operator, tail = whole.partition("operator")
    bare, count = head, 1
    while count:
        bare, count = _BRACKETS.subn("", bare)
    words = [word for word in bare.split() if word not in ("const", "volatile", "&", "&&")]
    qualified = "".join(words[-1:]) + operator + (tail.rpartition("(")[0] or tail)
    called = whole[: whole.rfind(")") + 1]
    start = called.find("(", max(called.find(qualified.rpartition("::")[2]), 0))
    forms = whole, qualified, qualified + called[start:], called[:start].rpartition(" ")[2]
    return tuple(form.replace(" ", "") for form in forms)
