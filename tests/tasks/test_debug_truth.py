"""A debugger shows no wrong value, member or path, however the program is split.

Each test compares with lld's build, which says what a debugger must at least be able to show.
"""

import os
import re
from pathlib import Path

import pytest
from links import FULL, LD, LLD, link
from support import graphpm, in_the_long_run, run, tool

pytestmark = pytest.mark.sampled(6)

APART = "__attribute__((noinline))"
GONE = "<optimized out>"
SPLITS = ["--merge=regions --grain=1", "--merge=regions", "--merge=whole --grain=1"]
versions = pytest.mark.parametrize("version", ["-gdwarf-5", in_the_long_run("-gdwarf-4")])


@pytest.fixture(params=SPLITS)
def split(request, cc, monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", request.param)


def gdb(*steps):
    """What each step prints."""
    marked = (f"-ex={one}" for step in steps for one in (step, r"echo \n@@\n"))
    command = "gdb -nx -batch -iex 'set debuginfod enabled off' \"$@\" ./out 2>&1"
    said = run("sh", "-c", command, "gdb", *marked, ok=False).out
    said = re.sub(r"Missing ELF symbol.*", GONE, said)  # As it says of an external variable.
    return [re.sub(r"^\$\d+ = ", "", part.strip()) for part in said.split("\n@@\n")[:-1]]


def by_both(inputs, ask):
    """What `ask` finds in lld's build, and in ours."""
    found = []
    for linker in (LLD, LD):
        link(*inputs, linker=linker, driver="clang++")
        found.append(ask())
    tool("llvm-dwarfdump", "--verify", "out")
    assert b"graphpm." not in Path("out").read_bytes().replace(bytes(Path.cwd()), b"")
    return found


def check_values(inputs, stop, truth):
    def ask():
        return gdb(f"break {stop}", "run", *(f"print {name}" for name in truth))[2:]

    wrong = {
        name: (ours, theirs)
        for (name, right), theirs, ours in zip(truth.items(), *by_both(inputs, ask), strict=True)
        if ours != right and (ours != GONE or theirs == right)
    }
    assert not wrong


@versions
@pytest.mark.parametrize("more", ["-Wl,--no-gc-sections", "-Wl,--gc-sections"])
@pytest.mark.usefixtures("split")
def test_variables_that_the_link_folds(cc, version, more):
    other = f"""int gain = 3, minus = -7, table[3] = {{1, 2, 3}}, large[40] = {{[39] = 9}};
        float ratio = 1.5f; double half = 0.5; long double wide = 2.5; _Bool yes = 1;
        char letter = 'x'; long big = 1L << 40; enum hue {{ red, green }} hue = green;
        int *nothing; const char *text = "hi"; struct {{ char a; int b; }} pair = {{1, 2}};
        const int fixed = 11; __thread int own = 12; int rewritten = 13;
        static int hidden = 14, flag = 15, unset; static double real = 16;
        static struct {{ int first, second; }} parts = {{17, 18}};
        void never(int n) {{ hidden = real = parts.second = n; flag = 20; unset = 1; }}
        {APART} void step(int n) {{ parts.first += n; rewritten = 13; }}
        int sum(void) {{ return gain + minus + table[1] + large[39] + ratio + half + wide + yes; }}
        int rest(void) {{ return letter + big + hue + !nothing + *text + pair.b + fixed + own; }}
        int statics(void) {{ return rewritten + hidden + flag + unset + real + parts.second; }}
        {APART} int stop(int n) {{ return printf("%d", n + parts.first); }}"""
    main = """int sum(void), rest(void), statics(void), stop(int); void step(int);
        int main(int n) { step(n); return stop(sum() + rest() + statics()); }"""
    inputs = [cc("other.c", other, FULL, version), cc("main.c", main, FULL, version), more]
    truth = {"gain": "3", "minus": "-7", "table": "{1, 2, 3}", "ratio": "1.5", "half": "0.5"}
    truth |= {"wide": "2.5", "yes": "true", "letter": "120 'x'", "big": str(1 << 40)}
    truth |= {"hue": "green", "nothing": "(int *) 0x0", "pair": "{a = 1 '\\001', b = 2}"}
    truth |= {"large": "{0 <repeats 39 times>, 9}", "fixed": "11", "own": "12", "rewritten": "13"}
    truth |= {"hidden": "14", "unset": "0", "real": "16"}
    check_values(inputs, "stop", truth)
    if "regions" in os.environ["GRAPHPM_FLAGS"]:  # LLVM's own folding spoils these.
        check_values(inputs, "stop", {"flag": "15", "parts": "{first = 18, second = 18}"})
    said = gdb("break stop", "run", "print text")[2]
    assert said == GONE or said.endswith('"hi"')


@versions
@pytest.mark.parametrize("arch", ["i386", "aarch64", "riscv64"])
def test_a_dead_variable_has_no_address_on_other_targets(cc, monkeypatch, version, arch):
    monkeypatch.setenv("GRAPHPM_FLAGS", SPLITS[0])
    target = f"--target={arch}-linux-gnu"
    other = """int gain = 3, large[40] = {[39] = 9}; static struct { int a, b; } parts = {1, 2};
        void never(int n) { parts.b = n; }
        int get(void) { return gain + large[39] + parts.b + parts.a++; }"""
    texts = {"other.c": other, "main.c": "int get(void); int _start(void) { return get(); }"}
    inputs = [cc(name, text, FULL, version, target) for name, text in texts.items()]
    link(*inputs, target, "-nostdlib", "-static")
    tool("llvm-dwarfdump", "--verify", "out")
    gain, large, parts = (
        tool("llvm-dwarfdump", "-n", n, "out").out for n in ("gain", "large", "parts")
    )
    assert "DW_AT_const_value\t(3)" in gain and "DW_AT_location" not in gain + large
    assert re.search(r"DW_OP_addrx? \w+, DW_OP_piece 0x4, DW_OP_implicit_value 0x4 0x02", parts)


@versions
@pytest.mark.parametrize("linkage", ["static", ""])
@pytest.mark.parametrize("more", ["-g", "-gpubnames"])
@pytest.mark.usefixtures("split")
def test_variables_that_are_split_or_shrunk(cc, version, linkage, more):
    if more == "-gpubnames" and "regions" in os.environ["GRAPHPM_FLAGS"]:
        pytest.skip("name indexes need the whole merge")
    text = f"""{linkage} struct {{ int id; long size; }} home = {{1, 2}};
        {linkage} short two[2] = {{3, 4}}; {linkage} int mode = 5;
        {APART} void grow(int n) {{ home.size += n; two[1] += n; }}
        {APART} void name(int n) {{ home.id += n; two[0] += n; if (n) mode = 9; }}
        {APART} int stop(void) {{ return home.id + home.size + two[0] + two[1] + mode; }}"""
    main = "void grow(int), name(int); int stop(void);"
    main += "int main(int n) { grow(n); name(n + 1); return stop(); }"
    inputs = [cc("main.c", main, FULL, version, more), cc("a.c", text, FULL, version, more)]
    check_values(inputs, "stop", {"home": "{id = 3, size = 3}", "two": "{5, 5}", "mode": "9"})


@versions
@pytest.mark.usefixtures("split")
def test_a_variable_that_is_gone_still_hides_its_namesakes(cc, version):
    other = f"""volatile int count = 1, limit = 2, calls = 3, idle = 4;
        {APART} int others(void) {{ return count + limit + calls + idle; }}"""
    text = f"""static int count = 10; int never(int n) {{ return count += n; }}
        {APART} int first(int n) {{ return printf("%d", n); }}
        {APART} int stop(int n) {{
          static const int limit = 20; static int calls = 30, idle = 40;
          idle = n; return printf("%d", limit + (calls += n)); }}"""
    main = "int others(void), first(int), stop(int);"
    main += "int main(int n) { return first(n) + others() + stop(n); }"
    files = {"other.c": other, "a.c": text, "main.c": main}
    inputs = [cc(name, text, FULL, version) for name, text in files.items()]
    check_values(inputs, "*stop", {"count": "10", "limit": "20", "calls": "30", "idle": "40"})


@versions
@pytest.mark.usefixtures("split")
def test_an_inlined_copy_finds_its_functions_statics(cc, version):
    text = f"""volatile int calls = 1, sink;
        {APART} void stop(void) {{ sink = calls; }}
        int shared(int n) {{ static int calls = 40; calls += n; stop(); return calls; }}
        int (*volatile pointer)(int) = shared;"""
    main = "int shared(int); extern int (*volatile pointer)(int);"
    main += "int main(int n) { n = shared(n) - 40; return pointer(n); }"
    link(cc("a.c", text, FULL, version), cc("main.c", main, FULL, version))
    said = gdb("break stop", "run", "up", "print calls", "continue", "up", "print calls")
    assert said[3::3] == ["41", "42"]


SHAPES = """struct Opaque; typedef long Length; extern "C" int rand();
    struct Shape { virtual int area() const = 0; virtual ~Shape() {} };
    template <int N, typename... More> struct Tile : Shape {
      int area() const override { return N * N + seed; }
      static int seed; };
    template <int N, typename... More> int Tile<N, More...>::seed = rand();
    struct Box {
      Box(Length); Box(Opaque *, Length); Length grow(Length); Length grow(Opaque *);
      Length small() const { return width; } Length tiny() const;
      struct Lid { int hinge; int open(); } lid; enum Side { left, right } side;
      union { int whole; float real; }; typedef Length Own;
      static int made; static const int most = 8; Opaque *inside; Own width; };"""


@versions
@pytest.mark.parametrize(
    "more", ["-g", "-fstandalone-debug", in_the_long_run("-gsimple-template-names")]
)
@pytest.mark.usefixtures("split")
def test_a_class_has_each_member_once(cc, version, more):
    for folder in ("one", "two"):  # As if one file were built with an installed copy.
        Path(folder).mkdir()
        Path(folder, "shapes.h").write_text(SHAPES)
    box = f"""#include "one/shapes.h"
        struct Opaque {{ int secret; }}; int Box::made = rand();
        {APART} Box::Box(Length n) : width(n) {{ made++; }}
        {APART} Length Box::grow(Opaque *by) {{ return width += by->secret; }}
        Length Box::tiny() const {{ return width + made; }}
        {APART} int Box::Lid::open() {{ return ++hinge; }}"""
    more_box = f"""#include "two/shapes.h"
        {APART} Box::Box(Opaque *p, Length n) : inside(p), width(n) {{ made++; }}
        {APART} Length Box::grow(Length by) {{ return width += by + small(); }}
        namespace {{ struct Own {{ Box *box; static volatile int uses;
          {APART} int f() {{ return uses + box->tiny(); }} {APART} int g() {{ return ++uses; }} }};
          volatile int Own::uses = 6; }}
        {APART} int use(Box *box) {{ Own own{{box}}; return own.f() + own.g(); }}"""
    main = """#include "two/shapes.h"
        Shape *volatile shape; Opaque *volatile opaque; int use(Box *);
        int main(int n, char **) { shape = new Tile<3, int, Length>; Box a(n), b(opaque, n);
          n = shape->area() + a.grow(n) + b.grow(opaque);
          return n + a.lid.open() + a.tiny() + use(&b); }"""
    files = {"main.cpp": main, "box.cpp": box, "more.cpp": more_box}
    inputs = [cc(name, text, FULL, version, more) for name, text in files.items()]
    types = ("Box", "Box::Lid", "Box::Side", "Tile<3, int, long>", "Tile", "Shape", "Opaque")
    steps = [f"ptype {name}" for name in (*types, "'(anonymous namespace)::Own'")]
    steps += ("print Box::most", "print Box::made", "print '(anonymous namespace)::Own::uses'")
    theirs, ours = by_both(inputs, lambda: gdb(*steps))
    for own, right in zip(ours, theirs, strict=True):  # lld's may repeat a static member.
        assert re.findall(".*[;}]", own) == list(dict.fromkeys(re.findall(".*[;}]", right)))
    assert ours[0].count("grow") == 2


def test_two_classes_of_one_name_keep_their_own_fields(cc, monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", SPLITS[0])
    text = f"struct Node {{ FIELDS; }}; volatile Node NAME; {APART} int GET() {{ return NAME.n; }}"
    inputs = [
        cc(
            f"{name}.cpp",
            text,
            FULL,
            "-g",
            f"-DFIELDS={fields}",
            f"-DNAME={name}",
            f"-DGET={name}_",
        )
        for name, fields in (("a", "int n = 1"), ("b", "long first = 2; int n = 3"))
    ]
    link(*inputs, cc("main.cpp", "int a_(), b_(); int main() { return a_() + b_(); }", FULL))
    assert gdb("print a", "print b") == ["{n = 1}", "{first = 2, n = 3}"]


@versions
@pytest.mark.parametrize(
    "how", ["relative", "absolute", "dotted", "mapped", "no directory", "two directories"]
)
@pytest.mark.usefixtures("split")
def test_paths_are_spelled_as_lld_spells_them(version, how):
    Path("src/inc").mkdir(parents=True)
    Path("src/inc/twice.h").write_text(
        "static inline int twice(volatile int *p) { return 2 * *p; }"
    )
    Path("src/get.c").write_text(f"""#include "inc/twice.h"
        int get(volatile int *p) {{ return twice(p) * 3 + p[1]; }}
        {APART} int put(volatile int *p) {{ return *p = twice(p); }}""")
    Path("src/main.c").write_text(f"""#include "inc/twice.h"
        int get(volatile int *), put(volatile int *); int data[4], *volatile where = data;
        {APART} int other(void) {{ return get(where + 1) + twice(where); }}
        int main(void) {{ int n = other() + put(where); return get(where) + n; }}""")
    here = Path.cwd()
    flags = {
        "mapped": f"-ffile-prefix-map={here}=/build",
        "no directory": "-ffile-compilation-dir=.",
    }
    for name in ("get", "main"):
        inside = how == "two directories" and name == "get"
        folder = {"absolute": f"{here}/src/", "dotted": "./src/../src/"}.get(how, "src/")
        words = "-O2", FULL, version, flags.get(how, "-g"), "-c", f"{folder * (not inside)}{name}.c"
        tool("clang", *words, "-o", here / f"{name}.o", cwd="src" if inside else ".")

    def ask():
        steps = ("break get", "break twice", "break put", "run", *["bt", "continue"] * 6)
        frames = "\n".join(gdb(*steps)[4::2])
        return sorted(set(re.findall(r"(\w+) \(.*\) at (\S+)", frames)))

    theirs, ours = by_both(["get.o", "main.o"], ask)
    assert ours == theirs and theirs


def spoiled(cc, name, text, fault):
    """Bitcode whose debug info LLVM's readers drop."""
    ir = tool("llvm-dis", cc(f"{name}.c", text, FULL, "-g"), "-o", "-").out.partition("\n^0")[0]
    if fault == "invalid":
        ir = re.sub(r'(DIBasicType\()name: "int"', r'\1tag: DW_TAG_member, name: "int"', ir)
    else:
        ir = ir.replace('"Debug Info Version", i32 3', '"Debug Info Version", i32 2')
    if fault == "old format":
        ir = re.sub(r"(!llvm.dbg.cu = ).*", r"\1!{!900}", ir) + '\n!900 = !{!"a unit"}\n'
    unchecked = "-disable-verify", "-disable-auto-upgrade-debug-info"
    tool("llvm-as", *unchecked, "-o", f"{name}.o", stdin=ir.encode())
    return f"{name}.o"


@pytest.mark.parametrize("fault", ["old version", "old format", "invalid"])
@pytest.mark.parametrize("verify", [[], ["-Wl,--disable-verify"]])
@pytest.mark.usefixtures("split")
def test_only_the_input_with_bad_debug_info_loses_it(cc, fault, verify):
    bad = spoiled(cc, "bad", f"volatile int v = 4; {APART} int f(void) {{ return v; }}", fault)
    main = cc("main.c", 'int f(void); int main() { printf("%d", f()); }', FULL, "-g")
    for inputs in ([bad, main], [main, bad]):
        said = link(*inputs, *verify).err
        assert len(re.findall(r"ignoring .*debug info.* in bad\.o", said)) == 1
        assert run("./out").out == "4"
        assert re.findall(r'(\w+)\.c"', tool("llvm-dwarfdump", "--recurse-depth=0", "out").out) == [
            "main"
        ]


@pytest.mark.parametrize("fault", ["old format", "invalid"])
def test_opt_drops_bad_debug_info_without_the_verifier(cc, fault):
    bad = spoiled(cc, "bad", "int f(int n) { return n; }", fault)
    done = graphpm("opt", bad, "-disable-verify", "-passes=instcombine", "-S")
    assert "ignoring" in done.err and "!dbg" not in done.out
