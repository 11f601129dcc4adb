import pytest

from tests.external.deploy.stack import build_image
from tests.external.kubernetes.control_plane import PROGRAMS, ControlPlane


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    if not (PROGRAMS / "kube-apiserver").exists():
        pytest.skip(f"{PROGRAMS} has no kube-apiserver; with micromamba, make fetches one")
    started = ControlPlane(tmp_path_factory.mktemp("kubernetes"))
    try:
        started.start()
        yield started
    finally:
        started.stop()


@pytest.fixture(scope="session")
def image():
    return build_image()
