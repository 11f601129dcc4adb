import pytest

from tests.external.deploy.stack import Stack, build_image, compose_commands


@pytest.fixture(scope="session")
def image():
    return build_image()


@pytest.fixture(params=compose_commands(), ids=lambda command: " ".join(command or []))
def stack(request, image):
    started = Stack(request.param, image)
    yield started
    print(started.compose("logs", "--tail=40"))
    started.compose("down", "--volumes")
