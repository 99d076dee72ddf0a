"""Writes a pack's model card from plain text."""

from collections.abc import Sequence
from pathlib import Path

CARD_FILE = "README.md"


def write_model_card(
    directory: Path,
    *,
    title: str,
    description: str,
    data_credit: str,
    command: str,
    training: str,
    results: str,
    parity_difference: float,
    limitations: Sequence[str],
) -> None:
    """Write the card in `directory`. `parity_difference` is what `export_network` returned."""
    paragraphs = [
        f"# {title}",
        description,
        "## Data and terms",
        data_credit.strip(),
        "## Training",
        f"    {command}",
        training,
        "## Results",
        results,
        "On one input, the ONNX files' outputs differ from PyTorch's by at most "
        f"{parity_difference:.2%} of the largest.",
    ]
    if limitations:
        paragraphs += ["## Limits", "\n".join(f"- {text}" for text in limitations)]
    (directory / CARD_FILE).write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")
