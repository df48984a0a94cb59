"""Refusing a flag that takes one value and is given two, of which the last would win unseen."""

import copy
from typing import Any

from typer.core import TyperCommand, TyperOption


class StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = (own for own in self.params if isinstance(own, TyperOption))
        single = [copy.copy(own) for own in options if not (own.multiple or own.is_flag)]
        for own in single:
            own.multiple = True
        names, lenient = {own.name for own in single}, copy.copy(self)
        lenient.params = [*single, *(own for own in self.params if own.name not in names)]
        given: dict[Any, Any] = lenient.make_parser(ctx).parse_args(list(args))[0]
        for own in single:
            if len(values := dict.fromkeys(given.get(own.name, ()))) > 1:
                ctx.fail(
                    f"{own.opts[0]} takes one value, not {' and '.join(values)}. Give it once."
                )
        return super().parse_args(ctx, args)
