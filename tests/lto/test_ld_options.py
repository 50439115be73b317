"""Each of lld's options for LTO is honoured, or the link goes to lld's own LTO with a note."""

import os
import re
from pathlib import Path

import pytest
from links import FULL, LD, LLD, SAY, THIN, code, link, same_as_lld, says_what_lld_says, sections
from support import BIN, graphpm, native_plugin, run, symbols, tool

import graphpm as gp

pytestmark = pytest.mark.sampled(3)

APART = "__attribute__((noinline))"


@pytest.fixture
def program(cc):
    """Compiles two files with the given flags. Their program prints "f 2"."""

    def compile_(*flags):
        f = f'struct box {{ int n; }}; {APART} int f(int n) {{ struct box b = {{printf("f ")}};'
        return [
            cc("main.c", 'int f(int); int main(int n) { printf("%d", f(n)); }', *flags),
            cc("f.c", f + '\nif (n > 5) puts("many");\nreturn b.n * n; }', *flags),
        ]

    return compile_


def test_lto_options_are_honoured(cc, tmp_path):
    inputs = [
        cc("main.c", 'int f(int); int main(int n) { printf("%d", f(n)); }', FULL),
        cc("f.c", 'int f(int n) { return puts("f") * n; }', FULL),
    ]
    (tmp_path / "say.py").write_text(
        "import graphpm as gp\n@gp.module_pass\ndef say(module): print(len(module.functions))"
    )
    link(*inputs, "-Wl,--save-temps,--thinlto-jobs=1,--thinlto-cache-dir=cache")
    assert "f" not in symbols("out")
    assert "f" in symbols("out.0.2.internalize.bc")
    assert symbols("out.lto.o").keys() >= {"main"}
    assert list((tmp_path / "cache").rglob("?" * 64))
    ours = (tmp_path / "out.resolution.txt").read_text()
    link(*inputs, "-Wl,--save-temps", linker="-fuse-ld=lld")
    assert ours == (tmp_path / "out.resolution.txt").read_text()

    for option in ("-Xlinker --lto-O0", "-Wl,-mllvm,-inline-threshold=-99999"):
        link(*inputs, *option.split())
        assert "f" in symbols("out")
    assert link(*inputs, "-Wl,--load-pass-plugin=say.py,--lto-newpm-passes=say").out == "4\n"
    link(*inputs, "-fstack-size-section")
    assert ".stack_sizes" in tool("llvm-readelf", "-S", "out").out
    link(*inputs, "-Wl,--lto-emit-llvm")
    assert "define" in tool("llvm-dis", "out", "-o", "-").out


