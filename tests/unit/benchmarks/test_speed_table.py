"""The speed benchmark's selection of rows, its results files, and the table made from them."""

import re

import pytest

from benchmarks.speed.cli import main
from benchmarks.speed.results import write_results
from benchmarks.speed.rows import Row, RowResult
from benchmarks.speed.subprocess_jobs import select_rows
from benchmarks.speed.table import format_speed_table

BASELINE = "Baseline: one pass"


def create_result(task, seconds, *, reference="", feature="drag", peak_mib=100):
    return RowResult(
        feature=feature,
        interface="Window",
        task=task,
        reference=reference,
        seconds=seconds,
        peak_mib=peak_mib,
    )


def parse_table(text):
    """Return each line's cells after the task, by task."""
    lines = [line[2:-2].split(" | ") for line in text.splitlines()[2:]]
    return {cells[1]: cells[2:] for cells in lines}


def test_table_gives_median_and_range_of_ratios_within_each_run(tmp_path, capsys):
    paths = []
    for drag_seconds, baseline_seconds, peak_mib in (
        (0.01, 0.2, 90),
        (0.02, 1, 1200),
        (0.05, 2, 80),
    ):
        drag = create_result("Drag", [drag_seconds], reference=BASELINE, peak_mib=peak_mib)
        paths.append(tmp_path / "results" / f"{len(paths)}.json")
        write_results(paths[-1], [drag, create_result(BASELINE, [baseline_seconds])])

    main(["--table", *map(str, paths)])

    # The ratio of the medians over runs would be 50.
    assert parse_table(capsys.readouterr().out) == {
        "Drag": ["3", "20.0", "", "1,200", "40× Baseline (20 to 50)"],
        BASELINE: ["3", "1,000", "", "100", ""],
    }


def test_single_run_has_percentile_and_no_range():
    drag = create_result("Drag", [index / 1000 for index in range(101)], reference=BASELINE)
    table = format_speed_table([[drag, create_result(BASELINE, [0.025])]])
    assert parse_table(table)["Drag"] == ["1", "50.0", "95.0", "100", "0.50× Baseline"]


def test_reference_of_another_run_or_feature_gives_no_ratio():
    drag = create_result("Drag", [1], reference=BASELINE)
    runs = [[drag, create_result(BASELINE, [2], feature="brush")], [create_result(BASELINE, [2])]]
    assert parse_table(format_speed_table(runs))["Drag"][-1] == ""


def test_damaged_results_file_is_named_in_the_error(tmp_path):
    path = tmp_path / "damaged.json"
    path.write_text('{"format": 1}')
    with pytest.raises(SystemExit, match=r"damaged\.json"):
        main(["--table", str(path)])


def test_selection_includes_the_references_of_matching_rows():
    references = {"Open": "Decode", "Save": "Encode", "Decode": "", "Encode": "", "Required": ""}
    rows = [Row(task, None, reference) for task, reference in references.items()]
    selected_rows = select_rows(rows, re.compile("Open"), ["Required"])
    assert [row.task for row in selected_rows] == ["Open", "Decode", "Required"]
