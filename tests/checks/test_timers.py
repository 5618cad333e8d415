"""Matching a returned time with the stretches that the answer may have timed."""

from inflight.checks.timers import Interval, Timing, _closest


def timing(*lengths):
    return Timing([Interval(None, None, ms, None) for ms in lengths], [None] * len(lengths))


def test_a_chance_match_with_less_rounding_does_not_hide_the_right_one():
    right, by_chance, other = timing(1.004, 1.104, 1.504), timing(1.2001), timing(1.4)
    found = _closest(1.2, [right, by_chance, other])
    assert found[0] == by_chance and right in found and other not in found
