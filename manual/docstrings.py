"""An extension of Griffe, which reads the package's source for the reference."""

import inspect
import itertools
import pkgutil
import re
from typing import Any

import griffe

#: A doctest runs up to the next blank line.
DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


class Docstrings(griffe.Extension):
    def on_attribute_instance(self, *, attr: griffe.Attribute, **_: Any) -> None:
        """Describe a function that another has made, such as `tercet.sin`, as it is at run time."""
        parent = attr.parent
        if parent is None or attr.name.startswith("_"):
            return
        value = getattr(pkgutil.resolve_name(parent.path), attr.name, None)
        if inspect.isfunction(value):
            parameters = [
                griffe.Parameter(
                    own.name,
                    kind=griffe.ParameterKind[own.kind.name.lower()],
                    default=None if own.default is own.empty else repr(own.default),
                )
                for own in inspect.signature(value).parameters.values()
            ]
            made = griffe.Function(attr.name, parameters=griffe.Parameters(*parameters))
            made.docstring = griffe.Docstring(value.__doc__ or "", parent=made)
            parent.set_member(attr.name, made)

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        """Fence the doctests outside a section of examples, or they would be read as quotations."""
        if obj.docstring:
            text, heading, examples = obj.docstring.value.partition("Examples\n--------")
            obj.docstring.value = DOCTEST.sub(r"```pycon\n\g<0>\n```", text) + heading + examples

    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        """Join parameters that share a text, and leave their defaults to the signature.

        Griffe would guess a default from the first of several names, or of several choices.
        """
        for section in obj.docstring.parsed if obj.docstring else []:
            if isinstance(section, griffe.DocstringSectionParameters):
                groups = [
                    [*group]
                    for _, group in itertools.groupby(section.value, lambda own: own.description)
                ]
                section.value = [group[0] for group in groups]
                for first, group in zip(section.value, groups, strict=True):
                    first.name, first.value = ", ".join(own.name for own in group), None
