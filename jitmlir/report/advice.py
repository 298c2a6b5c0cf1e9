"""What a user can change, for each kind of reason why work stays in Python."""

from __future__ import annotations

import re

#: The first pattern that a reason matches decides.
_ADVICE = {
    r"^an error in the compiler": "This is a bug in jitmlir: please report it. The `jitmlir` log has more.",
    r"^machine code cannot run|^this (NumPy|Python)|^NumPy's": "Try another release of NumPy or Python.",
    r"eager=": "Take it out of eager=, unless you need NumPy's exact bits.",
    r"^the source of": "Define the function in a file, and reload that after editing it.",
    r"^a call to (print|open|input)$|logging|warnings\.|\btime\.": (
        "Move input, output and timing out of the hot loop, or into the caller."
    ),
    r"[Rr]andom|Generator": "Draw the random numbers beforehand, and pass them in as an array.",
    r"^a call to|not written in Python|^the (generalised )?ufunc": (
        "Write it with functions that compile, or teach it to the compiler with jitmlir.define."
    ),
    r"^assigning to (an attribute|an item|\w+, which)|^changing a": (
        "Write into an existing array (`a[...] = value`), or return the value and store it in the caller."
    ),
    r"`(try|with)`": "Put the statement round the call, and the array work in a function of its own.",
    r"generator|iterator": "Use a loop that fills an array, or an operation on whole arrays.",
    r"run-time shape": "Keep to a few shapes, or reshape the array before the call.",
    r"64 bits": "Use floats, or NumPy's fixed-width integers.",
    r"dtype|unaligned": "Convert the data to an aligned array of a plain numeric dtype before the call.",
    r"a value of type|^an attribute of": "Pass plain arrays and numbers: call np.asarray on it first.",
    r"more than \d+|too deeply": "Use arrays and loops in place of long containers and recursion.",
}

_OTHERWISE = "If this line is hot, write it another way, or move it out of the loop."


def advice_for(reason: str) -> str:
    return next((advice for pattern, advice in _ADVICE.items() if re.search(pattern, reason)), _OTHERWISE)
