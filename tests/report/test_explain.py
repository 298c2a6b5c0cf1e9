"""The annotated source that `explain` gives, as text and as HTML."""

import decimal
import os
import re
import time
import types
import weakref
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import jitmlir
from jitmlir.report.listing import Row
from jitmlir.report.wording import marks
from jitmlir.support.reasons import Code

X = np.linspace(1, 2, 60_000).reshape(300, 200)


def softmax(x):
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def centred(x):
    p = softmax(x)
    return p - p.mean()


def running_total(x):
    for i in range(1, len(x)):
        x[i] += x[i - 1]


def squares(x, out):
    for i in range(len(x)):
        out[i] = np.sqrt(x[i]) * x[i]


def hostile(x):
    y = np.exp(x) * 2 + x  # </div><script>alert(1)</script>
    print("<script>alert(2)</script> &amp;", end="")
    label = "y"
    return y * y + 1, label


def explained(function, *args, **options):
    return jitmlir.compile(function, **options).explain(*args)


def margin(report, text):
    """What the report prints beside the line of source that holds this."""
    (line,) = (line for line in str(report).splitlines() if " | " in line and text in line)
    return line.partition(" | ")[0].rstrip("0123456789").strip()


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_marks_fused_lines_in_a_helper():
    report = explained(centred, X)
    assert [listing.name for listing in report.listings] == ["centred", "softmax"]
    assert margin(report, "weights = np.exp") == "kernel 1"
    assert margin(report, "return weights /").startswith(("kernel 1", "kernels 1"))
    assert margin(report, "def softmax") == ""
    assert "Python" not in str(report)


@pytest.mark.parametrize("threads", [1, 3])
def test_gives_the_schedule(threads):
    report = explained(softmax, X, threads=threads)
    (kernel,) = report.kernels
    rows, columns = kernel.tile_shape
    assert (kernel.threads, columns) == (threads, 200)
    assert (kernel.tiles - 1) * rows < 300 <= kernel.tiles * rows
    assert kernel.vector_width in (2, 4, 8) and 0 < kernel.scratch_bytes < X.nbytes
    assert f"tiles of {rows} x 200, vectors of {kernel.vector_width}, {threads} thread" in str(report)


def test_marks_scalar_code():
    report = explained(running_total, np.ones(50))
    assert margin(report, "x[i] +=") == "scalar"
    assert str(report).startswith("running_total runs as machine code.") and not report.kernels


def test_marks_a_loop_that_threads_share():
    report = explained(squares, X.ravel(), np.empty(X.size), threads=2)
    assert margin(report, "out[i] =") == "scalar on 2 threads"


def test_marks_python_with_its_reason_and_advice():
    report = explained(hostile, X)
    assert margin(report, "y = np.exp") == "kernel 1"
    assert margin(report, "print(") == "Python"
    assert "^ left to Python: a call to print" in str(report)
    assert Code.IO.advice in str(report)


def stores(x, state):
    state.shape = x.shape


def handles(x):
    with np.errstate(all="ignore") as state:
        return x + 1, state


@pytest.mark.parametrize(
    ("function", "args", "code"),
    [
        (lambda x: x * time.time(), (X,), Code.IO),
        (lambda x: x + np.random.zipf(2), (X,), Code.RANDOM),
        (lambda x, rng: x + len(rng.bytes(2)), (X, np.random.default_rng(0)), Code.RANDOM),
        (lambda x: x + os.getpid(), (X,), Code.CALL),
        (stores, (X, X.copy()), Code.ATTRIBUTE_STORE),
        (handles, (X,), Code.HANDLER),
        (lambda x: x + 1, (np.ones(3, object),), Code.ODD_ARRAY),
        (lambda x: x + 1, (decimal.Decimal(2),), Code.NO_RULE),
        (lambda x: x.cumsum(), (pd.Series([1]),), Code.PACKAGE),
        (lambda x: x + 1, (np.ones((2, 2)).view(np.matrix),), Code.OBJECT),
        (lambda x: x + x, (sparse.eye_array(3, format="lil"),), Code.PACKAGE),
        (lambda x: (v for v in x), (X,), Code.ITERATOR),
        (lambda x: x.ctypes, (X,), Code.NO_RULE),
    ],
)
def test_advice_fits_the_reason(function, args, code):
    assert code.advice in " ".join(str(explained(function, *args)).replace("|", "").split())


