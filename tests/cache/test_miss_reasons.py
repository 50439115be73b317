"""After an edit to a C++ program, the Reuse tab names what the edit has changed, and no more."""

import random
import re
import shutil

import pytest
from browsing import in_both_browsers, region
from playwright.sync_api import expect
from support import compile_text

import graphpm as gp
from graphpm.report import reuse

HEADER = """#define APART __attribute__((noinline))
extern "C" int printf(const char *, ...);
extern "C" int puts(const char *);
struct Big { long a[9]; };
struct Pair { Big left; int n; };
struct Oops { const char *why; int code; };
struct Shape { virtual int area(int) const = 0; virtual const char *name() const = 0; };
template <class T> APART T clamp(T n) { return n > T(90) ? T(90) : n * T(3); }
template <class F> APART int apply(F f, int n) { return f(n) + f(n + 2); }
Big make(long); Pair pair(int); int greet(int), count(int), lambdas(int), risky(int), guard(int);
int lookup(int), pick(int), scaled(int), other(int), once(int); Shape *shape(int);
"""
FILES = {
    "a.cpp": """
static int seed = printf("a starts");
APART static int helper(int n) { return printf("helper of a %d", n * 7); }
APART Big make(long n) { Big big{}; big.a[n & 7] = n * 11; return big; }
APART int greet(int n) { return puts("hello") + helper(n); }
APART int count(int n) { static int calls = 4; return calls += n + seed; }
APART int risky(int n) { if (n > 40) throw Oops{"too large", n}; return n * 13; }
APART int lookup(int n) { static const int table[] = {2, 3, 5, 7, 11, 13}; return table[n % 6]; }
APART int lambdas(int n) {
  return apply([n](int k) { return k * n + 17; }, n) ^ apply([](int k) { return k * k; }, n); }
APART int scaled(int n) { return clamp(n) + int(clamp(n * 1.5)); }
""",
    "b.cpp": """
static int seed = printf("b starts");
APART static int helper(int n) { return printf("helper of b %d", n * 19); }
struct Square : Shape {
  int area(int n) const override { return n * n * 23; }
  const char *name() const override { return "square"; } };
struct Circle : Shape {
  int area(int n) const override { return n * n * 29; }
  const char *name() const override { return "circle"; } };
APART Shape *shape(int n) { return n & 1 ? (Shape *)new Square : new Circle; }
APART Pair pair(int n) { return {make(n), n * 31}; }
APART int guard(int n) { try { return risky(n); } catch (Oops &oops) { return puts(oops.why); } }
APART int pick(int n) { switch (n) {
  case 0: return 37; case 1: return 5; case 2: return 91; case 3: return 8; default: return 1; } }
APART int once(int n) { static int first = printf("once %d", n); return first; }
static const char *const words[] = {"one", "two", "three"};
APART int other(int n) { return puts("hello") + helper(n) + puts(words[n % 3]) + seed; }
""",
    "main.cpp": """
int main(int n, char **) {
  Shape *some = shape(n);
  return pair(n).left.a[n] + greet(n) + count(n) + guard(n) + lookup(n) + lambdas(n) + scaled(n)
    + pick(n) + other(n) + once(n) + some->area(n) + puts(some->name()) + make(n + 1).a[n] < 41; }
""",
}
LONG = " + ".join(f'printf("%d", n * {k})' for k in range(3, 30))

# The text and its replacement; a name that must come up; and the others that may. Those are where
# the edited code is inlined, and the callers whose inferred attributes follow from it.
EDITS = [
    ("n * 11", "n * 12", "make", ""),
    ("n * 31", "n * 33", "pair", ""),
    ("n * 7", "n * 9", "helper", ""),
    ("n * 19", "n * 21", "helper", ""),
    ('"helper of a %d"', '"aid of a %d"', "helper", '"helper.of.a|"aid.of.a'),
    ('puts("hello") + helper(n);', 'puts("howdy") + helper(n);', "greet", '"hello"|"howdy"'),
    ('puts("hello") + helper(n);', 'puts("hello") + puts("new") + helper(n);', "greet", '"new"'),
    ("calls = 4", "calls = 5", r"count\(int\)::calls", ""),
    ("n > 40", "n > 44", "risky", ""),
    ('"too large"', '"too great"', "risky", '"too'),
    ("puts(oops.why)", "oops.code", "guard", ""),
    ("{2, 3, 5,", "{2, 4, 5,", r"lookup\(int\)::table", ""),
    ("k * n + 17", "k * n + 18", r"int apply<lambdas\(int\)::\$_0", ""),
    ("return k * k;", "return k * k * k;", r"int apply<lambdas\(int\)::\$_1", ""),
    ("n * T(3)", "n * T(5)", "(int|double) clamp", "scaled"),
    ("n * 1.5", "n * 2.5", "scaled", ""),
    ("int(clamp(n * 1.5))", "int(clamp(n * 1.5f))", "float clamp", "scaled|double clamp"),
    ("n * n * 23", "n * n * 24", "Square::area", ""),
    ('"circle"', '"round"', "Circle::name", '"circle"|"round"'),
    ("return 91", "return 92", r"pick|switch\.table\._Z4pick", ""),
    ('"two"', '"deux"', '"deux"', '"two"|words|_ZL5words|other'),
    ('"once %d"', '"just %d"', "once", '"once|"just'),
    ('"a starts"', '"a begins"', "_GLOBAL__sub_I_a", '"a '),
    ("< 41", "< 43", "main", ""),
    ("n * 13;", f"n * 13 + {LONG};", "risky", '"%d"'),
    ("int(clamp(n * 1.5))", f"{LONG}", "scaled", '"%d"|double clamp|main'),
    (
        "APART int greet(int n) { return",
        'APART static int fresh(int n) { return printf("%x", n); } '
        "APART int greet(int n) { return fresh(n) +",
        "fresh",
        'greet|"%x"',
    ),
    (" + once(n)", "", "main", 'once|guard variable for once|"once'),
]


