"""Filling the templates: a whole page, or a fragment for a notebook. Whatever is not `Markup` is shown as text."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import relatum
from relatum.report import wording
from relatum.report.evidence import sketch
from relatum.runtime.progress import printable

_LONGEST = 1_200  # characters of any one text


def page(template: str, **values: Any) -> str:
    script = _asset("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    styles = _asset("parts.css") + _asset("drawings.css") + _asset("page.css")
    return (
        _environment()
        .get_template(f"{template}.html")
        .render(values, styles=styles, script=script, digest=digest)
        .lstrip()
    )


def fragment(template: str, macro: str, *arguments: Any) -> str:
    """Show one of the page's macros. It has no script, and its styles reach nothing outside it."""
    templates = _environment()
    body = getattr(templates.get_template(f"{template}.html").module, macro)(*arguments)
    return templates.get_template("fragment.html").render(
        body=body, styles=_asset("parts.css") + _asset("drawings.css")
    )


@cache
def _environment() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, finalize=_bounded,
        lstrip_blocks=True,
    )  # fmt: skip
    templates.filters |= {
        "chance": wording.chance, "label": wording.label_text, "short": wording.short, "count": "{:,}".format,
        "percent": lambda share, digits=0: f"{share:.{digits}%}", "decimal": "{:.3f}".format, "counted": _counted,
        "shown": lambda text: getattr(text, "shown", text),
    }  # fmt: skip
    templates.globals |= {"version": relatum.__version__, "sketch": sketch, "label_figures": wording.label_figures}
    return templates


@cache
def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("templates", name).read_text("utf-8"))


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _bounded(value: Any) -> Any:
    """Spell out control characters, which could hide or reorder the text around them."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return printable(value if len(value) <= _LONGEST else value[:_LONGEST] + "…")
