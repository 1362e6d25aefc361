import functools
import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

# Imported before any test runs: moto cannot see the calls of a boto3 session that is older than it.
from moto import mock_aws

from feed_core.bootstrap import open_backend
from feed_core.kernel.settings import Settings
from tests.support.aws import OFFLINE_ENVIRONMENT
from tests.support.loopback import sitecustomize as loopback_guard
from tests.support.moto_transactions import undo_transactions_in_place
from tests.support.receiver import Receiver
from tests.support.valkey import Valkey, ValkeyCluster
from tests.support.world import AwsWorld, SteppedClock, World

BACK_ENDS = ["sqlite", "sqlite+valkey", "moto+valkey"]


def pytest_addoption(parser):
    parser.addoption(
        "--back-ends",
        default=",".join(BACK_ENDS),
        help="Where GraphQL-level tests run: sqlite, postgres or moto, alone or with +valkey or "
        "+cluster. With postgres, it takes the place of SQLite in worlds and contract suites.",
    )
    parser.addoption("--all-on-moto", action="store_true", help="Tests with many writes too.")


def pytest_generate_tests(metafunc):
    if "back_end" in metafunc.fixturenames:
        chosen = metafunc.config.getoption("back_ends").split(",")
        marks = {mark.name for mark in metafunc.definition.iter_markers()}
        slow = "many_writes" in marks and not metafunc.config.getoption("all_on_moto")
        if slow or "sqlite_only" in marks:
            chosen = [name for name in chosen if not name.startswith("moto")]
        metafunc.parametrize("back_end", chosen)


def pytest_configure():
    """Keep the developer's settings, AWS account and network out of reach, in subprocesses too."""
    for name in list(os.environ):
        if name.startswith(("FANFEED_", "AWS_")):
            del os.environ[name]
    os.environ.update(
        OFFLINE_ENVIRONMENT, AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull
    )
    folders = [str(Path(loopback_guard.__file__).parent), os.getenv("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))


@pytest.fixture(scope="session")
def valkey():
    """Shared: flush it before use, and start a `Valkey` of your own to kill or pause."""
    with Valkey() as server:
        yield server


@pytest.fixture(scope="session")
def valkey_cluster():
    with ValkeyCluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def postgres():
    """Shared: take an `empty_database`, and start a `Postgres` of your own to kill."""
    from tests.support.postgres import Postgres

    with Postgres("-c", "fsync=off") as server:
        yield server


@pytest.fixture(autouse=True)
def postgres_for_sqlite(request):
    """With a PostgreSQL back end chosen, each data folder stands for a database of its own."""
    if "postgres" not in request.config.getoption("back_ends"):
        yield
        return
    server = request.getfixturevalue("postgres")
    with ExitStack() as databases, pytest.MonkeyPatch.context() as patch:
        url_for = functools.cache(lambda _: databases.enter_context(server.empty_database()))
        patch.setattr(World, "database_url_for", staticmethod(url_for))
        yield


@pytest.fixture
def sql_backend(tmp_path):
    """SQLite, or PostgreSQL in its place. Its clock is `sql_backend.clock`."""
    clock = SteppedClock()
    settings = Settings(data=tmp_path, database_url=World.database_url_for(tmp_path))
    with closing(open_backend(settings, clock)) as backend:
        backend.clock = clock
        yield backend


@pytest.fixture
def receiver():
    """For webhooks: pass `**receiver.settings` to `make_world`."""
    with Receiver() as server:
        yield server


@pytest.fixture
def aws(monkeypatch):
    """An empty AWS account, in moto."""
    undo_transactions_in_place(monkeypatch)
    # Keeping boto3's session saves loading its service models again for every test.
    with mock_aws(config={"core": {"reset_boto3_session": False}}):
        yield


@pytest.fixture
def make_world(back_end, request, tmp_path):
    """Makes a `World` with the settings given, once for each back end."""
    store, _, cache = back_end.partition("+")
    if store == "moto":
        request.getfixturevalue("aws")

    def make(**settings):
        if cache:
            server = request.getfixturevalue("valkey_cluster" if cache == "cluster" else "valkey")
            settings["redis_url"] = server.url
        world = (AwsWorld if store == "moto" else World)(tmp_path / "data", **settings)
        request.addfinalizer(world.close)
        return world

    return make


@pytest.fixture
def world(make_world):
    return make_world()
