import functools
import signal

import pytest

from tests.fakes.engines import Engines
from tests.support.certificates import Authority
from tests.support.cluster import Cluster
from tests.support.gateway import Gateway
from tests.support.rollouts import Command

# A background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def cluster(tmp_path):
    started = Cluster(tmp_path)
    yield started
    started.close()


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def foreign_authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("foreign"))


@pytest.fixture
def engines():
    started = Engines()
    yield started
    started.close()


@pytest.fixture
def rollout(tmp_path):
    return Command(tmp_path)


@pytest.fixture
def start_gateway(engines, cluster):
    return functools.partial(Gateway, cluster, engines)
