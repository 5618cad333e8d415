"""Expecting an error by its class, its fields and the user's values that it names, and not by its wording."""

from contextlib import contextmanager

import pytest

from inflight.errors import FileError


@contextmanager
def refused(error_class, *named, **fields):
    with pytest.raises(error_class) as caught:
        yield
    assert {name: getattr(caught.value, name) for name in fields} == fields
    assert [value for value in named if str(value) not in str(caught.value)] == [], caught.value


def file_refused(errno, path, *named):
    return refused(FileError, path, *named, errno=errno)
