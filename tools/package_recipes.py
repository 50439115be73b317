"""Says how each of Debian's source packages is built with LTO, and which links are under test.

The scripts run under `bash -e` in the source tree. CC, CFLAGS, LDFLAGS and the like are set for
clang with -flto, and MAKEFLAGS for a parallel build.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import package_suites
from package_results import Command


@dataclass(frozen=True)
class Recipe:
    """One way to build and test a package."""

    name: str
    package: str
    configure: str
    build: str
    # Patterns for the outputs of the links under test, with libraries before their users. The first
    # names the link that has the package's own code, and that one must go by regions.
    links: tuple[str, ...]
    suite: Callable[[Path, bool], list[Command]]
    grain: int  # The default. A link's time grows with its number of regions.
    full_build: str = ""  # What the full suite needs as well.
    full_links: tuple[str, ...] = ()
    other_packages: tuple[str, ...] = ()  # These are unpacked in the source tree, by their names.


# libtool drops the options for linking that it does not know, unless they are part of CC.
_LIBTOOL = 'CC="$CC $LDFLAGS -Qunused-arguments" LDFLAGS='

PYTHON = Recipe(
    name="python3.11",
    package="python3.11",
    # Nearly all modules go into the interpreter. Its probes cannot read bitcode, hence NODIST.
    configure="""
        ./configure --without-ensurepip MODULE_BUILDTYPE=static OPT='-DNDEBUG -fwrapv' \\
          CFLAGS= CFLAGS_NODIST="$CFLAGS" LDFLAGS= LDFLAGS_NODIST="$LDFLAGS"
        unwanted='_ssl _hashlib _tkinter _sqlite3 _gdbm _dbm _uuid nis ossaudiodev readline'
        {
          printf '*disabled*\\n%s\\n' "$unwanted _curses _curses_panel"
          grep -vE "^(${unwanted// /|}|_testinternalcapi) " Modules/Setup.stdlib
        } >Modules/Setup.local
        make Makefile
    """,
    build="make python sharedmods oldsharedmods",
    links=("python", "build/lib.*/_ctypes.*.so"),
    suite=package_suites.python,
    grain=200,
)

SQLITE = Recipe(
    name="sqlite3",
    package="sqlite3",
    configure="./configure --disable-shared --disable-readline",
    # This goes round libtool, which would drop the choice of linker. Its tools need no LTO.
    build="""
        make sqlite3.c BCC="$CC"
        make testfixture BCC="$CC" LTLINK='$(TCC) '"$LDFLAGS"
    """,
    links=("testfixture",),
    suite=package_suites.sqlite,
    grain=100,
)

PCRE2 = Recipe(
    name="pcre2",
    package="pcre2",
    # The forked callouts of pcre2grep race with it to write, so their test often fails.
    configure=f"""
        ./configure --disable-static --enable-jit --disable-pcre2grep-callout-fork {_LIBTOOL}
    """,
    build="make",
    links=(".libs/libpcre2-*.so.*", ".libs/pcre2test", ".libs/pcre2grep", ".libs/pcre2_jit_test"),
    suite=package_suites.pcre2,
    grain=1,
)

PCRE2_ASAN = Recipe(
    name="pcre2-asan",
    package="pcre2",
    configure=f'CC="$CC -fsanitize=address"; ./configure --disable-shared {_LIBTOOL}',
    build="make pcre2test",
    links=("pcre2test",),
    suite=package_suites.pcre2test,
    grain=100,
)

LIBXML2 = Recipe(
    name="libxml2",
    package="libxml2",
    configure=f"""
        ./configure --disable-static --without-python --without-http --without-ftp \\
          --disable-maintainer-mode {_LIBTOOL}
    """,
    # testapi is 50,000 generated lines that only call the library, so it is not optimized.
    build="""
        make libxml2.la LDFLAGS=-Wl,--undefined-version
        make testapi.o CFLAGS=-O0
        make testapi testchar testdict testlimits xmllint
    """,
    links=(
        ".libs/libxml2.so.*",
        ".libs/xmllint",
        ".libs/testchar",
        ".libs/testdict",
        ".libs/testlimits",
    ),
    suite=package_suites.libxml2,
    grain=100,
)

JEMALLOC = Recipe(
    name="jemalloc",
    package="jemalloc",
    configure="./configure --disable-doc EXTRA_CFLAGS=-g0 EXTRA_CXXFLAGS=-g0",
    build=f"make build_lib_shared tests_integration {' '.join(package_suites.JEMALLOC_UNIT_TESTS)}",
    links=(
        "lib/libjemalloc.so.2",
        "test/integration/*",
        *package_suites.JEMALLOC_UNIT_TESTS,
    ),
    full_build="make tests_unit",
    full_links=("test/unit/*",),
    suite=package_suites.jemalloc,
    grain=100,
)

MUSL = Recipe(
    name="musl",
    package="musl",
    other_packages=("python3.11",),
    # The start-up code and the dynamic linker have functions that only assembly refers to, which
    # lld's own LTO would drop too.
    configure="""
        ./configure --disable-static --prefix="$PWD/root" --syslibdir="$PWD/root/lib" \\
          --enable-wrapper=no CFLAGS=-flto
        echo 'obj/crt/%.o obj/ldso/%.lo: CFLAGS_ALL += -fno-lto' >>config.mak
    """,
    # The interpreter is only there to call libc.so, so it is compiled as quickly as can be.
    build=r"""
        make install lib/musl-gcc.specs
        ln -sf ../../lib/libc.so root/lib/libc.so
        export CC="gcc -specs $PWD/lib/musl-gcc.specs" CFLAGS= LDFLAGS=
        cd python3.11
        ./configure --build="$(gcc -dumpmachine)" --without-ensurepip --with-pkg-config=no \
          MODULE_BUILDTYPE=static OPT='-DNDEBUG -fwrapv'
        unwanted='_decimal|_codecs_.*|_crypt|_testinternalcapi|ossaudiodev|_elementtree'
        grep -vE "^($unwanted) " Modules/Setup.stdlib >Modules/Setup.local
        make Makefile
        make python pybuilddir.txt
    """,
    links=("lib/libc.so",),
    suite=package_suites.musl,
    grain=1,
)

LEVELDB = Recipe(
    name="leveldb",
    package="leveldb",
    # Its CMake build needs Git submodules, and links each file of tests with the whole library.
    # Here they are one program. env_posix_test is left out, because it needs its own `main`.
    configure="",
    build=r"""
        gtest=/usr/src/googletest/googletest gmock=/usr/src/googletest/googlemock
        export CPPFLAGS="-I. -Iinclude -I$gtest/include -I$gmock/include -DLEVELDB_PLATFORM_POSIX"
        objects() { printf '%s\n' "$@" | grep -vE 'windows|posix_test|dbutil' | sed s/cc$/o/; }
        library=$(objects {db,table,util,helpers/*}/*.cc | grep -vE '_test|testutil')
        tests=$(objects {db,table,util,helpers/*,issues}/*_test.cc util/testutil.cc)
        make $library db/c_test.o
        make $tests CXXFLAGS="$CXXFLAGS "'-Dmain=main_$(*F)'
        $CXX $CPPFLAGS -I$gtest -I$gmock -c $gtest/src/gtest{-all,_main}.cc $gmock/src/gmock-all.cc
        $CXX $LDFLAGS $tests $library gtest-all.o gtest_main.o gmock-all.o -lbenchmark \
          -o leveldb_tests
        $CXX $LDFLAGS db/c_test.o $library -o c_test
    """,
    links=("leveldb_tests", "c_test"),
    suite=package_suites.leveldb,
    grain=100,
)

RECIPES = {
    recipe.name: recipe
    for recipe in (PCRE2, PCRE2_ASAN, MUSL, JEMALLOC, LEVELDB, LIBXML2, SQLITE, PYTHON)
}
