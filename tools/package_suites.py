"""Says which of each package's tests are run.

Each function takes the built source tree, and whether to run the full suite or the default part.
No test may reach the network, so those that try are left out of both.
"""

import re
from pathlib import Path

from package_results import Command, junit, lines_like

_PYTHON_MODULES = """
    abc array ast audioop augassign base64 baseexception bigaddrspace binascii binop bisect bool
    builtin bytes call cmath class code codeccallbacks codecencodings_cn codecencodings_jp codecs
    collections compare compile complex contains context contextlib copy coroutines csv ctypes
    dataclasses decimal decorators defaultdict deque descr dict dictcomps dictviews dis enum
    enumerate except_star exception_group exceptions fcntl fileio finalization float format
    fractions frame fstring funcattrs functools gc generators genericalias genexps grammar hash
    heapq index int isinstance iter itertools json keywordonlyarg list listcomps long marshal math
    memoryio memoryview mmap module named_expressions opcodes operator ordered_dict patma peepholer
    pickle positional_only_arg pow property pyexpat raise random range re richcmp scope set slice
    sort string_literals strtod struct structseq super symtable syntax sys_setprofile sys_settrace
    time tuple types typing ucn unary unicode unpack weakset with xml_etree_c yield_from zlib
""".split()
# These are mostly tests of the C library, through thin wrappers.
_PYTHON_LIBC_MODULES = """
    _locale c_locale_coercion cmath complex errno fcntl file fileio float fork1 glob grp locale math
    mmap os posix pwd resource select shutil stat strftime strptime tempfile thread threading_local
    time
""".split()
_PYTHON_NETWORK = re.compile(
    r"net$|socket|ssl|http|urllib|(ftp|imap|pop|nntp|telnet)lib|smtp|xmlrpc|asyncio|asyncore"
    r"|asynchat|logging|robotparser|wsgiref|timeout|pydoc|webbrowser|multiprocessing|ensurepip"
    r"|venv|uuid|email|support|distutils|sax|idle"
)

_SQLITE_FILES = """
    aggnested alter altertab analyze attach auth autoinc between bind blob btree01 cast check
    coalesce collate1 collate2 conflict createtab cse date delete distinct e_createtable e_expr
    e_insert e_select expr fkey1 fkey2 func func2 gencol1 hook in incrblob index index2 insert
    insert2 intpkey join join2 json101 json102 like limit minmax misc1 misc2 notnull null orderby1
    pragma printf returning1 rowid rowvalue savepoint select1 select2 select3 select4 select5
    select6 select7 subquery substr table tkt1443 trans trigger1 trigger2 types unique update
    upsert1 vacuum view vtab1 wal where where2 window1 window2 window3 with1 with2 without_rowid1
""".split()

# These wait, or write gigabytes.
_LEVELDB_SLOW = """
    DBTest.MultiThreaded DBTest.Randomized DBTest.SparseMerge DBTest.GetEncountersEmptyLevel
    DBTest.RepeatedWritesToSameKey DBTest.HiddenValuesAreRemoved DBTest.ApproximateSizes*
    AutoCompactTest.* Issue178.* Issue320.* SkipTest.Concurrent?* Harness.Randomized*
""".split()

_LIBXML2_MODULES = """
    HTMLparser HTMLtree SAX2 c14n catalog chvalid debugXML dict encoding entities hash list parser
    parserInternals pattern relaxng schemasInternals schematron tree uri valid xinclude xmlIO
    xmlautomata xmlerror xmlmodule xmlreader xmlregexp xmlsave xmlschemas xmlschemastypes xmlstring
    xmlunicode xmlwriter xpath xpathInternals xpointer
""".split()
_XMLLINT_OPTIONS = (
    *("", "--format", "--c14n", "--debug", "--sax", "--sax1", "--push", "--copy"),
    *("--stream --debug", "--walker --debug", "--encode UTF-16", "--encode ISO-8859-1"),
    "--xpath '//*[position() mod 7 = 1][contains(@name, \"ml\") or count(*) > 2]/@* | //title'",
)


def python(source: Path, full: bool) -> list[Command]:
    """regrtest, with one process for each module."""
    return _regrtest(".", _python_modules(source) if full else _PYTHON_MODULES)


