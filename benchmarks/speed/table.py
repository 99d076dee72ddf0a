"""Generates the documentation's table from one or more runs of the speed benchmark."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

from benchmarks.speed.rows import RowResult

HEADER = ["Interface", "Task", "Runs", "Median, ms", "95%, ms", "Peak, MiB", "Speed (range)"]
MIN_PERCENTILE_SAMPLE_COUNT = 20


def format_speed_table(runs: Sequence[Sequence[RowResult]]) -> str:
    """Return a Markdown table with one line for each row that occurs in any of `runs`.

    Each time is the median over runs of that run's statistic, and the peak is the largest. Speed
    is the reference's median time divided by the row's, always within one run, because a machine's
    speed drifts. The table gives the median of these ratios, and their minimum and maximum.
    """
    results = defaultdict(list)
    ratios = defaultdict(list)
    for run in runs:
        medians = {(row.feature, row.task): statistics.median(row.seconds) for row in run}
        for row in run:
            key = row.feature, row.interface, row.task
            results[key].append(row)
            if reference_median := medians.get((row.feature, row.reference)):
                ratios[key].append(reference_median / statistics.median(row.seconds))
    lines = [HEADER, ["---"] * len(HEADER)]
    lines += [_format_cells(rows, ratios[key]) for key, rows in results.items()]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _format_cells(rows: Sequence[RowResult], ratios: Sequence[float]) -> list[str]:
    percentiles = [
        statistics.quantiles(row.seconds, n=20, method="inclusive")[-1]
        for row in rows
        if len(row.seconds) >= MIN_PERCENTILE_SAMPLE_COUNT
    ]
    return [
        rows[0].interface,
        rows[0].task,
        str(len(rows)),
        _format_median_time([statistics.median(row.seconds) for row in rows]),
        _format_median_time(percentiles) if percentiles else "",
        f"{max(row.peak_mib for row in rows):,.0f}",
        _format_speed(ratios, rows[0].reference) if ratios else "",
    ]


def _format_median_time(seconds: Sequence[float]) -> str:
    milliseconds = 1000 * statistics.median(seconds)
    return f"{milliseconds:.1f}" if milliseconds < 100 else f"{milliseconds:,.0f}"


def _format_speed(ratios: Sequence[float], reference: str) -> str:
    median = statistics.median(ratios)
    precision = 0 if median >= 10 else 2
    text = f"{median:.{precision}f}× {reference.partition(':')[0]}"
    if len(ratios) > 1:
        text += f" ({min(ratios):.{precision}f} to {max(ratios):.{precision}f})"
    return text
