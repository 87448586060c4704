"""Results that a notebook draws. To a program, they are plain dicts."""

from typing import Any


def html(template: str, macro: str, *arguments: Any) -> str:
    from relatum.report.rendering import fragment

    return fragment(template, macro, *arguments)


class FactExplanation(dict[str, Any]):
    def _repr_html_(self) -> str:
        return html("fact_parts", "explanation", self)


class LabelExplanation(dict[str, Any]):
    def _repr_html_(self) -> str:
        return html("label_parts", "explanation", self)
