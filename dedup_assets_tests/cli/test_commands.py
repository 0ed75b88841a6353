import os
import re
import shlex
import shutil

import pytest

from dedup_assets.api.project import Project
from dedup_assets.orchestration.instance import open_instance
from dedup_assets.orchestration.launch import prepare_instance
from dedup_assets.settings import load_settings
from dedup_assets_tests.support import ROOT, command, rows, write_lines


def test_the_readme_command_gives_the_readme_output_and_a_recorded_run(site):
    readme = (ROOT / "README.md").read_text()
    arguments = shlex.split(re.search(r"^uv run dedup (run .*)$", readme, re.MULTILINE)[1])
    shutil.copytree(ROOT / "docs/example", site.path / "docs/example")
    done = command(*arguments, cwd=site.path)
    assert done.returncode == 0, done.stderr
    assert done.stdout in readme
    assert command("check", "out/2026-01", cwd=site.path).returncode == 0
    assert "Up to date" in command(*arguments, cwd=site.path).stdout
    assert (
        command("backfill", "docs/example", "--dry-run", cwd=site.path).stdout
        == "2026-01: current\n2026-02: missing\n2026-03: missing\n"
    )
    prepare_instance(Project.open(site.output.root))
    with open_instance(site.output) as instance:
        assert [(run.tags["dagster/partition"], run.is_success) for run in instance.get_runs()] == [("2026-01", True)]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["in.jsonl", "--set", "near.threshold=2"], "near.threshold"),
        (["in.jsonl", "--set", "columns.text=body"], "It has: id, text"),
        (["in.jsonl", "--eval", "nowhere.jsonl"], "nowhere.jsonl does not exist"),
        (["in.jsonl", "--config", "in.jsonl"], "not valid TOML"),
        (["\x1b[31m.jsonl"], r"\x1b[31m.jsonl"),
    ],
)
def test_a_mistake_exits_2_with_its_cause_and_no_traceback(site, options, said):
    write_lines(site.path / "in.jsonl", rows("r", ["a"]))
    done = command("run", *options, "--out", "out", cwd=site.path)
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_check_exits_1_on_damage_and_2_on_a_wrong_path(site):
    (site.run(rows("r", ["a"])).path / "report.json").write_text("{}")
    assert command("check", site["default"].path).returncode == 1
    assert command("check", site.output.root).returncode == 2


def test_a_backfill_goes_on_past_a_bad_snapshot_and_settles_the_rest(site):
    site.land("1", rows("train", ["a", "b"]))
    site.land("2", [{"body": "no text"}])
    site.land("3", rows("test", ["a"], split="test"))
    done = command("backfill", site.project())
    assert (done.returncode, done.stdout.splitlines()[-1]) == (2, "Failed: 2")
    assert site["1"].kept == {"train1"}
    assert command("check", site["3"].path).returncode == 0


def test_a_printed_profile_is_a_settings_file(site):
    (site.path / "mine.toml").write_text(command("profile", "news").stdout)
    assert load_settings(site.path / "mine.toml") == load_settings(profile="news")
    assert len(command("profile").stdout.splitlines()) == 11


def test_preview_shows_the_riskiest_removals_first_on_a_sample_that_keeps_copies_together(site, prose):
    texts = [prose.line(300) for _ in range(300)]
    copies = rows("copy", [f"{text} x" for text in texts[::2]]) + rows("figure", [f"{text} 7" for text in texts[1::2]])
    source = write_lines(site.path / "in.jsonl", rows("r", [f"{text} more" for text in texts]) + copies)
    lines = command(
        "preview", source, "--records", 100, "--profile", "web", "--profile", "extraction"
    ).stdout.splitlines()
    assert "100 of 600" in lines[0]
    assert int(re.match(r"web: removes (\d+)", lines[3])[1]) >= 45
    assert re.match(r"  'figure\d+' for .* differs in figures, words", lines[4])
    assert lines[5].endswith("[-7-] {+more+}")
    assert lines[-1] == "extraction: removes 0, or 0.0%"


def test_preview_recommends_a_profile_by_what_differs(site, prose):
    texts = [prose.page(10) for _ in range(20)]
    copies = {
        "careful": [prose.changed(text) for text in texts],
        "ocr": ["".join("~" if place % 25 == 0 else letter for place, letter in enumerate(text)) for text in texts],
        "news": [text.rpartition("\n")[0] for text in texts],
    }
    asked = [each for name in copies for each in ("--profile", name)]
    for name, own in copies.items():
        source = write_lines(site.path / "in.jsonl", rows("r", texts + own))
        assert f"\nRecommended: --profile {name}." in command("preview", source, *asked).stdout


def test_only_the_first_run_says_that_it_is_compiling(site):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(site.path / "kernels")}
    source = write_lines(site.path / "in.jsonl", rows("r", ["a"]))
    said = ["Compiling" in command("run", source, "--out", site.path / name, env=environment).stderr for name in "ab"]
    assert said == [True, False]
