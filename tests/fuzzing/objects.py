"""Random programs with classes, containers, aliasing, recursion, handlers and draws, judged by the heap."""

import hashlib
import io
import linecache
import random
import re
import warnings
from typing import NamedTuple

import numpy as np
from oracle import described

import jitmlir

PRELUDE = """
import bisect, collections, dataclasses, functools, heapq, itertools, random
import numpy as np

count = 0

class Body:
    scale = 2
    def __init__(self, x, a):
        self.x, self.n, self.a, self.link, self.past = x, 0, a, None, []
    def move(self, step):
        self.a = self.a + step
        self.n += 1
        return self.x * self.scale
    @property
    def size(self):
        return self.a[0] + self.n
    @size.setter
    def size(self, value):
        self.x = value / 2

class Anchor(Body):
    def __init__(self, x, a):
        super().__init__(x + 1, a)
    def move(self, step):
        self.a *= 0.5
        return super().move(step) - 1

class Vec:
    __slots__ = ("s", "t")
    def __init__(self, s, t):
        self.s, self.t = s, t
    def __add__(self, other):
        return Vec(self.s + other.s, self.t + other.t)
    def __rmul__(self, factor):
        return Vec(self.s * factor, self.t * factor)
    def __abs__(self):
        return abs(self.s) + abs(self.t)

class Counted:
    def __init__(self, body):
        self.body = body
    def __enter__(self):
        self.body.n += 100
        return self.body
    def __exit__(self, kind, error, traceback):
        self.body.n -= 99
        return kind is KeyError

Pair = collections.namedtuple("Pair", "left right")

def steps(n, body):
    for i in range(n):
        body.n += 1
        if i % 3 != 1:
            yield i + body.x

def depth(n, x, growth):
    global count
    count += 1
    return x if n <= 0 else depth(n - 1, x + 1, growth * 1000) * 0.5 + growth % 7

def walk(body, n, seen):
    seen.append(body.x)
    body.n += n
    if body.link is not None and n > 0:
        return walk(body.link, n - 1, seen) + 1
    return 0

def halve(a, n):
    if n <= 0:
        return a
    rest = halve(a * 0.5, n - 1)
    return rest + a

def meddle(body, items):
    class Local: pass
    body.x += 1
    items.append(body.x)
    return len(items)
"""

HEADER = [
    "def f(p, q, bodies, xs, rows, table, u, n, log):",
    "    global count",
    "    x, y, i, k, big, v, w = 0.5, 1.5, 1, 2, 3, u * 2, Vec(1.0, 2.0)",
]

#: What the function makes for itself, if its statements use it.
OWN = {
    "ys": "[1.0, 2.0]",
    "kept": "[]",
    "own": "{1: 0.5}",
    "groups": "collections.defaultdict(list)",
    "tally": "collections.Counter()",
    "seen": "set()",
    "queue": "collections.deque([1])",
    "heap": "[(0.5, 0)]",
    "made": "Body(0.25, u)",
}

#: By the letter of the hole that they fill. The simplest come first.
CHOICES = {
    "F": [
        *("x", "y", "0.25", "$B.x", "float($I)", "$F + $F", "$F * 0.5", "$A[$I % 3]", "$L[$I]", "$L[-1]"),
        *("$D.get($I, 0.5)", "$D[$I]", "$B.size", "$B.move($F)", "abs($V)", "$V.s", "1 / float($I)"),
        *("sum($L)", "max($L)", "min($L, default=2.0)", "sum(b.x for b in bodies)", "$L.pop()"),
        *("max(steps(n, $B), default=0.0)", "depth($I % 9, $F, 1)", "Pair($F, $I).left", "rows[$I].sum()"),
        *("functools.reduce(lambda a, b: a - b, $L, 0.0)", "max(bodies, key=lambda b: b.x).x"),
        # Draws are rounded, so that sums of them are exact.
        *("rng.random() * 8 // 1", "legacy.normal(0, $F) // 1", "own_random.gauss(0, 2) // 1"),
        *("np.floor(rng.uniform(-1, 3, 300)).sum()", "rng.choice($A)", "own_random.choice($L)"),
        *("($F if $C else $F)", "np.array($L).sum()", "next((t for t in $L if t > x), 0.0)"),
    ],
    "I": [
        *(
            "i",
            "k",
            "1",
            "n",
            "$B.n",
            "i + 1",
            "$I % 4",
            "len($L)",
            "len($D)",
            "len(seen)",
            "count",
            "$B.scale",
        ),
        *("tally[$I]", "walk($B, $I % 7, $L)", "bisect.bisect(sorted($L), $F)", "queue.popleft()"),
        *("heapq.heappop(heap)[1]", "len(groups[$I])", "bodies.index($B)"),
        *("int(rng.integers($I))", "legacy.randint(4)", "rng.poisson(2)", "own_random.randint(0, $I)"),
    ],
    "A": [
        "u",
        "v",
        "$B.a",
        "$B.a",
        "($A + $F)",
        "$A[::-1]",
        "$A.copy()",
        "halve($A, $I % 6)",
        "(rng.normal($A) // 1)",
    ],
    "B": ["p", "q", "p", "q", "made", "bodies[$I % len(bodies)]", "bodies[0]", "p.link"],
    "L": ["xs", "ys", "xs", "ys", "$B.past", "groups[$I % 3]"],
    "D": ["table", "own"],
    "V": ["w", "w", "Vec($F, $F)", "($V + $V)", "(0.5 * $V)"],
    "C": [
        *("x < y", "$I % 2 == 0", "$F > 1", "$I in $D", "$I in seen", "$B is $B", "$B.link is None", "$L"),
        *(
            "not $L",
            "$F in $L",
            "($I, $F) < ($I, $F)",
            "any(b.n > 2 for b in bodies)",
            "isinstance($B, Anchor)",
        ),
    ],
}

