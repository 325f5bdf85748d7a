"""The kit that qualifies a card, tried without one."""

import io
import os
import runpy
import subprocess
import sys

import pytest
from helpers import ROOT

import tercet as tc


def run(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, **options)


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    wheel = next(ROOT.glob("dist/tercet-*.whl"), None) or pytest.skip("there is no wheel in dist")
    folder = tmp_path_factory.mktemp("a kit")
    run(
        "scripts/qualify", "--pack", folder, "--wheel", wheel, "--no-index", "--no-deps", check=True
    )
    return folder


def test_tercet_and_jax_agree_on_every_job():
    done = run("-m", "benchmarks.card", "serial", "--small")
    rows = [line.split("|")[1:-1] for line in done.stdout.splitlines() if line.startswith("|")][2:]
    assert (done.returncode, len(rows) > 20) == (0, True), done.stderr
    # diffrax, the peer for ODEs, is not among the tests' requirements.
    rows = [row for row in rows if "'diffrax'" not in row[-1]]
    assert [row for row in rows if row[-1].strip() or not row[3].strip()] == []


def test_every_tuning_number_is_swept(vulkan):
    sweeps = runpy.run_path(str(ROOT / "scripts/qualify"))["SWEEPS"]
    probe = "import tercet as tc; tc.zeros(1, backend='vulkan')"
    complaint = run("-c", probe, env=os.environ | {"TERCET_GPU_TUNING": "x=1"}).stderr
    known = complaint.split("none of ")[1].strip().rstrip(".").split(", ")
    assert sorted(sweep[0] for sweep in sweeps) == sorted(known)


def test_a_machine_without_a_card_fails_and_no_report_is_overwritten(kit):
    if tc.gpu_adapter_present():
        pytest.skip("this machine has a card")
    (kit / "report.md").write_text("earlier")
    assert run(kit / "qualify").returncode == 1
    assert (kit / "report.md").read_text() == "earlier"
    assert "Failed: opening a card." in (kit / "report-2.md").read_text()


def test_a_step_whose_time_runs_out_is_named_and_the_run_goes_on(kit, vulkan, tmp_path):
    options = "--route", "vulkan", "--small", "--minutes", 0.15, "--report", tmp_path / "report"
    assert run(kit / "qualify", *options, timeout=60).returncode == 1
    report = (tmp_path / "report").read_text()
    assert "## Times on vulkan" in report
    assert "tercet check on vulkan" in report.split("Unfinished:")[1]
    assert "Passed" not in report


def test_a_check_that_crashed_has_failed_although_another_used_up_the_time():
    kit = runpy.run_path(str(ROOT / "scripts/qualify"))
    steps = kit["Run"](io.StringIO(), "", 4)
    start, scripts = steps.start, {"cuda": "import time; time.sleep(60)", "vulkan": "exit(139)"}
    steps.start = lambda *arguments: start("-c", scripts[arguments[-1]])
    assert kit["check"](steps, list(scripts), []) == ["cuda"]
    assert steps.failed == ["tercet check on vulkan"]
    assert steps.unfinished == ["tercet check on cuda"]


def test_the_report_of_a_killed_run_holds_all_that_was_printed(kit, tmp_path):
    command = [sys.executable, kit / "qualify", "--route", "dx12", "--report", tmp_path / "report"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        line = next(line for line in process.stdout if "SIMD" in line)
        process.kill()
    report = (tmp_path / "report").read_text()
    assert line in report
    assert "## Verdict" not in report