def test_a_librarys_source_is_not_listed():
    report = explained(lambda x: pd.to_numeric(x).sum() + pd.concat([pd.Series(x)]).sum(), np.ones(5))
    assert len(str(report).splitlines()) < 30


def test_a_long_call_says_where_its_time_went():
    def slow(x):
        time.sleep(0.4)
        return x * 2 + 1

    report = explained(slow, X)
    (row,) = (row for row in report.times if f":{slow.__code__.co_firstlineno + 1} " in row[-1])
    assert float(row[2]) >= 0.3
    assert "seconds, by line" in str(report)


def test_every_line_that_cannot_compile_gets_a_reason():
    def f(x, state):
        print(end="")
        noise = np.random.zipf(2, x.shape)
        state.last = x * noise + 1
        start = time.time()
        try:
            y = np.exp(x) + np.random.zipf(2)
        except ValueError:
            y = x
        return y * start

    (listing,) = explained(f, X, types.SimpleNamespace()).listings
    assert [n for n, row in enumerate(listing.rows) if len(row.reasons) == 1] == [1, 2, 4, 5, 6]


def test_packing_counts_as_part_of_the_kernel_that_it_serves():
    def layers(x, first, second):
        hidden = np.maximum(x @ first, 0)
        return hidden @ second

    arguments = [np.ones(shape, np.float32) for shape in [(256, 48), (48, 64), (64, 32)]]
    report = explained(layers, *arguments)
    assert all(kernel.flops for kernel in report.kernels)
    assert sum(kernel.packed for kernel in report.kernels) == 2
    assert "float32[48, 64]" in {buffer.type for buffer in report.kernels[0].reads}


def test_a_copy_that_is_returned_stays_a_kernel():
    report = explained(lambda x: ((y := x.T.copy()), np.sort(y)), X)
    assert not report.kernels[0].ops and not any(kernel.packed for kernel in report.kernels)


@pytest.mark.parametrize(
    ("kernels", "text"),
    [((1, 2), "kernels 1, 2"), ((1, 2, 3, 4, 7), "kernels 1-4, 7"), ((1, 3, 5, 7), "4 kernels")],
)
def test_a_line_in_many_kernels(kernels, text):
    assert marks(Row(1, "", kernels, 0, False, ())) == [("kernel", text)]


def test_ordinary_calls_keep_no_kernels():
    f = jitmlir.compile(softmax, strict=True, cache=False)
    f(X)
    assert not f._specialisations().unit.kernels


@pytest.mark.parametrize("member", ["explain", "lower"])
def test_looking_inside_does_not_keep_the_arguments(member):
    f, x = jitmlir.compile(softmax), X.copy()
    _shown, argument = getattr(f, member)(x), weakref.ref(x)
    del x
    assert argument() is None


def test_says_why_it_was_last_recompiled():
    f = jitmlir.compile(lambda x, y: x + y)
    f(X, X + 1)
    assert "recompiled" not in str(f.explain(X, X))
    f(X, np.ones(200))
    assert "recompiled because the dtype, shape or strides of argument 2 changed" in str(f.explain(X, X))


def test_a_function_with_no_source_gets_its_line_numbers():
    namespace = {}
    exec("def f(x):\n    return x * 2", namespace)
    assert re.search(r"source not found.*\n  kernel 1  2 \|", str(explained(namespace["f"], X)))


def test_source_stays_text_in_html():
    page = Page(explained(hostile, X)._repr_html_())
    assert "script" not in page.tags
    assert "# </div><script>alert(1)</script>" in page.text
    assert '"<script>alert(2)</script> &amp;"' in page.text


def test_picture_has_each_kernel_and_what_passes_between_them():
    report = explained(centred, X)
    picture = ElementTree.fromstring(re.search(r"<svg.*</svg>", report._repr_html_())[0])
    assert len(picture.findall("{*}rect")) == len(report.kernels) > 1
    edges = {title.text for title in picture.findall(".//{*}title")}
    assert edges >= {"float64[300, 200]", "float64"}  # the mean reaches the last kernel as a scalar
