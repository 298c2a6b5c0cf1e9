"""Rewrites a function so that each statement first asks whether a compiled region can stand in for it.

    if not out and site.on:
        out = site.enter(scope, a, b)  # None, or the results of this statement and perhaps of later ones
    if out:
        y, out = out
    else:
        y = a * b + 1

So whatever is not compiled runs as it was written, in the function's own frame.
"""

from __future__ import annotations

import ast
import functools
import inspect
import itertools
import types
from collections.abc import Iterator
from typing import Any

from jitmlir.dispatch import policy
from jitmlir.dispatch.flow import FLOW
from jitmlir.dispatch.policy import Unit
from jitmlir.dispatch.regions import stretches
from jitmlir.dispatch.regions.constants import Constants
from jitmlir.dispatch.regions.sites import CallSite, Enclosing, Probe, Site, Switch
from jitmlir.dispatch.regions.splitting import Splitter
from jitmlir.dispatch.regions.stretches import SCOPE, Member
from jitmlir.dispatch.regions.variables import liveness
from jitmlir.runtime import library
from jitmlir.support.location import Location
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.syntax import rewriting, scope, trees
from jitmlir.syntax.origin import Origin, definition_of
from jitmlir.syntax.rewriting import assign, expression, names, placed, quote
from jitmlir.syntax.source import FunctionNode

_OUT, _RETURNED = ".out", ".returned"

_TRACEABLE = (
    ast.Assign,
    ast.AugAssign,
    ast.AnnAssign,
    ast.Expr,
    ast.If,
    ast.For,
    ast.While,
    ast.Return,
    ast.Assert,
    ast.Pass,
)
_NEVER_TRACED = (
    ast.Yield,
    ast.YieldFrom,
    ast.Await,
    ast.Delete,
    ast.Global,
    ast.Nonlocal,
    *trees.SCOPES,
)
_HANDLERS = (ast.Try, ast.With)

#: A longer run is cut, since each of its sites may trace all that follows.
_LONGEST_RUN = 100

# An input that is not bound may be one that the statements would never have read.
_ENTRY = """
if ON and not OUT:
    try: (INPUTS,)
    except SITE.unbound: pass
    else: OUT = ENTER
"""


class Residual:
    def __init__(self, code: types.CodeType, switches: list[Switch]) -> None:
        self.code, self._switches = code, switches

    def is_useful(self) -> bool:
        return any(switch.is_useful() for switch in self._switches)

    def like(self, function: Any) -> Any:
        twin = types.FunctionType(
            self.code, function.__globals__, function.__name__, function.__defaults__, function.__closure__
        )
        twin.__kwdefaults__, twin.__qualname__ = function.__kwdefaults__, function.__qualname__
        return twin


def of_function(function: types.FunctionType, unit: Unit, runs_left: int | None = None) -> Residual | None:
    """There is one for each code, so that all of a function's calls pay into the same accounts."""
    code, namespace, known = function.__code__, function.__globals__, unit.residuals
    if (key := (id(code), id(namespace))) not in known:
        residual = rewrite(code, namespace, unit, runs_left)
        known[key] = residual, code, namespace  # the last two are held so that their ids stay theirs
        if residual is not None:
            known[id(residual.code), id(namespace)] = known[key]
    found: Residual | None = known[key][0]
    return found


def rewrite(
    code: types.CodeType, namespace: dict[str, Any], unit: Unit, runs_left: int | None = None
) -> Residual | None:
    """None if the function cannot be rewritten, or has nothing that could gain by it.

    `runs_left` is given for a loop that has been handed over, whose work pays for compiling it.
    """
    library.uses_disk = unit.options.cache
    try:
        node = definition_of(code, namespace)
        if not trees.can_be_rewritten(node):
            return None
        return _Rewriter(node, code, namespace, unit, runs_left).residual()
    except (Unsupported, RecursionError, SyntaxError):  # the last two, for code that nests too deeply
        return None
    except Exception as problem:
        unit.record(problem, code)
        return None


