import gc
import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the test processes already fill the cores

import pytest
from hypothesis import HealthCheck, settings

from symreg import catalog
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

# These need the catalog's costliest kernels. One process runs them all, and so makes each once.
CATALOG_USERS = {
    *("test_class_estimators", "test_class_tables", "test_guides", "test_inference"),
    *("test_likelihoods", "test_saved_fits", "test_site", "test_sklearn", "test_table_parameters"),
    *(f"test_{kind}_fits_meet_the_optimality_conditions" for kind in ("small", "joint")),
    *(f"test_kernels_are_accurate[{name}]" for name in catalog.MODELS),
    *("test_no_far_score_gives_nan", "test_known_values"),
    "test_a_wide_ridge_path_converges_where_the_ridge_is_tiny_beside_the_data",
    "test_separation_is_found_where_the_other_rows_fit_exactly",
}


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    for item in items:
        if CATALOG_USERS & {item.path.stem, item.originalname, item.name}:
            item.add_marker(pytest.mark.xdist_group("catalog"))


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
