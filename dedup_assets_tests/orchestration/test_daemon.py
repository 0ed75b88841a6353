import os
import signal
import socket
import subprocess
import time
import urllib.request

from dagster import DagsterEventType, DagsterInstance

from dedup_assets.stages import PIPELINE
from dedup_assets_tests.support import DEDUP, rows

PATIENCE_SECONDS = 300


def test_the_real_daemon_backfills_three_snapshots_on_schedule(site, prose):
    manual, names = prose.line(100), ["2026-8", "2026-9", "2026-10"]
    for name in names:
        site.land(name, rows(f"{name}-", [manual, manual, prose.line(100)]))
    config = site.project('cron = "* * * * *"\non_arrival = "wait"\nsettle_seconds = 0')
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    log = site.path / "ui.log"
    with (
        log.open("w") as file,
        subprocess.Popen(
            [DEDUP, "ui", config, "--port", str(port)], stdout=file, stderr=file, start_new_session=True
        ) as ui,
    ):
        try:
            deadline, runs = time.monotonic() + PATIENCE_SECONDS, []
            while len(runs) < len(names) or not all(run.is_finished for run in runs):
                assert ui.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                assert "Traceback" not in log.read_text()
                time.sleep(2)
                if site.output.link(names[-1]).exists():
                    with DagsterInstance.from_config(str(site.output.dagster_home)) as instance:
                        runs = instance.get_runs(ascending=True)
                        logs = [
                            instance.all_logs(run.run_id, of_type=DagsterEventType.ASSET_CHECK_EVALUATION)
                            for run in runs
                        ]
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://127.0.0.1:{port}/server_info"
            ) as page:
                assert b"dagster_webserver_version" in page.read()
        finally:
            os.killpg(ui.pid, signal.SIGINT)
            try:
                ui.wait(60)
            except subprocess.TimeoutExpired:
                os.killpg(ui.pid, signal.SIGKILL)

    assert [(run.tags["dagster/partition"], run.tags["dagster/schedule_name"], run.is_success) for run in runs] == [
        (name, "backfill", True) for name in names
    ]
    for events in logs:
        evaluations = [event.dagster_event.event_specific_data for event in events]
        assert {(each.check_name, each.passed) for each in evaluations} == {(name, True) for name in PIPELINE.checks}
    assert site["2026-10"].links == {("2026-10-0", "2026-8-0", "2026-8", "same_text")}
