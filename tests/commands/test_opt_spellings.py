"""A lit test's RUN line means the same with `graphpm opt` in place of `opt`."""

import pytest
from support import PROGRAMS, UNOPTIMIZED, compile_file, graphpm, refusal, tool

LIBRARY = """
declare i64 @strlen(ptr)
@text = constant [3 x i8] c"hi\\00"
define i64 @f(ptr %p, ptr noalias %q) {
  %wide = alloca ptr
  store i64 1, ptr %p
  store i64 2, ptr %q
  %a = load i64, ptr %p
  %n = call i64 @strlen(ptr @text)
  %sum = add i64 %a, %n
  ret i64 %sum
}
!mine = !{!0}
!0 = !{}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("spellings")
    compile_file(PROGRAMS / "loops.c", made / "loops.bc", *UNOPTIMIZED, "-emit-llvm", "-g")
    (made / "a.ll").write_text(LIBRARY)
    (made / "words").write_bytes(b'\xef\xbb\xbf-S\r\n"-passes=instcombine,gvn"\r\n')
    return made


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "line",
    [
        "a.ll -p gvn -S",
        "a.ll -p=gvn -f",
        "a.ll @words",
        "a.ll -passes=gvn -aa-pipeline=tbaa -S",
        "a.ll -passes=gvn -aa-pipeline basic-aa -disable-verify -S",
        "a.ll -passes=print<domtree> -disable-output",
        "a.ll -passes=instcombine -disable-simplify-libcalls -S",
        "a.ll -passes=instcombine -disable-builtin=strlen -S",
        "a.ll -data-layout=e-p:16:16 -S",
        "a.ll -strip-named-metadata -S",
        "loops.bc -discard-value-names",
        "a.ll -passes=gvn,instcombine -debugify-each -S",
        "a.ll -passes=gvn -enable-debugify -S",
        "a.ll -passes=gvn -print-pipeline-passes -disable-verify -disable-output",
        "loops.bc -O2 -print-pipeline-passes -disable-output",
        "loops.bc -O1 -strip-debug -S",
        "loops.bc -O2 -disable-loop-unrolling -S",
        "loops.bc -O2 -pgo-kind=pgo-instr-gen-pipeline -profile-file=counts -S",
        "loops.bc -passes=sroa -verify-each-debuginfo-preserve -disable-output",
        "loops.bc -module-summary -module-hash",
        "loops.bc -thinlto-bc -thinlto-split-lto-unit",
    ],
)
def test_the_same_as_opt(folder, line):
    theirs = tool("opt", *line.split(), cwd=folder)
    ours = graphpm("opt", *line.split(), cwd=folder)
    assert theirs.out or theirs.err
    assert (ours.out, ours.err) == (theirs.out, theirs.err)


def test_an_option_of_opt_is_refused_in_a_link(folder):
    assert "-strip-debug is an option of opt" in refusal(
        "link", "loops.bc", "-strip-debug", cwd=folder
    )