def build(folder, flags, old="", new=""):
    """Compiles only the files that the edit changes."""
    objects = []
    for name, text in FILES.items():
        edited, path = (HEADER + text).replace(old, new), folder / name
        if not path.exists() or path.read_text() != edited:
            compile_text(folder, name, edited, "-O2", "-flto", *flags)
        objects.append(path.with_suffix(".o"))
    return objects


def named(trace):
    """Each name on the tab, with the words before it."""
    parts = reuse.describe(trace)["parts"]
    return {(name, why["text"]) for p in parts for why in p["reasons"] for name in why["names"]}


@pytest.mark.parametrize(
    "share", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 5))]
)
@pytest.mark.parametrize("flags", [(), ("-g",)], ids=["plain", "debug"])
@pytest.mark.parametrize("merge", ["regions", "whole"])
def test_only_what_an_edit_explains_is_named(tmp_path, merge, flags, share):
    chance = random.Random(f"{merge} {flags}")
    edits, grain = chance.sample(EDITS, len(EDITS))[share::5], (40, 15, 25, 60, 100)[share]
    settings = {"merge": merge, "grain": grain, "emit": "obj", "link_args": ["-lstdc++"], "jobs": 2}
    gp.link(build(tmp_path, flags), cache_dir=tmp_path / "first", **settings)
    faults = []
    for number, (old, new, culprit, others) in enumerate(edits):
        assert (HEADER + "".join(FILES.values())).count(old) == 1
        cache = shutil.copytree(tmp_path / "first", tmp_path / str(number))
        found = named(gp.link(build(tmp_path, flags, old, new), cache_dir=cache, **settings).trace)
        allowed = "|".join(filter(None, (culprit, others)))
        if wrong := {one for one in found if not re.match(allowed, one[0])}:
            faults.append((old, "blames", wrong))
        if not any(re.match(culprit, name) for name, _ in found):
            faults.append((old, "misses", culprit, found))
    assert not faults, "\n".join(map(str, faults))


def test_an_edit_that_was_undone_is_not_named(tmp_path):
    settings = {"merge": "regions", "cache_dir": tmp_path / "cache", "emit": "obj"}
    gp.link(build(tmp_path, ()), **settings)
    for old, new, name in (
        ("n * 11", "n * 12", "make(long)"),
        ("n > 40", "n > 44", "risky(int)"),
        ("< 41", "< 43", "main"),
        ("n * 7", "n * 9", "helper(int)"),
    ):
        trace = gp.link(build(tmp_path, (), old, new), **settings).trace
        assert named(trace) == {(name, "changed")}


@pytest.mark.parametrize(("merge", "space"), [("regions", " "), ("whole", "\n")])
def test_white_space_moves_only_what_follows_it(tmp_path, merge, space):
    settings = {"merge": merge, "grain": 40, "cache_dir": tmp_path / "cache", "emit": "obj"}
    gp.link(build(tmp_path, ["-g"]), **settings)
    objects = build(tmp_path, ["-g"], "APART int other", f"{space}APART int other")
    assert named(gp.link(objects, **settings).trace) == {
        ("other(int)", "moved in the source, which changes debug info")
    }


@pytest.mark.sampled(2)
@in_both_browsers
def test_the_page_does_not_name_what_has_only_gone_to_another_region(tmp_path, visit):
    settings = {"merge": "regions", "grain": 25, "cache_dir": tmp_path / "cache", "emit": "obj"}
    gp.link(build(tmp_path, ()), **settings)
    result = gp.link(build(tmp_path, (), "n * 13;", f"n * 13 + {LONG};"), **settings)
    card = region(visit(result, "Reuse"), "Compiled")
    expect(card).to_contain_text("symbols have moved between it and others")
    assert {*card.locator("td > p code").all_inner_texts()} == {"risky(int)", '"%d"'}