def test_profiles_give_llds_ir(cc, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", "--schedule=serial")
    (tmp_path / "samples").write_text("main:90000:1\n 1: 9000\n 2: 10\n")
    # The hash of main's control flow, as -fcs-profile-generate records it, and its two counters.
    (tmp_path / "counts").write_text(":csir\nmain\n1936928564262407938\n2\n7000\n300\n")
    tool("llvm-profdata", "merge", "counts", "-o", "counts.profdata")
    text = 'int main(int n) {\n if (n > 1)\n  puts("many");\n}'
    for flags, sign in (
        (["-g", "-fprofile-sample-use=samples"], "function_entry_count"),
        (["-fcs-profile-generate"], "__profc_main"),
        (["-fprofile-use=counts.profdata"], '"branch_weights", i32 300, i32 6700'),
    ):
        main = cc("main.c", text, FULL, *flags)

        def ir(linker, main=main, flags=flags):
            link(main, *flags, "-noprofilelib", "-Wl,--lto-emit-llvm", linker=linker)
            return tool("llvm-dis", "out", "-o", "-").out

        ours, theirs = ir(LD), ir("-fuse-ld=lld")
        assert sign in ours
        assert re.sub(r"; preds.*", "", ours) == re.sub(r"; preds.*", "", theirs)


@pytest.mark.parametrize("flags", ["--grain=1", "--schedule=serial"])
@pytest.mark.parametrize(("lto", "version"), [(FULL, "-gdwarf-5"), (THIN, "-gdwarf-4")])
def test_split_dwarf(program, monkeypatch, flags, lto, version):
    def debugged():
        steps = ("break f.c:3", "run", "ptype b", "bt")
        said = run("gdb", "-batch", *(f"-ex={step}" for step in steps), "./out")
        assert "warning: Could not" not in said.err
        return said.out

    monkeypatch.setenv("GRAPHPM_FLAGS", flags)
    link(*program(lto, version, "-gsplit-dwarf"), version, "-gsplit-dwarf")
    assert "DW_TAG_variable" not in tool("llvm-dwarfdump", "out").out
    assert "type = struct box {" in (before := debugged())
    assert not tool("llvm-dwp", "-e", "out", "-o", "out.dwp").err
    Path("out-dwo").rename("elsewhere")
    assert '"box"' in tool("llvm-dwarfdump", "out.dwp").out
    if version == "-gdwarf-4":  # gdb 13 crashes on any package of DWARF 5.
        assert debugged() == before


def test_fat_objects(program, tmp_path):
    (tmp_path / "say.py").write_text(SAY)
    inputs = [*program(FULL, "-ffat-lto-objects"), LLD, "-Wl,--load-pass-plugin=say.py"]
    assert link(*inputs, "-ffat-lto-objects").out == "f main\n"
    assert run("./out").out == "f 2"
    assert "no input has any IR" in link(*inputs, ok=False).err


@pytest.mark.parametrize(
    "flags", ["-femulated-tls", "--target=aarch64-linux-android24 -nostdlib -shared"]
)
def test_emulated_tls(cc, flags):
    text = f"_Thread_local int n = 3; {APART} int get() {{ return n++; }}"
    text += "int main() { return get() + n - 7; }"
    found = same_as_lld(
        cc("a.c", text, FULL, flags.split()[0]), *flags.split(), use=lambda: symbols("out")
    )
    assert "__emutls_v.n" in found


def test_whole_program_visibility_devirtualizes(cc):
    flags = (FULL, "-fwhole-program-vtables")
    text = """struct A { virtual int f(); }; int A::f() { return 3; }
        A a, *volatile p = &a; int main() { return p->f() - 3; }"""
    main = cc("main.cpp", text, *flags)

    def is_indirect():
        run("./out")
        return "callq\t*" in re.search(r"<main>:.*?retq", code(), re.S)[0]

    settings = {"driver": "clang++", "use": is_indirect}
    assert same_as_lld(main, **settings)
    assert not same_as_lld(main, "-Wl,--lto-whole-program-visibility", **settings)
    assert not same_as_lld(main, "-Wl,-mllvm,-whole-program-visibility", **settings)


@pytest.mark.parametrize(
    ("option", "sign"),
    [
        ("--lto-basic-block-sections=all", r"f\.__part\."),
        ("--lto-basic-block-sections=all,--lto-unique-basic-block-section-names", r"\.text\.f\.f"),
        ("--lto-basic-block-sections=chosen.txt", r"f\.cold"),
        ("--lto-basic-block-address-map", "llvm_bb_addr_map"),
        ("--lto-CGO0", r"\(%rsp\)"),
        ("-plugin-opt=mcpu=haswell,-plugin-opt=-mattr=+avx2", "<f>"),
        ("-mllvm,-code-model=large", "<f>"),
        ("-mllvm,-align-all-functions=7", "<f>"),
        ("-mllvm,-trap-unreachable,-mllvm,-enable-ipra", "<f>"),
        ("-plugin-opt=-function-sections=0,-plugin-opt=-data-sections=0", r"\.text\.f"),
        ("--lto-aa-pipeline=basic-aa,--disable-verify", "<f>"),
        ("--lto-partitions=2", "<f>"),
    ],
)
def test_code_generation(program, tmp_path, option, sign):
    def functions():
        run("./out")
        return sorted(re.sub(r"0x\w+|#.*|\s+int3", "", code()).split("\n\n")[1:])

    (tmp_path / "chosen.txt").write_text("v1\nf f\nc 0\n")
    inputs = program(FULL)
    same_as_lld(*inputs, f"-Wl,{option}", use=functions)
    link(*inputs, f"-Wl,{option},--lto-obj-path=lto.o")
    assert re.search(sign, code("lto.o") + " ".join(sections("lto.o")))


def test_a_vector_library(cc):
    flags = ("-ffast-math", "-fveclib=libmvec")
    text = """double sin(double), x[64]; int main(int n) {
        for (int i = 0; i < 64; i++) x[i] = sin(x[i] + n);
        printf("%.2f", x[n]); }"""
    assert same_as_lld(cc("a.c", text, FULL, *flags), *flags, "-lm") == "0.84"
    assert any(name.startswith("_ZGV") for name in symbols("out"))


def test_bitcode_with_an_older_data_layout(cc, tmp_path):
    (tmp_path / "old.c").write_text("__int128 wide = 7; int f() { return wide++; }")
    run("clang-14", "-O2", "-fPIC", "-flto=thin", "-c", "old.c")
    main = cc("main.c", 'int f(); int main() { printf("%d", f()); }', FULL)
    link(main, "old.o")
    assert run("./out").out == "7"


def test_saved_temporaries_have_llds_names(program, tmp_path):
    def made():
        names = sorted(path.name for path in tmp_path.glob("out.*"))
        for name in names:
            if re.search(r"\d\.\w+\.bc", name):
                assert "main" in symbols(name)
            (tmp_path / name).unlink()
        return names

    inputs = program(FULL)
    assert "out.0.5.precodegen.bc" in same_as_lld(*inputs, "-Wl,--save-temps", use=made)
    assert same_as_lld(*inputs, "-Wl,--save-temps=opt", use=made) == ["out.0.4.opt.bc"]


def test_a_cache_policy(program, tmp_path):
    def entries(policy, level):
        flags = f"-Wl,--thinlto-cache-dir=cache,--thinlto-cache-policy={policy},--lto-O{level}"
        assert not link(*inputs, flags).err
        return set((tmp_path / "cache").rglob("?" * 64))

    inputs = program(THIN)
    old = entries("cache_size=10%:prune_interval=0s", 1)
    for path in old:
        os.utime(path, (0, 0))
    assert old.isdisjoint(entries("prune_after=1h", 2))
    assert len(entries("cache_size_files=2", 3)) in (1, 2)


def test_time_passes(program):
    assert "instcombine" in link(*program(FULL), "-ftime-report").err


@pytest.mark.parametrize("option", ["--lto-O7", "--thinlto-jobs=x", "-mllvm,-no-such-option"])
def test_a_wrong_option_gets_llds_error(program, option):
    assert says_what_lld_says(*program(FULL), f"-Wl,{option}").returncode


@pytest.mark.parametrize(
    ("flags", "because", "made"),
    [
        ("-Wl,--thinlto-index-only", "--thinlto-index-only", "f.o.thinlto.bc"),
        ("-Wl,--thinlto-emit-imports-files", "--thinlto-emit-imports-files", "out"),
        ("-Wl,--plugin-opt=stats-file=stats", "a file of statistics", "stats"),
        ("-fsave-optimization-record=bitstream", "remarks in the format", "out"),
        ("-Wl,-mllvm,-lto-embed-bitcode=optimized", "LLVM's option -lto-embed-bitcode", "out"),
    ],
)
def test_what_is_left_to_llds_own_lto(program, tmp_path, flags, because, made):
    inputs = [*program(THIN), flags]
    (tmp_path / "say.py").write_text(SAY)
    for own in ("-load-pass-plugin=say.py", "-passes=globaldce"):
        failed = link(*inputs, ok=False, env=os.environ | {"GRAPHPM_FLAGS": own})
        assert re.match(f"graphpm: error: .*{because}.*would leave out", failed.err)
        assert not (tmp_path / "out").exists()
    note = f"graphpm: note: this link is left to lld's own LTO, because of {because}.*\n"
    assert re.match(note, link(*inputs).err)
    assert (tmp_path / made).exists()


@pytest.mark.long
def test_a_native_plugins_own_option(program, tmp_path):
    plugin, inputs = native_plugin("greet", tmp_path), program(FULL)
    done = link(*inputs, f"-Wl,--load-pass-plugin={plugin},--lto-newpm-passes=greet",
                "-Wl,-mllvm,-greeting=ahoy")  # fmt: skip
    assert "ahoy" in done.out + done.err


def test_the_three_ways_to_link_are_one(program, tmp_path):
    inputs, options = program(FULL), "-Wl,--lto-basic-block-sections=all,--gc-sections"
    link(*inputs, options, output="ld")
    graphpm("link", *inputs, "--grain=1", "-o", "command", "--", options)
    gp.link(inputs, "python", grain=1, link_args=[options])
    assert "f.__part.1" in symbols("ld")
    assert code("ld").split("\n", 2)[2] == code("command").split("\n", 2)[2]
    assert (tmp_path / "command").read_bytes() == (tmp_path / "python").read_bytes()


def test_an_output_that_is_not_elf_goes_to_lld(cc):
    main = cc("a.c", "void start() {}", "--target=x86_64-w64-mingw32", FULL)
    done = run(BIN / "graphpm-ld", "-m", "i386pep", "-e", "start", main, "-o", "a.exe")
    assert done.err == "graphpm: note: this link is left to lld, because its output is not ELF\n"
    assert Path("a.exe").read_bytes()[:2] == b"MZ"