class _Rewriter:
    def __init__(
        self,
        node: ast.FunctionDef | ast.Lambda,
        code: types.CodeType,
        namespace: dict[str, Any],
        unit: Unit,
        runs_left: int | None,
    ) -> None:
        self.node, self.code, self.constants, self.runs_left = node, code, Constants(), runs_left
        self.definition = scope.Definition(node, code.co_filename)
        body, globals_ = self.definition.body, self.definition.globals
        variables = scope.assigned(body).union(scope.parameters(node), code.co_freevars)
        rebound = scope.declared(trees.walk(node))
        self.splitter = Splitter(namespace, variables, variables.difference(rebound, code.co_freevars))
        self.body = self.splitter.block(body)
        self.liveness = liveness(self.body, variables, self.splitter)
        seen = scope.in_closures(body).intersection(variables).union(code.co_freevars) - globals_
        # A handler in this function finds in cells what a region had assigned before it raised.
        on_error = self.liveness.on_error
        private = frozenset[str]().union(
            *(scope.assigned([one]) & on_error[one] for one in on_error if _can_join_a_region(one))
        )
        private = private.intersection(variables) - seen - globals_
        self.cells = seen | private
        plain = variables.union(self.splitter.temporaries) - self.cells - globals_
        self.enclosing = Enclosing(
            code, namespace, plain, globals_, private, runs_left is not None, unit, of_function
        )
        self.switches: list[Switch] = []
        self._sure_to_run = set(_sure_to_run(self.body)) if runs_left else set()

    def residual(self) -> Residual | None:
        body, code = self._block(self.body, in_loop=False), self.code
        if not self.switches:
            return None
        cells = names(sorted(self.cells))
        opening = quote("OUT = None; SCOPE = lambda: (CELLS,)", OUT=_OUT, SCOPE=SCOPE, CELLS=cells)
        nonlocals = scope.declared(trees.own_nodes(self.body), ast.Nonlocal)
        node = rewriting.definition(
            code.co_name, [], opening + body, self.node, self.definition.globals, nonlocals
        )
        node.args, node.lineno = _bare(self.node.args), code.co_firstlineno
        made = self.constants.bound(rewriting.compile_function(node, code, code.co_freevars))
        return (
            Residual(_disguised(made, code, self.node), self.switches)
            if made.co_freevars == code.co_freevars
            else None
        )

    def _block(self, block: list[ast.stmt], in_loop: bool) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        # A trace that meets a call to print or to plot must start again, so a hot loop's runs stop short.
        suspects = [one for one in block if isinstance(one, ast.Expr) or one is block[-1]]
        doomed = {one for one in self._sure_to_run.intersection(suspects) if self.splitter.calls_away(one)}
        runs = itertools.groupby(block, lambda one: (_can_join_a_region(one), one in doomed))
        for (can_join, _), group in runs:
            statements = list(group)
            if can_join:
                for start in range(0, len(statements), _LONGEST_RUN):
                    result += self._run(statements[start : start + _LONGEST_RUN], in_loop)
            else:
                for statement in statements:
                    self._note_if_never_traced(statement)
                    result += self._in_python(statement, in_loop)
        return result

    def _note_if_never_traced(self, statement: ast.stmt) -> None:
        if self.enclosing.unit.explains and isinstance(statement, ast.Try | ast.With):
            problem = Unsupported(Code.HANDLER.of(type(statement).__name__.lower()))
            problem.location = Location(self.code.co_filename, statement.lineno, self.code.co_name)
            self.enclosing.unit.record(problem, self.code)

    def _run(self, run: list[ast.stmt], in_loop: bool) -> list[ast.stmt]:
        members = [Member.of(one, self.enclosing.variables, self.liveness.after[one]) for one in run]
        result: list[ast.stmt] = []
        sites: list[Site | None] = []
        inputs = stretches.inputs(members, self.enclosing.variables)
        for position, member in enumerate(members):
            statement, site = member.statement, None
            if self.splitter.has_work(statement) or (in_loop and self._calls_a_helper(statement)):
                site = Site(self.enclosing, members[position:], sorted(inputs[position]), sites, position)
                site.account.debt = -2 * policy.HOT * (self.runs_left is not None and not in_loop)
                site.account.foreseen = (self.runs_left or 0) * (in_loop and statement in self._sure_to_run)
                self.switches.append(site)
                result += placed([self._entry(site)], statement)
            elif self.enclosing.unit.explains and self.splitter.may_not_compile(statement):
                (own_inputs,) = stretches.inputs([member], self.enclosing.variables)
                probe = Probe(self.enclosing, [member], sorted(own_inputs), [], 0)
                self.switches.append(probe)
                result += placed([self._entry(probe)], statement)
            sites.append(site)
            written = self._in_python(statement, in_loop)
            if not any(sites):
                result += written
                continue
            delivery = _delivery(member) + self._releases(statement)
            result += placed(
                quote("if OUT: DELIVERY\nelse: WRITTEN", OUT=_OUT, DELIVERY=delivery, WRITTEN=written),
                statement,
            )
        return result

    def _calls_a_helper(self, statement: ast.stmt) -> bool:
        """In a hot loop, a region may start at such a call, so that work merges across the helpers."""
        parts = trees.own_nodes([statement]) if statement in self._sure_to_run else ()
        return any(map(self.splitter.may_call_the_user, parts))

    def _is_on(self, site: Switch) -> ast.expr:
        template = "SITE.on and FLOW.is_main" if self.enclosing.unit.main_flow_only else "SITE.on"
        return expression(template, SITE=self.constants.node(site), FLOW=self.constants.node(FLOW))

    def _call(self, site: Site) -> ast.expr:
        return expression(
            "SITE.enter(GIVEN)", SITE=self.constants.node(site), GIVEN=names([SCOPE, *site.parameters])
        )

    def _entry(self, site: Site) -> ast.stmt:
        holes = {"SITE": self.constants.node(site), "ON": self._is_on(site), "ENTER": self._call(site)}
        return quote(_ENTRY, **holes, OUT=_OUT, INPUTS=names(site.parameters))[0]

    def _releases(self, statement: ast.stmt) -> list[ast.stmt]:
        """A temporary that has been used must not keep its array alive."""
        return placed(
            [assign(name, ast.Constant(None)) for name in self.splitter.spent_by(statement)], statement
        )

    def _in_python(self, statement: ast.stmt, in_loop: bool) -> list[ast.stmt]:
        if isinstance(statement, trees.SCOPES):
            return [statement]
        changed: Any = rewriting.mapped(statement, self._with_expression_sites)
        is_loop, first_switch = isinstance(statement, ast.For | ast.While), len(self.switches)
        for owner, field in trees.blocks(changed):
            setattr(owner, field, self._block(getattr(owner, field), in_loop or is_loop))
        if is_loop and not in_loop and self.switches[first_switch:]:
            # Once none of its sites is of any use, a loop runs as fast as it was written.
            original: Any = self.splitter.originals[statement]
            is_on = expression("SITE.on", SITE=self.constants.node(Switch.over(self.switches[first_switch:])))
            changed.body = placed(
                [ast.If(is_on, changed.body, list(map(rewriting.deep, original.body)))], statement
            )
        if not isinstance(statement, ast.If):
            return [changed, *self._releases(statement)]
        changed.body = self._releases(statement) + changed.body
        changed.orelse = self._releases(statement) + changed.orelse
        return [changed]

    def _with_expression_sites(
        self, node: Any, bound: scope.Names = frozenset(), in_iterable: bool = False
    ) -> Any:
        """A copy in which calls may go to rewritten functions, and a comprehension's items to regions."""
        if isinstance(node, ast.stmt | ast.Lambda):
            return node
        if isinstance(node, trees.COMPREHENSIONS):
            bound |= scope.assigned(generator.target for generator in node.generators)
        child = functools.partial(self._with_expression_sites, bound=bound, in_iterable=in_iterable)
        if isinstance(node, ast.comprehension):
            return rewriting.mapped(
                node, lambda part: child(part, in_iterable=in_iterable or part is node.iter)
            )
        changed = rewriting.mapped(node, child)
        if isinstance(node, trees.COMPREHENSIONS) and not in_iterable:
            field = "value" if isinstance(node, ast.DictComp) else "elt"
            setattr(changed, field, self._item(getattr(node, field), getattr(changed, field), bound))
        elif self.splitter.may_call_the_user(node):
            self.switches.append(site := CallSite(self.enclosing))
            holes = {"SITE": self.constants.node(site), "ON": self._is_on(site), "WRITTEN": node.func}
            changed.func = expression("SITE.choose(CALLEE) if ON else WRITTEN", **holes, CALLEE=changed.func)
        return changed

    def _item(self, item: ast.expr, otherwise: ast.expr, bound: scope.Names) -> ast.expr:
        refused = (ast.IfExp, ast.BoolOp, ast.NamedExpr, *trees.COMPREHENSIONS, *_NEVER_TRACED)
        is_plain = not any(isinstance(part, refused) for part in trees.walk(item))
        if not (is_plain and self.splitter.has_work(item)):
            return otherwise
        name = f".item{len(self.switches)}"
        member = Member(placed([assign(name, item)], item)[0], (name,), False, frozenset([name]))
        site = Site(
            self.enclosing, [member], sorted(scope.used(item) & (self.enclosing.variables | bound)), [], 0
        )
        self.switches.append(site)
        template = "(OUT[0], OUT := None)[0] if ON and (OUT := ENTER) else WRITTEN"
        return expression(template, OUT=name, ON=self._is_on(site), ENTER=self._call(site), WRITTEN=otherwise)


