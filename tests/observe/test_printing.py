"""`opt`'s debugging options print what `opt` prints, and change no output."""

import re

import pytest
from support import BIN, graphpm, lld_link, refusal, tool, unoptimized

import graphpm as gp

pytestmark = pytest.mark.sampled(3)

SHARDED = ("-O2", "--grain=1")


def said(done):
    """Less `opt`'s own last step, and the managers that hold the passes."""
    return [x for x in done.err.splitlines() if not re.search("Verifier[PA]|PassManager<", x)]


@pytest.mark.parametrize(
    "flags",
    [
        "-print-after-all",
        "-print-before-all -filter-print-funcs=gcd,sort",
        "-print-before=licm,inline -print-after globalopt",
        "-print-after=instcombine -print-module-scope -filter-print-funcs=gcd",
        "-print-changed",
        "-print-changed=quiet -filter-passes=gvn,sroa",
        "-print-changed -filter-print-funcs=sieve",
        "-debug-pass-manager",
        "-debug-pass-manager=quiet",
        "-pass-remarks=.* -pass-remarks-missed=inline|vector -pass-remarks-analysis=loop",
    ],
)
def test_it_prints_what_opt_prints(loops, flags):
    ours = graphpm("opt", "-O2", loops, "--schedule=serial", "-o", "/dev/null", *flags.split())
    theirs = tool("opt", "-O2", loops, "-disable-output", *flags.split())
    assert len(said(theirs)) > 20
    assert said(ours) == said(theirs)


def test_a_name_that_is_not_utf8_is_spelled_as_opt_does(tmp_path):
    (module := tmp_path / "a.ll").write_text('define void @"a\\FFb"() { ret void }')
    flags = "-passes=dce", "-print-after=dce", "-print-changed", module, "-disable-output"
    assert said(graphpm("opt", *flags)) == said(tool("opt", *flags))


def test_a_diff_marks_the_lines_that_opt_marks(tmp_path):
    (module := tmp_path / "a.ll").write_text(
        "define i32 @f(i32 %x) {\nentry:\n %a = add i32 %x, 0\n %b = mul i32 %a, %a\n ret i32 %b\n}"
    )
    flags = ("-passes=instsimplify", "-print-changed=diff-quiet", module, "-o", "/dev/null")
    ours, theirs = (
        [line for line in done.err.splitlines() if line[:1] in ("+", "-", "*")]
        for done in (graphpm("opt", *flags), tool("opt", *flags))
    )
    assert ours == theirs
    assert "+  %b = mul i32 %x, %x" in ours


def test_the_remarks_file_is_opts(loops, tmp_path):
    flags = ("-O2", loops, "-o", "/dev/null", "-pass-remarks-filter=inline|licm")
    tool("opt", *flags, f"-pass-remarks-output={tmp_path}/theirs")
    graphpm("opt", *flags, "--schedule=serial", f"-pass-remarks-output={tmp_path}/ours")
    assert "--- !Passed" in (tmp_path / "theirs").read_text()
    assert (tmp_path / "ours").read_text() == (tmp_path / "theirs").read_text()


def test_lld_s_options_for_remarks_reach_the_link(tmp_path):
    modules = unoptimized("local_clash", tmp_path)
    flags = ("-fsave-optimization-record", f"-foptimization-record-file={tmp_path}/remarks")
    lld_link(tmp_path / "a", *modules, f"--ld-path={BIN}/graphpm-ld", *flags)
    (remarks,) = tmp_path.glob("remarks*.ld.yaml")
    assert "Pass:            inline" in remarks.read_text()
    assert "Pass:            asm-printer" in remarks.read_text()


@pytest.mark.long
def test_the_order_is_the_same_on_every_scheduler_and_no_output_byte_changes(tmp_path):
    modules = unoptimized("local_clash", tmp_path)
    (tmp_path / "s.py").write_text("def last_first(shard): return -shard.number")
    link = ("link", *modules, "--pre-link-passes=lto-pre-link<O2>", *SHARDED)
    graphpm(*link, "-o", tmp_path / "plain")
    flags = ["-print-changed", "-debug-pass-manager", "-verify-each", "-pass-remarks-analysis=.*"]
    flags += ["--report", tmp_path / "r.html", "--follow=main", "-o", tmp_path / "observed"]
    texts = set()
    for way in (
        "--scheduler=sync",
        "-j8",
        "--scheduler=processes",
        f"--order={tmp_path}/s.py:last_first",
    ):
        texts.add(graphpm(*link, *flags, way).err)
        assert (tmp_path / "observed").read_bytes() == (tmp_path / "plain").read_bytes()
    (text,) = texts
    names = [*map(str, modules), "the merged module"]
    assert re.findall(r"^; \*\*\* In (.*) \*\*\*$", text, re.MULTILINE) == names
    assert text.count("*** IR Dump At Start ***") == len(names)
    assert "instructions in function" in text


@pytest.mark.parametrize("fixture", ["c_module", "cxx_module"])
def test_observing_real_modules_changes_nothing(fixture, request, tmp_path):
    module, pipeline = request.getfixturevalue(fixture), gp.Pipeline("default<O2>")
    debug = [f"-pass-remarks-output={tmp_path}/r", "-opt-bisect-limit=-1", "-opt-bisect-verbose=0"]
    observed = pipeline.run(module, emit="obj", grain=3000, detail=True, debug=debug)
    assert observed.data == pipeline.run(module, emit="obj", grain=3000).data


def test_the_cache_hides_no_pass_from_an_observer(loops, tmp_path):
    command = ("opt", loops, *SHARDED, "--cache-dir", tmp_path, "-o", "/dev/null")
    graphpm(*command)
    assert "IR Dump After GVNPass on sort" in graphpm(*command, "-print-after=gvn").err


def test_python_passes_are_printed_by_their_own_names(loops, capsys):
    @gp.function_analysis
    def size(function):
        return len(function.blocks)

    @gp.function_pass(requires=[size])
    def look(function, blocks):
        return False

    debug = ["-print-after=look", "-filter-print-funcs=gcd", "-debug-pass-manager"]
    gp.Pipeline(look).run(loops, debug=debug)
    text = capsys.readouterr().err
    assert text.count("IR Dump") == 1
    assert "Running analysis: size on gcd\n; *** IR Dump After look on gcd ***\n" in text


def test_a_name_that_never_comes_up_is_reported(loops):
    flags = ("-print-after=gnv", "-filter-print-funcs=mian", "-opt-disable=lcim")
    assert graphpm("opt", "-O2", loops, "-o", "/dev/null", *flags).err.splitlines() == [
        "graphpm: warning: -print-after: no pass 'gnv' came up",
        "graphpm: warning: -opt-disable: no optional pass 'lcim' came up",
        "graphpm: warning: -filter-print-funcs: no function 'mian' came up",
    ]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("-print-changed=dot-cfg", "-print-changed takes [quiet|diff|cdiff], and not 'dot-cfg'"),
        ("-opt-bisect-limit=x", "-opt-bisect-limit takes N, and not 'x'"),
        ("-opt-bisect=9-0", "runs backwards"),
        ("-pass-remarks=(", "the remarks' pattern '(' is invalid"),
        ("-pass-remarks-output=/no/such/r", "there is no folder /no/such"),
        ("--follow=main", "--follow needs --report or --trace"),
    ],
)
def test_a_bad_option_is_refused(loops, flag, message):
    assert message in refusal("opt", "-O2", loops, "-o", "/dev/null", flag)
