"""Builds XML and HTML as trees, so that users' text can only ever be text."""

import re
from collections.abc import Iterable, Sequence
from typing import Any
from xml.etree.ElementTree import Element, tostring

_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_STYLE = """
.ptojax { font: 14px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 0 auto; overflow-wrap: anywhere }
.ptojax h2 { margin: 2rem 0 .2rem; padding-top: 1rem; border-top: 1px solid #8885; font-size: 1.25rem }
.ptojax h3 { margin: 1.2rem 0 .3rem; font-size: 1rem }
.ptojax details { margin: 1rem 0 } .ptojax summary { font-weight: 600; cursor: pointer }
.ptojax table { border-collapse: collapse; font-variant-numeric: tabular-nums }
.ptojax th, .ptojax td { padding: .15rem 1rem .15rem 0; text-align: right; white-space: nowrap }
.ptojax .text { text-align: left; white-space: normal }
.ptojax th { font-weight: 600; border-bottom: 1px solid #8885 }
.ptojax pre { margin: .4rem 0; padding: .8rem 1rem; background: #8881; white-space: pre-wrap; font-size: 13px }
.ptojax .scroll { overflow-x: auto; overflow-wrap: normal }
.ptojax .figures { display: flex; flex-wrap: wrap; gap: 1.5rem 3rem; margin-top: 1.5rem; align-items: start }
.ptojax figure { margin: 0; max-width: 100% }
.ptojax figcaption { margin-bottom: .4rem; font-weight: 600 }
.ptojax small { display: block; font-weight: 400; opacity: .75; max-width: 24rem }
.ptojax .bar { width: 10rem; height: .8rem; display: flex }
.ptojax .pass { color: #2f7fc1 } .ptojax .fail { color: #d9402b }
.ptojax .bar span { background: currentColor }
.ptojax svg { display: block; max-width: 100%; background: #8881; outline: 1px solid #8885; fill: #d9402b }
.ptojax .values { max-height: 36rem; overflow-y: auto }
"""


def element(tag: str, /, *children: Element | str, **attributes: Any) -> Element:
    """In an attribute's name, a last underscore is dropped and any other stands for a hyphen."""
    node = Element(tag, {name.rstrip("_").replace("_", "-"): _legal(value) for name, value in attributes.items()})
    for child in children:
        if isinstance(child, Element):
            node.append(child)
        elif len(node):
            node[-1].tail = (node[-1].tail or "") + _legal(child)
        else:
            node.text = (node.text or "") + _legal(child)
    return node


def html(tree: Element) -> str:
    return tostring(tree, encoding="unicode", method="html")


def styled(*children: Element) -> Element:
    return element("div", element("style", _STYLE), *children, class_="ptojax")


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: int) -> Element:
    def row(tag: str, cells: Sequence[Element | str]) -> Element:
        return element("tr", *(element(tag, x, class_="text" * (at < text_columns)) for at, x in enumerate(cells)))

    return element("table", row("th", headings), *(row("td", cells) for cells in rows))


def _legal(value: Any) -> str:
    """XML cannot hold some characters even by number, so they are spelled as Python would."""
    return _ILLEGAL.sub(lambda match: ascii(match[0])[1:-1], str(value))