def sqlite(source: Path, full: bool) -> list[Command]:
    """The Tcl tests. The full suite is the one that `make tcltest` runs."""
    reader = lines_like(r"^(?:! )?(?P<name>\S+?)(?:\.\.\.)? (?P<outcome>Ok$|got:)", "Ok", "got:")
    files = ["veryquick"] if full else _SQLITE_FILES
    return [
        Command(f"./testfixture test/{name}.test --verbose=1", reader, name=name) for name in files
    ]


def pcre2(source: Path, full: bool) -> list[Command]:
    """All of `make check`. Each numbered test compares hundreds of matches with a file."""
    return [*pcre2test(source, full), Command("./RunGrepTest"), Command("./pcre2_jit_test")]


def pcre2test(source: Path, full: bool) -> list[Command]:
    """The numbered tests, less the three that are only for 16-bit and 32-bit code units."""
    return [Command(f"./RunTest {n}") for n in range(27) if n not in (11, 12, 13)]


def libxml2(source: Path, full: bool) -> list[Command]:
    """The test programs that need no documents, because Debian's archive has none.

    In their place, xmllint processes the package's manual, and must print the same.
    """
    programs = [f"testapi {name}" for name in _LIBXML2_MODULES] + ["testchar"]
    programs += ["testdict", "testlimits"] if full else []
    xmllint = [f"{options} doc/libxml2-api.xml doc/*_man.xml" for options in _XMLLINT_OPTIONS]
    xmllint += [f"--html {options} doc/*.html" for options in ("", "--push", "--sax", "--xmlout")]
    return [
        *(Command(f"./{program}") for program in programs),
        *(Command(f"./xmllint --nonet {words}", same_output=True) for words in xmllint),
    ]


JEMALLOC_UNIT_TESTS = ("test/unit/mallctl", "test/unit/tsd", "test/unit/fork")


def jemalloc(source: Path, full: bool) -> list[Command]:
    """The integration tests, and the unit tests, each of which links all of jemalloc again."""
    patterns = ["test/integration/*.c", "test/integration/cpp/*.cpp"]
    patterns += ["test/unit/*.c"] if full else [f"{name}.c" for name in JEMALLOC_UNIT_TESTS]
    sources = [path for pattern in patterns for path in sorted(source.glob(pattern))]
    # The configuration leaves some tests out. A program that failed to link still has its object.
    built = [path.with_suffix("") for path in sources if path.with_suffix(".o").exists()]
    reader = lines_like(r"^(?P<name>\w+ \(.*\)): (?P<outcome>pass|skip|fail)$", "pass")
    return [Command(f"sh test/test.sh {path.relative_to(source)}", reader) for path in built]


def leveldb(source: Path, full: bool) -> list[Command]:
    """The googletest cases, and the test of the C interface."""
    reader = lines_like(r"^\[ +(?P<outcome>OK|FAILED|SKIPPED) +\] (?P<name>\S+) \(\d+ ms\)", "OK")
    chosen = "*" if full else "-" + ":".join(_LEVELDB_SLOW)
    return [
        Command(f"TEST_TMPDIR=$TMPDIR/ ./leveldb_tests --gtest_filter='{chosen}'", reader),
        Command("TEST_TMPDIR=$TMPDIR/ ./c_test"),
    ]


def musl(source: Path, full: bool) -> list[Command]:
    """musl has no tests of its own, so these are CPython's, in an interpreter that runs on it."""
    modules = _python_modules(source / "python3.11") if full else _PYTHON_LIBC_MODULES
    return _regrtest("python3.11", modules)


def _python_modules(source: Path) -> list[str]:
    names = sorted(path.stem.removeprefix("test_") for path in source.glob("Lib/test/test_*"))
    return [name for name in names if not _PYTHON_NETWORK.search(name)]


def _regrtest(folder: str, modules: list[str]) -> list[Command]:
    report = '"$TMPDIR/junit.xml"'
    return [
        Command(
            f"{folder}/python -m test test_{name} --junit-xml {report}; "
            f"status=$?; cat {report}; rm -f {report}; exit $status",
            junit,
            name=f"test_{name}",
        )
        for name in modules
    ]
