"""Builds HTML and SVG from template strings, escaping every interpolated text."""

import html
from collections.abc import Iterable
from string.templatelib import Template


class Markup(str):
    """Text that is valid HTML already, and is not escaped again."""


def render_markup(template: Template) -> Markup:
    """Return the template's text. Each value that is not `Markup` is formatted and escaped."""
    parts = []
    for part in template:
        if isinstance(part, str):
            parts.append(part)
        elif isinstance(part.value, Markup):
            parts.append(part.value)
        else:
            parts.append(html.escape(format(part.value, part.format_spec)))
    return Markup("".join(parts))


def join_markup(templates: Iterable[Template]) -> Markup:
    """Render each template, and return them on consecutive lines."""
    return Markup("\n".join(map(render_markup, templates)))
