"""Markdown tables of times, for the benchmark scripts."""

import statistics
from collections.abc import Iterable


def print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |", flush=True)


def format_milliseconds(seconds: float) -> str:
    """Formats `seconds` in milliseconds, with up to three decimals for short times."""
    decimals = sum(seconds < bound for bound in (0.1, 0.01, 0.001))
    return f"{seconds * 1e3:,.{decimals}f}"


def format_median_and_range(seconds: Iterable[float]) -> str:
    """Formats `seconds` as "MEDIAN (MIN to MAX)", in milliseconds."""
    values = sorted(seconds)
    median, low, high = map(format_milliseconds, (statistics.median(values), values[0], values[-1]))
    return f"{median} ({low} to {high})"
