"""A call site's id names one call, whatever is decided about the others."""

import zlib

import pytest
from support import body, tool, unoptimized

import graphpm as gp

IR = """
declare void @thrower()
declare i32 @personality(...)
define void @leaf() { call void @thrower()  ret void }
define void @middle(i1 %both) {
  br i1 %both, label %first, label %second
first:
  call void @leaf()
  br label %second
second:
  call void @leaf()
  ret void
}
define void @apply(ptr %f) { call void %f()  ret void }
define void @main() personality ptr @personality {
  call void @middle(i1 false)
  call void @apply(ptr @leaf)
  invoke void @middle(i1 true) to label %done unwind label %caught
caught:
  landingpad { ptr, i32 } cleanup
  ret void
done:
  ret void
}"""


def deciding(decide, passes="cgscc(inline)"):
    @gp.inlining_policy
    def policy(site):
        gp.emit((site.id, answer := decide(site)))
        return answer

    return gp.Pipeline(policy, passes)


def asked(decide, passes="cgscc(inline)"):
    result = deciding(decide, passes).run(gp.Module(IR))
    return sorted(call for call, _ in result.records["policy"])


OWN = ["main:apply#0", "main:middle#0", "main:middle#1", "middle:leaf#0", "middle:leaf#1"]


@pytest.mark.parametrize("passes", ["cgscc(inline)", "module-inline"])
def test_a_copy_is_named_after_its_original_though_others_are_folded_away(passes):
    copies = [
        *("main:apply#0:*#0", "main:middle#0:leaf#1"),
        *("main:middle#1:leaf#0", "main:middle#1:leaf#1"),
    ]
    assert asked(lambda site: site.callee.name != "leaf", passes) == sorted(OWN + copies)


def test_other_decisions_do_not_change_an_id():
    inlined = ("main:middle#1", "middle:leaf#0")
    assert asked(lambda site: site.id in inlined) == sorted([*OWN, "main:middle#1:leaf#1"])


def test_a_call_keeps_its_id_for_a_later_inliner():
    twice = asked(lambda site: False, "cgscc(inline),function(dce),cgscc(inline)")
    assert twice == sorted(OWN * 2)


def test_recorded_decisions_replay_in_another_process(cxx_module):
    by_chance = deciding(lambda site: zlib.crc32(site.id.encode()) % 3 > 0, "default<O2>")
    recorded = by_chance.run(cxx_module)
    choices = dict(recorded.records["policy"])
    inlined = [call for call, answer in recorded.records["policy"] if answer]
    assert len(inlined) == len(set(inlined))
    assert any(call.count("#") > 1 for call in choices)
    replaying = deciding(lambda site: choices[site.id], "default<O2>")
    (replayed,) = gp.run_candidates(cxx_module, [replaying])
    assert (replayed.data, replayed.records) == (recorded.data, recorded.records)


def test_naming_calls_leaves_no_trace_in_the_ir(tmp_path):
    (module,) = unoptimized("recursion", tmp_path, "-g")
    result = deciding(lambda site: None, "default<O3>").run(module, schedule="serial")
    assert body(str(result.module)) == body(tool("opt", "-O3", "-S", module).out)
