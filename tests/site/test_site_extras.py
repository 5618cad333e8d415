"""A lesson whose package is missing is left out of the pages."""

import pytest
from nbformat.v4 import new_code_cell

from inflight.errors import InflightError


def test_it_is_left_out_with_a_word_and_the_rest_is_written(course):
    course.add("notebooks/02_more", "# 02 · More", new_code_cell('extras.require("no_such_package")'))
    course.add("labs/02_more", "# Lab 02 · More")
    written, left_out = course.build().splitlines()
    assert "2 lessons and 1 lab" in written
    assert "02_more" in left_out and "install no_such_package" in left_out
    assert [name for name in [*course.ran, *course.files()] if "02_more" in name] == []
    with pytest.raises(InflightError, match=r"02_more.*no_such_package"):
        course.build("02")
