"""Shapes that would overflow a stack, or take for ever, if any step followed them naively."""

import pytest
from support import compiled_in_shards, run, shard_count

import graphpm as gp

DEPTH = 10_000


@pytest.mark.long
@pytest.mark.parametrize("last", ["ret i32 %x", "tail call void @again()\n ret i32 %x"])
def test_a_deep_call_chain_and_as_large_a_cycle(tmp_path, last):
    chain = "".join(
        f"define internal i32 @f{n}(i32 %x) noinline {{\n %y = call i32 @f{n + 1}(i32 %x)\n"
        f" %z = add i32 %y, 1\n ret i32 %z\n}}\n"
        for n in range(DEPTH)
    )
    text = f"""target triple = "x86_64-pc-linux-gnu"
        @never = global i1 false
        {chain}
        define internal i32 @f{DEPTH}(i32 %x) noinline {{ {last} }}
        define internal void @again() {{
          %go = load volatile i1, ptr @never
          br i1 %go, label %yes, label %no
        yes:
          call i32 @f0(i32 0)
          ret void
        no:
          ret void
        }}
        define i32 @main(i32 %n) {{
          %sum = call i32 @f0(i32 %n)
          %wrong = icmp ne i32 %sum, {DEPTH + 1}
          %status = zext i1 %wrong to i32
          ret i32 %status
        }}"""
    optimized = gp.Pipeline("default<O1>").run(gp.Module(text), grain=4000)
    assert shard_count(optimized.trace) > 4
    assert compiled_in_shards(gp.link([optimized.module], tmp_path / "a", level="O0").trace)
    assert run(tmp_path / "a", ok=False).returncode == 0
    assert run(tmp_path / "a", "more", ok=False).returncode == 1