def _can_join_a_region(statement: ast.stmt) -> bool:
    if not isinstance(statement, _TRACEABLE) or trees.leaves_its_loop(statement):
        return False
    parts = list(trees.own_nodes([statement]))
    if any(getattr(part, "id", None) in (trees.OPAQUE_ITERATOR, trees.LOCALS) for part in parts):
        return False
    is_bare_annotation = any(isinstance(part, ast.AnnAssign) and part.value is None for part in parts)
    # Where there is a loop to gain, a handler does not stop it. Other such blocks hold regions of their own.
    refused = _NEVER_TRACED if isinstance(statement, ast.For | ast.While) else (*_NEVER_TRACED, *_HANDLERS)
    return not is_bare_annotation and not any(isinstance(part, refused) for part in parts)


def _sure_to_run(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in block:
        yield statement
        if isinstance(statement, ast.For | ast.While | ast.With | ast.Try):
            yield from _sure_to_run(statement.body)
        if any(isinstance(part, ast.Continue) for part in trees.statements(statement)):
            return


def _delivery(member: Member) -> list[ast.stmt]:
    """Statements that take one statement's results off the chain."""
    unsure = {name: f".v{n}" for n, name in enumerate(member.outputs) if name not in member.sure}
    taken = [_RETURNED] * member.may_return + [unsure.get(name, name) for name in member.outputs]
    delivery = quote("TAKEN, OUT = OUT", TAKEN=names(taken, ast.Store), OUT=_OUT)
    for name, held in unsure.items():
        delivery += quote("if HELD is not SCOPE: NAME = HELD; HELD = None", NAME=name, HELD=held, SCOPE=SCOPE)
    return delivery + quote("if RETURNED: return RETURNED[0]", RETURNED=_RETURNED) * member.may_return


def _bare(arguments: ast.arguments) -> ast.arguments:
    """Defaults and annotations belong to the function object, not to its code."""
    bare = rewriting.deep(arguments)
    bare.defaults, bare.kw_defaults = [], [None] * len(bare.kwonlyargs)
    for argument in trees.children(bare):
        assert isinstance(argument, ast.arg)
        argument.annotation = None
    return bare


def _disguised(code: types.CodeType, original: types.CodeType, node: FunctionNode) -> types.CodeType:
    """The code under the original's names. Nested functions keep their own, so that their source is found."""

    def key(nested: types.CodeType) -> tuple[object, ...]:
        return nested.co_name, nested.co_firstlineno, nested.co_freevars

    def renamed(one: types.CodeType) -> types.CodeType:
        return one.replace(co_qualname=one.co_qualname.replace(code.co_qualname, original.co_qualname, 1))

    def restored(constant: object) -> object:
        if not isinstance(constant, types.CodeType) or constant.co_name.endswith(("comp>", "expr>")):
            return constant
        twins = [nested for nested in rewriting.nested_code(original) if key(nested) == key(constant)]
        return twins[0] if len(twins) == 1 else constant

    code = rewriting.mapped_code(code, renamed)
    flags = code.co_flags | original.co_flags & inspect.CO_ITERABLE_COROUTINE
    return code.replace(co_consts=(*map(restored, code.co_consts), Origin(node)), co_flags=flags)
