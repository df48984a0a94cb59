"""The report: one page that needs nothing but a browser."""

import base64
import io
import warnings
from collections.abc import Iterable
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from phicut import __version__
from phicut._errors import InputError
from phicut._messages import for_readers
from phicut._report.parts import Draw, Page
from phicut._report.summary import Block, Lead, Omission, TextTable, as_html
from phicut._rules.base import Rule, sql_with_stand_ins

_LONGEST_SQL = 300_000  # characters, beyond which a browser is slow to lay the page out


def render_page(page: Page, result: Any, dialect: str) -> str:
    """``result`` is what its figures are drawn from."""
    summary, explorer = page.summary, page.explorer
    software = f"The analysis was done with phicut {__version__}."
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("phicut", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template("_report/page.html").render(
        title=page.title,
        leads=[block for block in summary if isinstance(block, Lead)],
        warnings=[told for warning in page.warnings if (told := for_readers(warning))],
        summary=_html(block for block in summary if not isinstance(block, Lead)),
        sections={title: _html(blocks) for title, blocks in page.appendix.items()},
        explorer_template=explorer and explorer.template,
        explorer=explorer and explorer.data,
        still=explorer and _image(explorer.still, result),
        figures={title: _image(draw, result) for title, draw in page.figures.items()},
        figures_title=page.figures_title,
        has_rates=page.has_rates,
        assumptions=page.assumptions,
        methods=" ".join([*page.methods, software]),
        command=page.command,
        dialect=dialect,
        sql={title: _sql(rule, dialect) for title, rule in page.rules.items()},
    )


def _html(blocks: Iterable[Block]) -> Markup:
    shown = (
        block._replace(rows=block.whole or block.rows)
        if isinstance(block, TextTable)
        else for_readers(block)
        for block in blocks
        if not isinstance(block, Omission)
    )
    return Markup(as_html(block for block in shown if block))


def _sql(rule: Rule, dialect: str) -> str:
    try:
        sql = sql_with_stand_ins(rule, dialect)
    except InputError as error:
        return f"-- {for_readers(error.args[0])}"
    return sql if len(sql) < _LONGEST_SQL else "-- Too long to show."


def _lay_out(figure: Figure) -> None:
    """A legend adds to the picture, and takes nothing from the plot."""
    legends = [legend for ax in figure.axes if (legend := ax.get_legend())]
    for legend in legends:
        legend.set_in_layout(False)
    figure.set_layout_engine(engine := ConstrainedLayoutEngine())
    engine.execute(figure)
    figure.set_layout_engine("none")
    for legend in legends:
        legend.set_in_layout(True)


def _image(draw: Draw, result: Any) -> str:
    figure, content = Figure(figsize=(4.6, 3.2)), io.BytesIO()
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "phicut", "text.usetex": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text
        draw(result, figure.subplots())
        _lay_out(figure)
        figure.savefig(content, format="svg", bbox_inches="tight", metadata={"Date": None})
    # XML cannot hold control characters, which a label may.
    drawing = content.getvalue().translate(None, bytes(set(range(32)) - {9, 10, 13}))
    return "data:image/svg+xml;base64," + base64.b64encode(drawing).decode()
