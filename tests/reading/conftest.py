import pytest

import aftertaste as at


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it."""

    def saved(content, name="log.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return at.read(tmp_path / name, **options)

    return saved
