"""Progress on a terminal, and in a log."""

import sys

import phicut
from phicut._report.progress import Progress
from phicut._search import counting


def test_a_log_gets_only_the_steps(capsys):
    progress = Progress()
    progress.began -= 60
    progress("Read 5 rows", False)
    progress("Fitting [bold]a", True)
    progress.clear()
    assert capsys.readouterr() == ("", "Fitting [bold]a\n")


def test_a_terminal_shows_text_as_it_is_and_gets_its_cursor_back(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    progress = Progress()
    progress("Read [bold]:smile:\x1b[2J", True)
    progress.clear()
    out, drawn = capsys.readouterr()
    assert not out
    assert "Read [bold]:smile:\\x1b[2J" in drawn
    assert drawn.rindex("\x1b[?25h") > drawn.rindex("\x1b[?25l")


def test_python_shows_progress_only_when_asked(capsys):
    X, y = [[row] for row in range(60)], [row % 3 == 0 for row in range(60)]
    model = phicut.PlugInClassifier("logistic", n_resamples=0)
    with phicut.show_progress():
        model.fit(X, y)
    assert "Tuning the rule" in capsys.readouterr().err
    model.fit(X, y)
    assert not capsys.readouterr().err


def test_the_version_says_if_the_kernel_is_missing(cli, monkeypatch):
    assert ("kernel" in cli("--version").stdout) == (counting.kernel is None)
    monkeypatch.setattr(counting, "kernel", None)
    first, second = cli("--version").stdout.splitlines()
    assert (first, "kernel is missing" in second) == (f"phicut {phicut.__version__}", True)
