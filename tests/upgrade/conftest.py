import logging
import threading

import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from tests.support.valkey import HOST

pytest.register_assert_rewrite("tests.upgrade.records", "tests.upgrade.unfinished")


@pytest.fixture
def moto_server(aws, monkeypatch):
    """Serves the `aws` account to other processes, one request at a time: moto is not threaded."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    server = make_server(HOST, 0, DomainDispatcherApplication(create_backend_app))
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{HOST}:{server.port}")
    monkeypatch.setenv("POWERTOOLS_LOG_LEVEL", "WARNING")
    monkeypatch.setenv("POWERTOOLS_METRICS_DISABLED", "true")
    threading.Thread(target=server.serve_forever).start()
    yield
    server.shutdown()