SIMPLE = [
    *("x = $F", "y += $F", "i = $I", "k += $I", "count += $I", "v = $A", "w = $V", "w += $V", "x, y = y, $F"),
    *("$B.x = $F", "$B.x += $F", "$B.n += 1", "$B.n = $I", "$B.a = $A", "$B.a += $F", "$B.a[$I % 3] = $F"),
    *("$B.size = $F", "$B.link = $B", "$B.link = None", "$B.extra = $I", "$B.past = $L", "$B.scale = $I"),
    *("p = $B", "p, q = q, p", "q = Anchor($F, $A)", "$B.move($A)", "w.s = $F", "u += $A", "$B.x = $I"),
    *("$L.append($F)", "$L.append($F)", "$L[$I] = $F", "$L[0] += $F", "$L.extend([$F, $F])", "$L.sort()"),
    *("ys = [$F, $F]", "ys = [t * x for t in $L if t > 0.6]", "ys = $L[1:]", "ys = list(steps($I % 9, $B))"),
    *("ys = $L", "del $L[0]", "$L.insert($I, $F)", "ys += [$F]", "ys = [$F] * ($I % 5)", "x, y = $L"),
    *("ys = sorted($L, key=lambda t: -t)", "ys = list(map(lambda t: t + y, $L))"),
    *("kept.append($A)", "kept.append($B)", "kept.append(($I, $F))", "kept.append($V)", "kept.append($L)"),
    *("rows.append($A)", "rows[$I] += $F", "bodies.append($B)", "bodies[0] = $B", "bodies.reverse()"),
    *("$D[$I] = $F", "$D[$I] += $F", "del $D[$I]", "x = $D.pop($I, 1.0)", "y = $D.setdefault($I, $F)"),
    *("own = {j: $F for j in range(n)}", "tally[$I] += 1", "seen.add($I)", "seen.discard($I)"),
    *("queue.append($I)", "queue.appendleft($I)", "heapq.heappush(heap, (float($F), $I))"),
    *("rng.shuffle($A)", "v = legacy.permutation($A)", "legacy.seed($I)", "own_random.shuffle($L)"),
    *("big *= 1 << 20", "big = big * 12345 + $I", "print($I, $F, file=log)", 'log.write(f"{$I:3}{x!r}")'),
    *("if $C: k = meddle($B, $L)", "if $C: raise KeyError($I)", "if $C: return $F", "assert $C"),
]
JUMPS = ["if $C: break", "if $C: continue"]
LOOPS = [
    *("for i in range(n):", "for i in range(n):", "for k in range(3):", "for p in bodies[:12]:"),
    *("for q in tuple(bodies):", "for x in $L[:20]:", "for i, y in enumerate(tuple($L[:90])):"),
    *("for y in steps(n, $B):", "for i, x in list($D.items()):", "for k in $D:", "for i in sorted(seen):"),
    *("for q, x in zip(bodies, xs[:20]):", "for i, k in itertools.product(range(2), range(n)):"),
    *(
        "for i, k in np.ndindex(2, n):",
        "for y in (t + x for t in $L[:20]):",
        "for i, x in enumerate(steps(n, q)):",
    ),
]
HANDLERS = ["except (IndexError, KeyError):", "except ZeroDivisionError:", "except Exception:", "finally:"]


class Case(NamedTuple):
    lines: list[str]
    calls: list  # the seed of each heap


