import pytest
from office import office


@pytest.fixture
def site():
    return office()
