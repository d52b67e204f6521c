import pytest


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file whose name says nothing of its format."""

    def write(content, name="data"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
