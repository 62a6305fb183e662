"""Lists the public names, parameters, defaults, attributes and flags of the installed GenX.

To record a release, run `python tests/released/listing.py COMMIT` with that commit's package on
the path. It writes to `listings/` what the listings there lack.
"""

import argparse
import dataclasses
import inspect
import json
import runpy
import sys
from pathlib import Path
from unittest import mock

import genx_metric
from genx_metric.explorer import app

LISTINGS = Path(__file__).parent / "listings"
CONSTRUCTED_BY_USERS = {"GenxCallback", "LeakMatcher", "AppLimits"}
METHODS_ARE_INTERNAL = {"GenxCallback", "AppLimits"}


def current():
    """Each name's or command's facts. A compatible change only adds some."""
    public = [(module, name) for module in (genx_metric, app) for name in module.__all__]
    listing = {"exports": [name for _, name in public]}
    for module, name in public:
        listing |= _describe(name, getattr(module, name))
    for command, parser in _commands().items():
        listing[f"genx {command}"] = [fact for flag in parser._actions for fact in _flag(flag)]
    return listing


def lacking(wanted, listing):
    missing = {
        name: [fact for fact in facts if fact not in listing.get(name, ())]
        for name, facts in wanted.items()
    }
    return {name: facts for name, facts in missing.items() if facts}


def _describe(name, value):
    if inspect.isfunction(value):
        return {f"{name}()": _parameters(value)}
    if not inspect.isclass(value):
        return {}
    own = [base for base in value.__mro__ if base.__module__.startswith("genx_metric")]
    members = {member for base in own for member in vars(base)}
    if name in METHODS_ARE_INTERNAL:
        members = set()
    members |= set(getattr(value, "__optional_keys__", ()))
    if dataclasses.is_dataclass(value):
        members |= {field.name for field in dataclasses.fields(value)}
    listing = {name: sorted(member for member in members if not member.startswith("_"))}
    if name in CONSTRUCTED_BY_USERS:
        listing[f"{name}()"] = _parameters(value)
    for member in listing[name]:
        method = getattr(value, member, None)
        if inspect.isfunction(method) or inspect.ismethod(method):
            listing[f"{name}.{member}()"] = _parameters(method)
    return listing


def _parameters(function):
    """Each as it is written, and for one that may go by position, that position too."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    facts = []
    for position, parameter in enumerate(parameters):
        if parameter.kind is parameter.VAR_KEYWORD:
            facts.append("**")
        elif parameter.kind is not parameter.KEYWORD_ONLY:
            facts.append(f"{position}:{parameter.name}")
        elif parameter.default is parameter.empty:
            facts.append(parameter.name)
        if parameter.default is not parameter.empty:
            plain = isinstance(parameter.default, str | int | float | None)
            facts.append(f"{parameter.name}={repr(parameter.default) if plain else '...'}")
    return facts


def _commands():
    """The commands' parsers, caught as `python -m genx_metric` is about to use them."""
    parse = mock.patch.object(argparse.ArgumentParser, "parse_args", autospec=True)
    with parse as called:
        called.side_effect = SystemExit(0)
        try:
            runpy.run_module("genx_metric", run_name="__main__")
        except SystemExit:
            parser = called.call_args.args[0]
    return next(action.choices for action in parser._actions if action.choices)


def _flag(action):
    """Its spellings with their number of values, its choices, and its default."""
    names = action.option_strings or ["argument"]
    facts = [f"{name}[{1 if action.nargs is None else action.nargs}]" for name in names]
    facts += [f"{names[-1]} {choice}" for choice in action.choices or ()]
    if action.nargs != 0 and action.default not in (None, [], argparse.SUPPRESS):
        facts.append(f"{names[-1]}={action.default}")
    return facts


if __name__ == "__main__":
    new = current()
    for path in LISTINGS.glob("*.json"):
        new = lacking(new, json.loads(path.read_text()))
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in new.items())
    (LISTINGS / f"{sys.argv[1]}.json").write_text(f"{{\n{lines}\n}}\n")
