"""Tracebacks as the plain program would have given them."""

from __future__ import annotations

import types

from jitmlir.support.ownership import is_the_compilers


def users_part(traceback: types.TracebackType | None) -> types.TracebackType | None:
    """Without the compiler's frames, or those that others have taken over from."""
    kept: list[types.TracebackType] = []
    has_left_machine_code = was_loading = False
    while traceback is not None:
        code = traceback.tb_frame.f_code
        if not is_the_compilers(code.co_filename):
            last = kept[-1].tb_frame.f_code if kept and has_left_machine_code else None
            if last and (last.co_filename, last.co_name) == (code.co_filename, code.co_name):
                kept.pop()
            kept.append(traceback)
            has_left_machine_code = False
        elif code.co_qualname == "call_from":
            has_left_machine_code = True
        elif code.co_qualname == "install.<locals>.get_code":
            was_loading = True
        traceback = traceback.tb_next
    if was_loading:  # Python leaves out the frames of its own loaders
        kept = [e for e in kept if not e.tb_frame.f_code.co_filename.startswith("<frozen importlib")]
    for entry in reversed(kept):
        entry.tb_next, traceback = traceback, entry
    return traceback
