"""Restores containers and attributes to their saved contents. The library restores array data."""

from __future__ import annotations

import collections
import functools
import random
from collections.abc import Callable, Collection
from operator import is_
from typing import Any

from .identity import read_cell
from .objects import get_class, is_instance, list_slots

# Maps a saved member to the object that is restored in its place.
Substitute = Callable[[Any], Any]
MISSING = object()


def has_same_members(first: Collection[Any], second: Collection[Any]) -> bool:
    """Returns True if both collections hold the identical objects in the same order."""
    return len(first) == len(second) and all(map(is_, first, second))


class UndoLog:
    """A list of actions that restore saved state. It can be applied any number of times.

    Only what differs is written, because a write to a dict would invalidate torch.compile's guards.
    """

    def __init__(self) -> None:
        self.actions: list[Callable[[Substitute | None], None]] = []

    def apply(self, substitute: Substitute | None) -> None:
        """Restores all saved state, passing each member through `substitute` if there is one."""
        for action in self.actions:
            action(substitute)

    def save_dict(self, container: dict[Any, Any]) -> None:
        keys, values = list(container.keys()), list(container.values())
        # A subclass may forbid these methods, as Hugging Face's outputs do.
        base: Any = (
            collections.OrderedDict if isinstance(container, collections.OrderedDict) else dict
        )

        def restore(substitute: Substitute | None) -> None:
            members = list(map(substitute, values)) if substitute else values
            if has_same_members(container.values(), members) and has_same_members(container, keys):
                return
            base.clear(container)
            for key, member in zip(keys, members):
                base.__setitem__(container, key, member)

        self.actions.append(restore)

    def save_collection(self, container: list[Any] | collections.deque[Any] | set[Any]) -> None:
        saved = list(container)

        def restore(substitute: Substitute | None) -> None:
            members = list(map(substitute, saved)) if substitute else saved
            if has_same_members(container, members):
                return
            container.clear()
            if isinstance(container, set):
                container.update(members)
            else:
                container.extend(members)

        self.actions.append(restore)

    def save_attribute(self, owner: Any, name: str) -> None:
        """Saves the slot `name` of `owner`, which may be unset."""
        saved = getattr(owner, name, MISSING)

        def restore(substitute: Substitute | None) -> None:
            member = substitute(saved) if substitute else saved
            if getattr(owner, name, MISSING) is member:
                return
            if member is MISSING:
                object.__delattr__(owner, name)
            else:
                object.__setattr__(owner, name, member)

        self.actions.append(restore)

    def add_action(self, restore: Callable[[], object]) -> None:
        """Adds `restore`, a function without arguments, to which no substitute applies."""

        def action(_substitute: Substitute | None) -> None:
            restore()

        self.actions.append(action)

    def save_cell(self, cell: Any) -> None:
        self.add_action(functools.partial(setattr, cell, "cell_contents", read_cell(cell)))

    def save_object(self, value: Any) -> None:
        """Saves the attributes of `value`, and its state if it is a random number generator."""
        if hasattr(value, "__dict__"):
            self.save_dict(vars(value))
        for name in list_slots(get_class(value)):
            self.save_attribute(value, name)
        # Generators are common arguments. Without this, inputs() would run again before each call.
        if isinstance(value, random.Random):
            self.add_action(functools.partial(value.setstate, value.getstate()))
        elif is_instance(value, "numpy.random", "Generator"):
            self.save_object(value.bit_generator)
        elif is_instance(value, "numpy.random", "BitGenerator"):
            self.add_action(functools.partial(setattr, value, "state", value.state))
        elif is_instance(value, "numpy.random", "RandomState") or is_instance(
            value, "torch", "Generator"
        ):
            self.add_action(functools.partial(value.set_state, value.get_state()))
