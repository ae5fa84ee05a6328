"""The public names as the code has them, in the form in which docs/api.md lists them."""

import argparse
import ast
import inspect
import re
import textwrap

import robustnlp as rn
from robustnlp.cli import _parser
from robustnlp.encoding._inspection import ExplainedWord, Objective
from robustnlp.encoding._reach import Member, Reach
from robustnlp.encoding.decoders._decoder import Piece
from robustnlp.evaluation._verify import Verification
from robustnlp.evaluation.attacks._interface import Answer
from robustnlp.models.votes._votes import VoteExplanation
from robustnlp.results._audit_findings import AuditedAttacker, AuditedDefence, Estimate, Recommendation
from robustnlp.results._audit_result import AuditResult
from robustnlp.results._comparison import Comparison
from robustnlp.results._examples import AttackedExample, CertifiedExample
from robustnlp.results._guard_report import GuardReport, ViewFigures
from robustnlp.results._result import Result
from robustnlp.results._statistics import AttackedClass, Bounds, ClassFigures, EncodingCounts, LengthFigures
from robustnlp.training._robust_loss import RobustLoss
from robustnlp.training.adversaries._step import Step, StepStatistics

# Users are handed these, and never make one.
RETURNED = (
    *(
        Answer,
        Piece,
        Verification,
        VoteExplanation,
        ExplainedWord,
        Objective,
        Member,
        Reach,
        Result,
        Comparison,
        RobustLoss,
        StepStatistics,
    ),
    *(CertifiedExample, Bounds, ClassFigures, EncodingCounts, LengthFigures, AttackedExample, AttackedClass),
    *(GuardReport, ViewFigures),
    *(AuditResult, AuditedAttacker, AuditedDefence, Estimate, Recommendation),
)
NEVER_CALLED = (
    rn.Encoder,
    rn.Guard,
    rn.VoteClassifier,
    rn.ScRNN,
    rn.CertificationResult,
    rn.AttackResult,
    rn.hf.DefendedTokenizer,
)
# The built-in methods use more of it.
STEP_MEMBERS = ("mask", "zeros", "gradient", "train")


def python_names():
    exported = {f"rn.{name}": getattr(rn, name) for name in rn.__all__}
    exported |= {f"rn.hf.{name}": getattr(rn.hf, name) for name in rn.hf.__all__}
    classes = [*(value for value in exported.values() if inspect.isclass(value)), *RETURNED]
    names = {_entry(name, value) for name, value in exported.items()}
    members = [(kind, name) for kind in classes for name in _own_members(kind, classes)]
    for kind, name in (*members, *((Step, name) for name in STEP_MEMBERS)):
        names.add(_entry(f"{kind.__name__}.{name}", getattr(kind, name, None)))
    return names


def command_flags():
    """Each command with each of its flags."""
    (commands,) = (action for action in _parser()._actions if isinstance(action, argparse._SubParsersAction))
    return {
        (name, flag)
        for name, parser in commands.choices.items()
        for action in parser._actions
        for flag in action.option_strings
        if flag not in ("-h", "--help")
    }


def _entry(name, value):
    is_called = inspect.isroutine(value) or (inspect.isclass(value) and not inspect.isabstract(value))
    # A cached property counts as a routine.
    return name + _signature(value) if is_called and callable(value) and value not in NEVER_CALLED else name


def _signature(function):
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self" and not name.startswith("_")
    ]
    # A marker for "not given" has no repr that a user could type.
    return re.sub("<[^>]*>", "...", str(inspect.Signature(parameters))).replace("'", '"')


def _own_members(kind, documented):
    """Leaves out what a documented or foreign base has, and attributes that repeat the constructor's arguments."""
    bases = [base for base in kind.__mro__[1:] if base in documented or not base.__module__.startswith("robustnlp")]
    is_made_by_users = kind not in (*RETURNED, *NEVER_CALLED) and not inspect.isabstract(kind)
    arguments = inspect.signature(kind).parameters if is_made_by_users else ()
    repeated = {name for name in arguments if not isinstance(getattr(kind, name, None), property)}
    names = {name for name in _members(kind) - repeated if not name.startswith("_")}
    for base in bases:
        names -= {name for name in names & _members(base) if base not in documented or _is_unchanged(kind, base, name)}
    return names


def _is_unchanged(kind, base, name):
    return _entry("", getattr(kind, name, None)) == _entry("", getattr(base, name, None))


def _members(kind):
    names = {*dir(kind), *(name for base in kind.__mro__ for name in inspect.get_annotations(base))}
    for base in kind.__mro__:
        if inspect.isfunction(constructor := vars(base).get("__init__")):
            names |= _assigned(constructor)
        if base.__module__.startswith("robustnlp"):
            methods = [value for value in vars(base).values() if inspect.isfunction(value)]
            names.update(*(_assigned(method) for method in methods if not method.__name__.startswith("__")))
    return names


def _assigned(method):
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(method)))
    except OSError:  # Generated code has no source.
        return set()
    return {
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"
    }
