"""dedup ui"""

import os
import socket
import sys
from typing import Annotated

from typer import Option

from dedup_assets.cli.options import ProjectPath
from dedup_assets.cli.terminal import say
from dedup_assets.errors import DedupError

_HOST = "127.0.0.1"


def ui(path: ProjectPath, port: Annotated[int, Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 3000) -> None:
    """Start the Dagster UI, with the daemon that runs the sensor and the schedule."""
    from dedup_assets.api.project import Project
    from dedup_assets.orchestration.launch import prepare_instance

    project = Project.open(path)
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise DedupError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another with --port."
        ) from None
    environment = os.environ | {"DAGSTER_HOME": str(prepare_instance(project)), "DEDUP_PROJECT": str(project.path)}
    say(f"Starting the Dagster UI at http://{_HOST}:{port}. Ctrl-C stops it.")
    os.chdir(environment["DAGSTER_HOME"])  # Dagster would obey a .env file in the working folder
    command = [
        sys.executable,
        "-m",
        "dagster",
        "dev",
        "-m",
        "dedup_assets.definitions",
        "-h",
        _HOST,
        "-p",
        str(port),
        "--log-level",
        "warning",
    ]
    os.execve(sys.executable, command, environment)