class _Writer:
    def __init__(self, choices):
        self.choices = choices

    def filled(self, template, depth=0):
        def fill(hole):
            options = CHOICES[hole[1]]
            is_simple = depth > 1 or self.choices.random() < 0.55
            return self.filled(
                self.choices.choice(options[: 3 - (hole[1] == "A")] if is_simple else options), depth + 1
            )

        text = re.sub(r"\$(\w)", fill, template)
        return f"({text})" if depth and re.search(r"^[^(]* ", text) else text

    def block(self, count, depth, in_loop):
        return ["    " + line for _ in range(count) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        draw, pick = self.choices.random() + depth / 8, self.choices.choice

        def inner(in_loop=in_loop):
            return self.block(self.choices.randint(1, 3 if depth == 0 else 2), depth + 1, in_loop)

        if draw < (0.2 if in_loop else 0.5):
            return [self.filled(pick(LOOPS)), *inner(True)]
        if 0.5 < draw < 0.57 and depth < 3:
            return [self.filled("if $C:"), *inner(), *(["else:", *inner()] if draw < 0.53 else [])]
        if 0.57 < draw < 0.66 and depth < 3:
            return ["try:", *inner(), pick(HANDLERS), *self.block(1, 4, False)]
        if 0.66 < draw < 0.68 and depth < 3:
            return [self.filled("with Counted($B) as q:"), *inner()]
        return [self.filled(pick(SIMPLE + JUMPS * 3 * in_loop))]


def generate(seed):
    choices = random.Random(f"objects {seed}")
    body = _Writer(choices).block(choices.randint(1, 3), 0, False)
    own = [name for name in OWN if re.search(rf"\b{name}\b", " ".join(body))]
    results = ["x", "y", "i", "k", "big", *choices.sample(["v", "w", "p", "q"], 2), *own]
    lines = [
        *HEADER,
        *(f"    {name} = {OWN[name]}" for name in own),
        *body,
        f"    return {', '.join(results)}",
    ]
    return Case(lines, [(seed,), (seed + (choices.random() < 0.1),)])


def _arguments(seed, names):
    """A heap in which objects, arrays and lists may be shared."""
    choices = random.Random(f"heap {seed}")
    arrays = [np.array([choices.randrange(8) / 4 for _ in range(3)]) for _ in range(6)]
    kinds = [names["Body"], names["Body"], names["Anchor"]]
    pool = [choices.choice(kinds)(choices.randrange(8) / 4, choices.choice(arrays)) for _ in range(5)]
    xs = [choices.randrange(16) / 4 for _ in range(choices.choice([2, 3, 5, 80]))]
    for body in pool:
        body.link = choices.choice([None, *pool])
        body.past = choices.choice([[0.5, 3.0], [1.0], xs])
    bodies = choices.choices(pool, k=choices.choice([2, 3, 11]))
    rows = [choices.choice(arrays)[: choices.randint(2, 3)] for _ in range(choices.choice([3, 70]))]
    table = {key: key / 2 for key in range(choices.choice([3, 6, 70]))}
    return [
        *choices.choices(pool, k=2),
        bodies,
        xs,
        rows,
        table,
        choices.choice(arrays),
        choices.choice([0, 3, 20, 20]),
        io.StringIO(),
    ]


def _module(lines):
    text = PRELUDE + "\n".join(lines) + "\n"
    filename = f"<objects {hashlib.sha256(text.encode()).hexdigest()[:12]}>"
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    names = {"__name__": "generated"}
    exec(compile(text, filename, "exec"), names)
    return names


def _observe(function, seed, names):
    arguments, names["count"] = _arguments(seed, names), 0
    rng, legacy, own = np.random.default_rng(seed), np.random.RandomState(seed), random.Random(seed)
    names.update(rng=rng, legacy=legacy, own_random=own)
    try:
        with warnings.catch_warnings(action="ignore"):
            outcome = function(*arguments)
    except Exception as error:
        outcome = f"raised {type(error).__name__}"
    numbers = {}
    seen = {"outcome": outcome, "arguments": tuple(arguments), "globals": names["count"]}
    seen["generators"] = rng.integers(9, size=3, dtype="u4"), legacy.randn(3), own.gauss(0, 1), own.random()
    return {aspect: described(value, numbers) for aspect, value in seen.items()}


def _first_difference(want, got):
    if type(want) is type(got) is tuple and len(want) == len(got):
        return next(
            (
                f"[{n}]{found}"
                for n, pair in enumerate(zip(want, got, strict=True))
                if (found := _first_difference(*pair))
            ),
            None,
        )
    return None if want == got else f" want {str(want)[:200]}, got {str(got)[:200]}"


def check(case):
    """Gives how many versions were compiled."""
    names = _module(case.lines)
    compiled = jitmlir.compile(names["f"], cache=False)
    for (seed,) in case.calls:
        want, got = (_observe(function, seed, names) for function in (names["f"], compiled))
        for aspect in want:
            if found := _first_difference(want[aspect], got[aspect]):
                raise AssertionError(f"{aspect}: {found}")
    return compiled.cache_info().compiles
