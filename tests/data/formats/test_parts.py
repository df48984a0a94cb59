"""Several files as one table."""

from pathlib import Path

from table_files import BEST, TUNE, lines, save


def test_a_folders_files_must_agree_and_its_scraps_are_left_out(cli):
    Path("run=1/rows/_temporary").mkdir(parents=True)
    for name in ("a.csv", "_temporary/a.csv"):
        save(lines(), f"run=1/rows/{name}")
    for data in ("run=1/rows", "run=1/rows/**/*.csv"):
        assert (
            cli.json("tune", data, *TUNE, "--out", "rule")["in_sample"]["counts"]["tp"]
            == BEST.counts.tp
        )
        assert cli("apply", "rule", data).stdout.startswith("id,name,sick,risk,prediction\n")
    save("risk,extra\n1,2\n", "run=1/rows/b.csv")
    assert "no column 'extra'" in cli.error("apply", "rule", "run=1/rows")
