"""Reads a recipe, and applies a size, variants and single overrides to it."""

import copy
import math
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec

from app.common.errors import InputError, format_exception_summary
from training.config.portrait import PortraitRecipe
from training.config.schema import SearchRecipe, SegmentationRecipe, SliderRecipe

PACKAGE_DIRECTORY = Path(__file__).parents[1]

type AnyRecipe = SliderRecipe | SearchRecipe | SegmentationRecipe | PortraitRecipe
type RecipeTable = dict[str, Any]

# A recipe that has none of these top-level keys is a slider's.
RECIPE_TYPES: dict[str, type[AnyRecipe]] = {
    "subject": SearchRecipe,
    "heads": SegmentationRecipe,
    "sliders": PortraitRecipe,
}


class RecipeError(InputError):
    """A recipe cannot be read, or violates the schema."""


def find_presets() -> dict[str, Path]:
    """Return the path of each bundled preset by its name, in alphabetical order."""
    return {path.stem: path for path in sorted((PACKAGE_DIRECTORY / "presets").glob("*.toml"))}


def read_variants() -> dict[str, RecipeTable]:
    """Return the table that each variant applies to a recipe, by the variant's name."""
    return read_recipe_table(PACKAGE_DIRECTORY / "variants.toml")


def get_template_path(name: str) -> Path:
    """Return the path of a bundled recipe template, such as "demo-slider"."""
    return PACKAGE_DIRECTORY / "templates" / f"{name}.toml"


def read_recipe_table(path: Path) -> RecipeTable:
    """Parse a TOML file without validating it."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        summary = format_exception_summary(error)
        raise RecipeError(f"Cannot use the recipe {path}: {summary}") from error


def load_recipe(
    source: str | Path | RecipeTable,
    overrides: Sequence[str] = (),
    variants: Sequence[str] = (),
    *,
    size: Literal["cpu", "gpu"] = "cpu",
) -> AnyRecipe:
    """Resolve and validate a recipe.

    Args:
        source: A preset's name, the path of a TOML file, or a parsed table, which is not modified.
        overrides: TOML assignments such as `head.steps=10`. They are applied last.
        variants: Names from `read_variants`, applied in order.
        size: With "gpu", the recipe's `[gpu]` table is applied before the variants.

    Raises:
        RecipeError: If the file cannot be parsed, or the result violates the schema.
    """
    if isinstance(source, dict):
        table = copy.deepcopy(source)
        description = "the recipe"
    else:
        table = read_recipe_table(find_presets().get(str(source), Path(source)))
        description = f"the recipe {source}"
    try:
        gpu_table = table.pop("gpu", {})
        if size == "gpu":
            merge_tables(table, gpu_table)
        for variant in variants:
            merge_tables(table, read_variants()[variant])
        for override in overrides:
            merge_tables(table, _parse_override(override))
        recipe_type = next(
            (RECIPE_TYPES[key] for key in RECIPE_TYPES if key in table), SliderRecipe
        )
        _require_finite_numbers(table)
        return msgspec.convert(table, recipe_type)
    except (ValueError, AttributeError, msgspec.ValidationError) as error:
        raise RecipeError(f"Cannot use {description}: {format_exception_summary(error)}") from error


def merge_tables(table: RecipeTable, changes: RecipeTable) -> RecipeTable:
    """Apply `changes` to `table` recursively and in place, and return `table`."""
    for key, value in changes.items():
        if isinstance(value, dict):
            subtable = table[key] if isinstance(table.get(key), dict) else {}
            table[key] = merge_tables(subtable, value)
        else:
            table[key] = value
    return table


def _require_finite_numbers(value: object, key: str = "") -> None:
    """Raise `ValueError` for TOML's `nan` and `inf`, at any depth of `value`."""
    if isinstance(value, dict):
        for name, item in value.items():
            _require_finite_numbers(item, f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        for item in value:
            _require_finite_numbers(item, key)
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"`{key}` holds {value}, but must be finite")


def _parse_override(override: str) -> RecipeTable:
    """Parse `KEY=VALUE`. A string value needs no quotes, because a shell would remove them."""
    try:
        return tomllib.loads(override)
    except tomllib.TOMLDecodeError:
        key, _, text = override.partition("=")
        return tomllib.loads(f"{key}={msgspec.json.encode(text).decode()}")
