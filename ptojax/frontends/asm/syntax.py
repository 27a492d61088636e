"""Recursive descent. Structured operations have rules of their own, and all others share one."""

import re
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ptojax.errors import PtoError
from ptojax.frontends.asm.tokens import Token, tokenise
from ptojax.frontends.asm.tree import Bits, Block, Function, Item, Name, Op, Word
from ptojax.frontends.asm.types import OtherType, Type, read_type, scalar_type

MAX_NESTING = 64
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_CONTINUES = ("ins", "outs", "loc", "sizes", "valid", "to", "into", "aiv_subblockid")
"""Words that may open a line without opening a statement."""
_KEYWORDS = ("fp", "pre_quant", "preQuantScalar")
"""Words that name the one operand that follows them."""
_WITH_CLAUSES = ("mte_", "mad", "raw_fill_")
_MAX_RESULTS = 1024


@lru_cache(maxsize=1)  # a file of many functions is loaded once for each
def parse_functions(text: str, file: str) -> list[Function]:
    return _Parser(tokenise(text, file)).file()


class _Parser:
    def __init__(self, tokens: Iterator[Token]) -> None:
        """Tokens are made only as they are needed. A list of all would keep Python's collector busy."""
        self._tokens, self._next, self._later, self._depth = tokens, next(tokens), deque[Token](), 0
        self._aliases: dict[str, Type] = {}
        self._functions: dict[str, Function] = {}
        self._loose: list[Op] = []
        self._fixed: dict[str, Any] = {}

    def file(self) -> list[Function]:
        attributes = self._module({})
        if self._next.text:
            raise self._error("a statement")
        if self._loose and self._functions:
            raise PtoError(f"{self._loose[0].name} stands outside any function", self._loose[0].where)
        if not self._loose and not self._functions:
            raise self._error("a statement, or a function with a body")
        fragment = [
            Function("main", op.where, True, attributes, Block([], self._loose), True) for op in self._loose[:1]
        ]
        return fragment or list(self._functions.values())

    # Tokens

    def _peek(self, skipped: int = 0) -> Token:
        """A token after the next."""
        if len(self._later) == skipped:
            self._later.append(next(self._tokens))
        return self._later[skipped]

    def _take(self) -> Token:
        token, self._next = self._next, self._later.popleft() if self._later else next(self._tokens)
        return token

    def _accept(self, text: str) -> bool:
        return self._next.text == text and self._take() is not None

    def _error(self, wanted: str) -> PtoError:
        fault = self._next.kind == "end" and self._next.text
        return PtoError(fault or f"expected {wanted}, not {self._next}", self._next.where)

    def _expect(self, text: str) -> None:
        if not self._accept(text):
            raise self._error(repr(text))

    def _expect_kind(self, kind: str, wanted: str) -> Token:
        if self._next.kind != kind:
            raise self._error(wanted)
        return self._take()

    def _inside(self, opener: str) -> Iterator[str]:
        """For a loop that reads what stands between two brackets. It gives the closer until that is reached."""
        self._depth, closer = self._depth + 1, _CLOSERS[opener]
        if self._depth > MAX_NESTING:
            raise PtoError(f"{self._next} nests over {MAX_NESTING} deep, the limit", self._next.where)
        self._expect(opener)
        while self._next.text != closer and self._next.kind != "end":
            yield closer
        self._expect(closer)
        self._depth -= 1

    def _each(self, opener: str) -> Iterator[None]:
        """Once for each entry of a list with commas."""
        for closer in self._inside(opener):
            yield
            if not self._accept(",") and self._next.text != closer:
                raise self._error(repr(closer))

    def _skip_location(self) -> None:
        if self._next.text == "loc" and self._peek().text == "(":
            self._take()
            depth = 0
            while depth := depth + {"(": 1, ")": -1}.get(self._next.text, 0):
                if self._take().kind == "end":
                    raise self._error("')'")
            self._take()

    # Modules and functions

    def _module(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """Returns the attributes of the innermost module."""
        innermost = attributes
        while self._next.kind != "end" and self._next.text != "}":
            token = self._next
            if token.text in ("module", "builtin.module"):
                self._take()
                if self._next.kind == "symbol":
                    self._take()
                own = self._attributes() if self._accept("attributes") else {}
                innermost = attributes | own
                for _ in self._inside("{"):
                    innermost = self._module(attributes | own)
                self._skip_location()
            elif token.text == "func.func":
                self._function(attributes)
            elif token.kind in ("type", "attribute") and self._peek().text == "=":
                self._alias()
            else:
                self._loose.append(self._op())
        return innermost

    def _alias(self) -> None:
        token, _ = self._take(), self._take()
        if token.kind == "type":
            self._aliases[token.text] = self._type()
        elif self._next.text == "loc":
            self._skip_location()
        else:
            raise PtoError(f"an alias for an attribute, as {token} is, is not supported", token.where)

    def _function(self, around: dict[str, Any]) -> None:
        self._take()
        is_public = not self._accept("private")
        self._accept("public")
        symbol = self._expect_kind("symbol", "the function's @name")
        self._fixed = {}
        parameters = [self._parameter() for _ in self._each("(")]
        if self._accept("->"):
            self._types()
        attributes = around | (self._attributes() if self._accept("attributes") else {})
        if self._next.text == "{":  # otherwise it is only declared
            name, body = symbol.text.strip('@"'), self._block(parameters)
            function = Function(name, symbol.where, is_public, attributes, body, fixed=self._fixed)
            if (first := self._functions.setdefault(name, function)) is not function:
                if first.twin or {first.core_kind, function.core_kind} != {"cube", "vector"}:
                    raise PtoError(f"{symbol} is defined twice", symbol.where, first.where)
                first.twin = function
        self._skip_location()

    def _parameter(self) -> tuple[str, Type | None]:
        name = self._take().text[1:] if self._next.kind == "value" else ""
        if name:
            self._expect(":")
        kind = self._type()
        if self._next.text == "{" and "ptojax.fixed" in (attributes := self._attributes()):
            self._fixed[name] = attributes["ptojax.fixed"]
        self._skip_location()
        return name, kind

    def _block(self, parameters: list[tuple[str, Type | None]]) -> Block:
        ops: list[Op] = []
        for position, _ in enumerate(self._inside("{")):
            if self._next.kind == "label" and not position:
                self._take()
                parameters = [self._parameter() for _ in self._each("(")] if self._next.text == "(" else parameters
                self._expect(":")
            else:
                ops.append(self._op())
        return Block(parameters, ops)

    # Types and attributes

    def _is_at_type(self) -> bool:
        token = self._next
        is_word = token.kind == "word" and self._peek().text != "="
        return token.kind in ("type", "angles") or token.text == "(" or (is_word and _names_a_type(token.text))

    def _type(self) -> Type:
        if not self._is_at_type() or self._next.text == "(":
            raise self._error("a type")
        token = self._take()
        try:
            kind = self._aliases.get(token.text) or read_type(token.text)
        except PtoError as error:
            raise PtoError(f"{error._message}, in {token}", token.where) from None
        if isinstance(kind, OtherType) and token.kind == "type" and "." not in kind.text:
            raise PtoError(f"the alias {token} is not defined", token.where)
        return kind

    def _types(self) -> list[Type]:
        """A list may end at a comma, where an operand follows."""
        if self._next.text == "(":
            return [self._type() for _ in self._each("(")]
        types = [self._type()]
        while self._next.text in (",", "|"):
            self._take()
            if not self._is_at_type():
                break
            types.append(self._type())
        return types

    def _attributes(self) -> dict[str, Any]:
        attributes: dict[str, Any] = {}
        for _ in self._each("{"):
            key = self._take() if self._next.kind == "string" else self._expect_kind("word", "an attribute's name")
            name = key.text.strip('"')
            attributes[name] = self._attribute() if self._accept("=") else True
        return attributes

    def _attribute(self) -> Any:
        if self._next.text == "[":
            return [self._attribute() for _ in self._each("[")]
        if self._next.text == "{":
            return self._attributes()
        if "=" in self._next.text and self._next.kind == "attribute":
            return dict(re.findall(r"(\w+)\s*=\s*(\w+)", self._take().text))
        value = self._literal()
        while self._accept("::"):
            value = self._literal()
        if self._accept(":"):
            self._type()
        return value

    def _literal(self) -> Item:
        token = self._next
        if token.kind == "number":
            return _number(self._take())
        if token.kind not in ("word", "string", "symbol", "attribute", "angles", "type"):
            raise self._error("an operand or an attribute")
        self._take()
        if token.text in ("true", "false"):
            return token.text == "true"
        if token.text.endswith(">") and token.kind != "word":  # the member of an enumeration is its last word
            return Word(["", *re.findall(r"\w+", token.text.partition("<")[2])][-1])
        return Word(token.text.strip('@"'))

    # Operations

    def _is_at_results(self) -> bool:
        """At a value."""
        follows_value = True
        for token in map(self._peek, range(4 * _MAX_RESULTS)):
            if follows_value if token.kind == "value" else token.kind != "number" and token.text not in (",", ":"):
                return token.text == "="
            follows_value = token.kind == "value"
        return False

    def _op(self) -> Op:
        results: list[str] = []
        while self._next.kind == "value":
            name = self._take().text[1:]
            count = _number(self._expect_kind("number", "a count of results")) if self._accept(":") else None
            if count is not None and not (isinstance(count, int) and 0 < count <= _MAX_RESULTS):
                raise PtoError(f"%{name} must stand for 1 to {_MAX_RESULTS} results", self._next.where)
            results += [name] if count is None else [name, *(f"{name}#{i}" for i in range(1, int(count)))]
            if not self._accept(","):
                self._expect("=")
                break
        if self._next.kind == "string":
            raise PtoError(f"{self._next} is in MLIR's generic form, which is not supported", self._next.where)
        token = self._expect_kind("word", "an operation")
        name, _, angles = token.text.partition("<")
        op = Op(name.lower().removeprefix("pto."), token.where, results)
        if op.name == "section.simt":
            self._threads(op, angles or self._expect_kind("angles", "<<<x, y, z>>>").text)
        else:
            op.operands += [Word(word) for word in re.findall(r"\w+", angles)[-1:]]
        _STRUCTURED.get(op.name, _Parser._clauses if op.name.startswith(_WITH_CLAUSES) else _Parser._plain)(self, op)
        if op.blocks:
            op.attributes |= self._attributes() if self._next.text == "{" or self._accept("attributes") else {}
            self._signature(op)
        self._skip_location()
        self._accept(";")
        return op

    def _is_at_statement(self) -> bool:
        token = self._next
        if token.kind == "word":
            is_new = token.opens_line and token.text not in _CONTINUES and self._peek().text != "="
            return is_new or "." in token.text.partition("<")[0] or token.text == "return"
        if token.kind == "value":
            return self._is_at_results()
        is_alias = token.kind in ("type", "attribute") and token.opens_line and self._peek().text == "="
        return (
            is_alias
            or token.kind in ("end", "label")
            or token.text in ("}", ";")
            or (token.kind == "string" and token.opens_line)
        )

    def _plain(self, op: Op) -> None:
        follows_comma = False
        while (follows_comma and self._next.kind == "value") or not self._is_at_statement():
            follows_comma = self._next.text == ","
            self._part(op, op.operands, op.types)

    def _part(self, op: Op, items: list[Item], types: list[Type]) -> None:
        """One piece of an operation's text. Operands go to `items`, and their types to `types`."""
        token = self._next
        if token.kind == "value":
            items.append(self._name())
        elif token.text == ",":
            self._take()
        elif token.text in (":", "->", "to"):
            self._take()
            (types if token.text == ":" else op.result_types).extend(self._types())
        elif token.text == "{":
            op.attributes |= self._attributes()
        elif token.text in ("(", "["):
            self._bracketed(op, items, types)
        elif token.text == "loc" and self._peek().text == "(":
            self._skip_location()
        elif token.kind == "attribute" and self._peek().text == "=":
            self._take(), self._take()
            op.attributes[token.text[1:]] = self._literal()
        elif token.kind == "word" and (self._peek().text in ("=", "(", "[") or token.text in (*_KEYWORDS, "outs")):
            self._group(op, types)
        else:
            items.append(self._literal())

    def _bracketed(self, op: Op, items: list[Item], types: list[Type]) -> None:
        for _ in self._inside(self._next.text):
            self._part(op, items, types)

    def _group(self, op: Op, types: list[Type]) -> None:
        key = self._take()
        if key.text in op.groups:
            raise PtoError(f"{key} is given twice", key.where)
        group = op.groups["outs" if key.text == "into" else key.text] = []
        self._accept("=")
        if self._next.text in ("(", "["):
            self._bracketed(op, group, {"ins": types, "outs": op.result_types}.get(key.text, []))
        elif key.text == "outs" and self._accept(":"):
            op.result_types += self._types()
        else:
            group.append(self._name() if self._next.kind == "value" else self._literal())

    def _clauses(self, op: Op) -> None:
        """VPTO's copies and products. Any word may open a line, and stands among the types again."""
        while self._next.text != ":" and not self._ends_clauses():
            if self._next.kind == "word" and self._peek().text == "(":
                self._clause(op)
            else:
                self._part(op, op.operands, op.types)
        while not self._ends_clauses():
            if self._next.text != "(" and self._is_at_type():
                op.types.append(self._type())
            elif self._next.text == "{":
                op.attributes |= self._attributes()
            elif self._next.kind == "word" or self._next.text in ":,()=":
                self._take()
            else:
                raise self._error("a type")

    def _ends_clauses(self) -> bool:
        token = self._next
        if token.kind == "word":
            return "." in token.text.partition("<")[0] or token.text in ("return", "loc")
        return token.kind != "string" and self._is_at_statement()

    def _clause(self, op: Op) -> None:
        """One that is repeated, as `loop` may be, adds to its group. `key = x` inside it has the group `clause.key`."""
        word = self._take().text
        group = op.groups.setdefault(word, [])
        for _ in self._each("("):
            items = group
            if self._next.kind == "word" and self._peek().text == "=":
                items = op.groups.setdefault(f"{word}.{self._take().text}", [])
                self._take()
            items.append(self._name() if self._next.kind == "value" else self._literal())

    def _name(self) -> Name:
        token = self._expect_kind("value", "a %value")
        indices = None
        if self._next.text == "[":
            indices = tuple(self._index() for _ in self._each("["))
        return Name(token.text[1:].removesuffix("#0"), token.where, indices)

    def _index(self) -> Item:
        index = self._name() if self._next.kind == "value" else self._literal()
        if self._accept(":"):
            self._type()
        return index

    def _carried(self, op: Op) -> list[tuple[str, Type | None]]:
        """`(%a = %first, ...)`."""
        names: list[tuple[str, Type | None]] = []
        for _ in self._each("("):
            names.append((self._name().text, None))
            self._expect("=")
            op.operands.append(self._name())
        return names

    def _signature(self, op: Op) -> None:
        while self._next.text in (":", "->"):
            self._part(op, [], op.types)

    def _for(self, op: Op) -> None:
        if self._accept("unsigned"):
            op.attributes["unsigned"] = True
        parameters: list[tuple[str, Type | None]] = [(self._name().text, None)]
        for word in ("=", "to", "step"):
            self._expect(word)
            op.operands.append(self._name() if self._next.kind == "value" else self._literal())
        parameters += self._carried(op) if self._accept("iter_args") else []
        self._signature(op)
        op.blocks.append(self._block(parameters))

    def _if(self, op: Op) -> None:
        op.operands.append(self._name())
        self._signature(op)
        op.blocks += [self._block([]), self._block([]) if self._accept("else") else Block([], [])]

    def _while(self, op: Op) -> None:
        parameters = self._carried(op) if self._next.text == "(" else []
        self._signature(op)
        op.blocks.append(self._block(parameters))
        self._expect("do")
        op.blocks.append(self._block([]))

    def _threads(self, op: Op, text: str) -> None:
        counts = re.findall(r"[^<>,\s]+", text)
        if not all(re.fullmatch(r"%.+|-?[0-9]{1,18}", count) for count in counts):
            raise PtoError("<<<x, y, z>>> must hold three counts of threads", op.where)
        op.groups["threads"] = [Name(x[1:].removesuffix("#0"), op.where) if x[0] == "%" else int(x) for x in counts]

    def _launch(self, op: Op) -> None:
        op.operands.append(self._literal())
        self._threads(op, self._expect_kind("angles", "<<<x, y, z>>>").text)
        self._plain(op)

    def _region(self, op: Op) -> None:
        self._signature(op)
        self._accept("no_inline")
        op.blocks.append(self._block([]))

    def _vector_scope(self, op: Op) -> None:
        if self._next.text == "(":
            op.operands += [self._name() for _ in self._each("(")]
        op.blocks.append(self._block([]))


_STRUCTURED = {"scf.for": _Parser._for, "scf.if": _Parser._if, "scf.while": _Parser._while}
_STRUCTURED |= dict.fromkeys(("section.cube", "section.vector", "scf.execute_region", "fusion_region"), _Parser._region)
_STRUCTURED |= dict.fromkeys(("vecscope", "strict_vecscope"), _Parser._vector_scope)
_STRUCTURED |= {"simt_launch": _Parser._launch, "section.simt": _Parser._region}


def _names_a_type(text: str) -> bool:
    return "<" in text or text == "dtype" or text.startswith("f8E") or scalar_type(text) is not None


def _number(token: Token) -> int | float:
    if len(token.text) > 400:
        raise PtoError(f"the number {token} is too long", token.where)
    if "x" in token.text.lower():
        return Bits(token.text, 16)
    return int(token.text) if token.text.lstrip("-").isdigit() else float(token.text)
