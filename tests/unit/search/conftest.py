"""A study file of three short trials in the space `digits`."""

import pytest

STUDY_TEXT = """
space = "digits"
seed = 7
instructions = "Find the digit."
random_order = true
blind_choice = true

[[trials]]
target = "random"
queries = 4
repeats = 2

[[trials]]
queries = 2
practice = true

[[trials]]
target = [0, 0, 0, 0, 0, 0]
queries = 3
"""


@pytest.fixture
def study_path(tmp_path):
    path = tmp_path / "study.toml"
    path.write_text(STUDY_TEXT)
    return path
