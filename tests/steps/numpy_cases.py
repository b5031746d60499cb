"""Pairs of functions for tests/cli/test_step_values.py. CASE selects the inputs and the results."""

import array
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import logging
import os
import pathlib
import random
import threading
import uuid

import numpy as np


class Color(enum.Enum):
    RED = 1
    BLUE = 2


@dataclasses.dataclass
class Point:
    x: float
    seconds: float = dataclasses.field(compare=False, default=0)


class Slots:
    __slots__ = ("_count", "added", "values")

    def __init__(self, values):
        self._count, self.values = 0, values


class OnlyDlpack:
    def __init__(self, values):
        self.__dict__["values"] = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)


class OnlyCudaInterface:
    """The library locates memory by its address, so host memory works without a GPU."""

    def __init__(self, values):
        self.values = values
        self.__cuda_array_interface__ = values.__array_interface__


def make_chain(values):
    head = None
    for value in values:
        head = {"value": value, "next": head}
    return head


def make_counter():
    count = 0

    def increment():
        nonlocal count
        count += 1
        return count

    return increment


def replace_item(values, index, value):
    return [*values[:index], value, *values[index + 1 :]]


UTC, CET = datetime.UTC, datetime.timezone(datetime.timedelta(hours=1))
# By name: a result, a result that == finds equal, and one that differs. `x` has 200 floats.
RESULTS = {
    "set": lambda x: ({1, 2, "a"}, frozenset(["a", 2, 1]), {1, 2, "b"}),
    "key_type": lambda x: ({1: 0}, {np.int64(1): 0}, {"1": 0}),
    "key_order": lambda x: ({"a": 1, "b": 2}, collections.OrderedDict(b=2, a=1), {"a": 2, "b": 1}),
    "tuple_key": lambda x: ({(1, "a"): 0}, {(1.0, "a"): 0}, {(1, "b"): 0}),
    "none": lambda x: ([None, 1], [None, 1], [[], 1]),
    "empty": lambda x: ({"a": []}, {"a": []}, {}),
    "sequence": lambda x: ((1, 2), collections.namedtuple("Pair", "a b")(1, 2), [1, 2]),
    "time": lambda x: (
        datetime.datetime(2020, 1, 1, 12, tzinfo=UTC),
        datetime.datetime(2020, 1, 1, 13, tzinfo=CET),
        datetime.datetime(2020, 1, 1, 12, tzinfo=CET),
    ),
    "decimal": lambda x: tuple(map(decimal.Decimal, ("1.0", "1.00", "1.01"))),
    "fraction": lambda x: tuple(fractions.Fraction(*terms) for terms in ((1, 2), (2, 4), (1, 3))),
    "enum": lambda x: (Color.RED, Color(1), Color.BLUE),
    "uuid": lambda x: (uuid.UUID(int=1), uuid.UUID(int=1), uuid.UUID(int=2)),
    "big_integer": lambda x: (10**30, 10**30, 10**30 + 1),
    "dataclass": lambda x: (Point(1.0, 5), Point(1.0 + 1e-14, 6), Point(1.1, 5)),
    "object": lambda x: (Slots(x), Slots(x.copy()), Slots(-x)),
    "long_list": lambda x: (
        [*(1e9 * x).tolist(), 1e-3],
        [*(1e9 * x), np.float64(1e-3)],
        [*(1e9 * x).tolist(), 2e-3],
    ),
    "large_dict": lambda x: (
        {f"word {i}": i / 3 for i in range(11000)},
        {f"word {i}": i / 3 + 1e-15 * i for i in reversed(range(11000))},
        {f"word {i or -1}": i / 3 for i in range(11000)},
    ),
    "records": lambda x: (
        (rows := [{"id": i, "tags": ["a", None], "score": v} for i, v in enumerate(x.tolist())]),
        [dict(reversed(row.items())) for row in rows],
        replace_item(rows, 150, {**rows[150], "tags": [None, "a"]}),
    ),
    "linked_list": lambda x: (
        make_chain(range(2000)),
        make_chain(range(2000)),
        make_chain([-1, *range(1, 2000)]),
    ),
    "strings": lambda x: (np.array(["a", "b"]), np.array(["a", "b"], "U9"), np.array(["a", "c"])),
    "masked": lambda x: (
        np.ma.masked_less(x, 0.5),
        np.ma.masked_less(np.where(x < 0.5, 0, x), 0.5),
        np.ma.masked_less(x, 0.6),
    ),
    "structured": lambda x: tuple(np.rec.fromarrays([x, k * x], names="a,b") for k in (2, 2, 3)),
    "dlpack": lambda x: (x[::2], OnlyDlpack(x[::2]), OnlyDlpack(x[1::2])),
    "cuda_interface": lambda x: (x[::2], OnlyCudaInterface(x[::2]), OnlyCudaInterface(x[1::2])),
    "buffer": lambda x: (x, array.array("d", x), array.array("d", -x)),
}


def generate_vector(seed):
    return np.random.default_rng(seed).random(200)


def make_results(x, index):
    return {"x": x * 2, **{name: make(x)[index] for name, make in RESULTS.items()}}


def return_reference(x, _state):
    return make_results(x, 0)


def return_equal(x, _state):
    return make_results(x, 1)


def return_different(x, _state):
    return make_results(x, 2)


def change_slots(value):
    assert value._count == 0 and not hasattr(value, "added") and value.values.max() < 1
    value._count, value.added = 1, 2
    value.values += 1


def pop_last(container):
    assert len(container) == 3
    container.pop()


def reshape_in_place(values):
    assert values.shape == (200,)
    values.resize((2, 100), refcheck=False)


def assert_equal(actual, expected):
    assert actual == expected


# By name: makes an argument from a vector, and changes it after asserting that it is unchanged.
STATES = {
    "slots": (lambda x: Slots(x.copy()), change_slots),
    "set": (lambda x: {1, 2, 3}, lambda value: (assert_equal(len(value), 3), value.discard(1))),
    "deque": (lambda x: collections.deque(x[:3]), pop_last),
    "bytearray": (lambda x: bytearray(3), pop_last),
    "counter": (
        lambda x: collections.Counter(),
        lambda value: (value.update("a"), assert_equal(value["a"], 1)),
    ),
    "closure": (lambda x: make_counter(), lambda increment: assert_equal(increment(), 1)),
    "random": (
        lambda x: random.Random(1),
        lambda value: assert_equal(value.random(), random.Random(1).random()),
    ),
    "generator": (
        lambda x: np.random.default_rng(1),
        lambda value: assert_equal(value.random(), np.random.default_rng(1).random()),
    ),
}
# These cannot be undone, so inputs() runs again before each call.
REGENERATED_STATES = {
    "iterator": (lambda x: iter([1, 2]), lambda value: assert_equal(next(value), 1)),
    "array": (lambda x: array.array("d", x[:3]), pop_last),
    "shape": (lambda x: x.copy(), reshape_in_place),
}
CHOSEN_STATES = {"undone": STATES, "regenerated": REGENERATED_STATES}.get(os.environ["CASE"], {})
HANDLES = threading.Lock(), logging.getLogger("cases"), pathlib.Path("a/b"), np.float32, np.add


def inputs(seed):
    with open(os.environ["SEED_LOG"], "a") as log:
        print(os.getpid(), seed, file=log)
    x = generate_vector(seed)
    return x, {"handles": HANDLES, **{name: make(x) for name, (make, _) in CHOSEN_STATES.items()}}


def change_state(x, state):
    for name, (_, change) in CHOSEN_STATES.items():
        change(state[name])
    return x * 2


def keep_state(x, _state):
    return x * 2
