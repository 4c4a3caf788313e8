import gc
import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the test processes already fill the cores

import pytest
from hypothesis import HealthCheck, settings

from symreg.cli.main import main

gc.set_threshold(50_000)  # as in the command: SymPy's objects live long, and are slow to scan

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def cli(capsys):
    """Run a command, and return its status, standard output and standard error."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
