"""Builds XML and HTML as trees, so that users' text can only ever be text."""

import re
from typing import Any
from xml.etree.ElementTree import Element

_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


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


def _legal(value: Any) -> str:
    """XML cannot hold some characters even by number, so they are spelled as Python would."""
    return _ILLEGAL.sub(lambda match: ascii(match[0])[1:-1], str(value))
