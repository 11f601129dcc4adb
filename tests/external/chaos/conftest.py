import pytest

from tests.external.chaos.rig import VERIFIERS, Rig
from tests.external.deploy.stack import build_image, compose_commands
from tests.support.cluster import eventually


@pytest.fixture(params=compose_commands()[:1], ids=lambda command: " ".join(command or []))
def rig(request, tmp_path):
    started = Rig(request.param, build_image(), tmp_path)
    failures = request.session.testsfailed
    try:
        started.scale(VERIFIERS)
        eventually(lambda: len(started.verifiers()) == VERIFIERS)
        yield started
        if request.session.testsfailed > failures:
            started.keep_logs()
    finally:
        started.compose("down", "--volumes")
