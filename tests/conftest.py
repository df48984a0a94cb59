import gc
import json
import os
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from phicut._cli import app
from phicut._search import counting
from phicut._search.source import ArraySource

SHARED = Path(__file__).parents[2] / "shared" / "data"

# The fixtures that start Java, Chromium or Dask's workers. A test that uses one is slow.
SERVICES = {"spark", "browser", "cluster"}
QUICK_EXAMPLES = 15

pytest.register_assert_rewrite("engine_checks")


def pytest_addoption(parser):
    parser.addoption(
        "--quick",
        action="store_true",
        help="leave out the slow tests, and run only the first case of each other one",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes seconds or starts a service; not in --quick")
    examples = QUICK_EXAMPLES if config.getoption("quick") else 60
    settings.register_profile(
        "seeded",
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=int(os.environ.get("EXAMPLES", examples)),
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # so that -m sees the marks
def pytest_collection_modifyitems(config, items):
    cases = defaultdict(list)
    for item in items:
        if SERVICES.intersection(item.fixturenames):
            item.add_marker("slow")
        if not item.get_closest_marker("slow"):
            cases[item.nodeid.partition("[")[0]].append(item)
    if config.getoption("quick"):
        kept = {own[0] for own in cases.values()}
        config.hook.pytest_deselected(items=[item for item in items if item not in kept])
        items[:] = [item for item in items if item in kept]


def pytest_collection_finish():
    gc.freeze()  # or each collection would visit every test and library again


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("the reference data sets are not in ../shared/data")
    return SHARED


@pytest.fixture(params=["whole", "pruned", "pruned in NumPy"])
def every_path(request, monkeypatch):
    """Make small inputs take the path of large ones, with and without the compiled kernel."""
    if request.param == "whole":
        return
    build = ArraySource.__init__

    def cramped(self, *arguments, **keywords):
        build(self, *arguments, **keywords)
        self.capacity, self.n_bins, self.bins_beside_bulk = 2, 4, 2
        self.rows_for_a_guess, self.sampling, self.window_rows = 8, 2, 6

    monkeypatch.setattr(ArraySource, "__init__", cramped)
    if request.param == "pruned in NumPy":
        monkeypatch.setattr(counting, "kernel", None)


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of a page's time."""
    monkeypatch.setattr("phicut._report.page._image", lambda draw, result: "data:,")


class Command:
    def __call__(self, *arguments, status=0, stdin=None):
        result = CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments, **keywords):
        def refuse(name):
            raise AssertionError(f"{name} is not strict JSON")

        return json.loads(self(*arguments, "--json", **keywords).stdout, parse_constant=refuse)

    def error(self, *arguments, status=2):
        result = self(*arguments, status=status)
        assert not result.stdout
        return result.stderr


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command()


@pytest.fixture(
    scope="session", params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.slow)]
)
def database(request):
    """Each real database in turn. Its `dialect` is the one to ask `to_sql` for."""
    import databases

    if request.param == "postgres":
        with databases.running_postgres() as server:
            yield server
    else:
        yield {"sqlite": databases.SQLite, "duckdb": databases.DuckDB}[request.param]()
