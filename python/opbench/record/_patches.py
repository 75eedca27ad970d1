"""Finds the modules and functions that have a mapper, and diverts their calls during a run."""

import fnmatch
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import torch

from ._mappings import Key, Mapper

Namespace = dict[str, Any]


class Match(NamedTuple):
    name: str
    """With the Python module, as in `torch.nn.modules.linear.Linear`."""
    mapper: Mapper


class Intercepted(NamedTuple):
    target: Callable[..., Any]
    """The module or the function."""
    match: Match
    original: Callable[..., Any]
    """Calls the target, and is not diverted."""
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def run(self) -> Any:
        return self.original(*self.args, **self.kwargs)


class _Rule(NamedTuple):
    key: Any
    """A `Key`, with any pattern compiled."""
    mapper: Mapper

    def matches(self, target: Any, name: str) -> bool:
        if isinstance(self.key, re.Pattern):
            return bool(self.key.match(name) or self.key.match(name.rpartition(".")[2]))
        if isinstance(self.key, type) and isinstance(target, type):
            # A subclass with a `forward` of its own may compute something else.
            return issubclass(target, self.key) and _forward(target) is _forward(self.key)
        return target is self.key


def _forward(module_class: Any) -> Any:
    return module_class.forward


def _rule(key: Key, mapper: Mapper) -> _Rule:
    if isinstance(key, str):
        return _Rule(re.compile(fnmatch.translate(key)), mapper)
    is_module_class = isinstance(key, type) and issubclass(key, torch.nn.Module)
    if not (is_module_class or isinstance(key, torch.nn.Module | FunctionType)):
        raise TypeError(
            f"cannot map {key!r}: a key must be a module, a class of modules, a Python function,"
            " or a name such as 'LlamaMLP' or 'aten::gelu'"
        )
    return _Rule(key, mapper)


def _dotted_name(definition: Any) -> str:
    return f"{definition.__module__}.{definition.__name__}"


class _Site(NamedTuple):
    """A name through which the model may call a function."""

    namespace: Namespace
    name: str
    function: Callable[..., Any]


class Patches:
    """The first key that matches a module or a function gives its mapper."""

    def __init__(self, mappings: Mapping[Key, Mapper], registries: list[Namespace]) -> None:
        """Looks for functions among the globals of all imported modules, and in `registries`."""
        self._rules = [_rule(key, mapper) for key, mapper in mappings.items()]
        self._intercept: Callable[[Intercepted], Any] = Intercepted.run
        self._sites: list[_Site] = []
        self._module_names: dict[int, str] = {}
        """Of the modules that are globals. `transformers` wraps some functions in such modules."""
        imported = [vars(it) for it in list(sys.modules.values()) if isinstance(it, ModuleType)]
        for namespace in imported + registries:
            self._search(namespace)
        found = {it.function for it in self._sites}
        for key in mappings:
            if isinstance(key, FunctionType) and key not in found:
                raise ValueError(f"cannot map {key.__qualname__}: it is not a global of any module")

    @contextmanager
    def diverting(self, intercept: Callable[[Intercepted], Any]) -> Iterator[None]:
        with ExitStack() as undo:
            # A stand-in that the model has kept must only pass calls on after the run.
            undo.callback(setattr, self, "_intercept", Intercepted.run)
            self._intercept = intercept
            call_module = torch.nn.Module.__call__
            undo.callback(setattr, torch.nn.Module, "__call__", call_module)
            torch.nn.Module.__call__ = self._module_stand_in(call_module)
            for site in self._sites:
                undo.callback(site.namespace.__setitem__, site.name, site.function)
                site.namespace[site.name] = self.stand_in(site.function)
            yield

    def stand_in(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Anything but a function with a mapper stands in for itself."""
        match = self._match_function(function)
        if match is None:
            return function

        @wraps(function)
        def stand_in(*args: Any, **kwargs: Any) -> Any:
            return self._intercept(Intercepted(function, match, function, args, kwargs))

        return stand_in

    def _module_stand_in(self, call_module: Callable[..., Any]) -> Callable[..., Any]:
        def stand_in(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            match = self._match_module(module)
            if match is None:
                return call_module(module, *args, **kwargs)
            original = partial(call_module, module)
            return self._intercept(Intercepted(module, match, original, args, kwargs))

        return stand_in

    def _search(self, namespace: Namespace) -> None:
        for name, value in list(namespace.items()):
            if self._match_function(value):
                self._sites.append(_Site(namespace, name, value))
            elif issubclass(type(value), torch.nn.Module):
                dotted = f"{namespace.get('__name__')}.{name}"
                if any(it.matches(value, dotted) for it in self._rules):
                    self._module_names.setdefault(id(value), dotted)

    def _match_function(self, value: Any) -> Match | None:
        # `isinstance` would make the lazy objects among the globals load.
        if type(value) is not FunctionType:
            return None
        name = _dotted_name(value)
        return next((Match(name, it.mapper) for it in self._rules if it.matches(value, name)), None)

    def _match_module(self, module: Any) -> Match | None:
        class_name = _dotted_name(type(module))
        name = self._module_names.get(id(module), class_name)
        for rule in self._rules:
            if rule.matches(type(module), class_name):
                return Match(class_name, rule.mapper)
            if rule.matches(module, name):
                return Match(name, rule.mapper)
        return None
