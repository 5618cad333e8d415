"""Random slices, each as source text and as the elements that it covers."""

from typing import NamedTuple

from support.generated.program import LENGTH, SIDE, Elements

CONTIGUOUS, FORWARD, ANY_STEP = (1,), (1, 1, 2, 3), (1, 1, 1, 2, 2, 3, -1, -2)


class Slice(NamedTuple):
    text: str
    elements: Elements

    @property
    def numba(self):
        """The same elements through Numba's array."""
        return f"numba_{self.text}"


def any_size(rng):
    return (rng.choice((4, 8, 16, 20)),)


def any_block(rng):
    """Narrower than the table, so never contiguous: real CuPy would reduce that through scratch arrays."""
    return rng.randint(2, 4), rng.randint(2, 4)


def any_shape(rng):
    return any_block(rng) if rng.random() < 0.3 else any_size(rng)


def pick(rng, array, shape, steps=ANY_STEP):
    if len(shape) == 1:
        text, indices = _axis(rng, shape[0], LENGTH, steps)
        return Slice(f"{array}[{text}]", frozenset((array, index) for index in indices))
    (down, rows), (across, columns) = (_axis(rng, count, SIDE, (1, 1, 2, -1)) for count in shape)
    elements = frozenset((array, row * SIDE + column) for row in rows for column in columns)
    return Slice(f"{array}_table[{down}, {across}]", elements)


def _axis(rng, count, length, steps):
    step = rng.choice(steps)
    reach = (count - 1) * abs(step)
    low = rng.randrange(length - reach)
    high = low + reach
    if step > 0:
        text = f"{low}:{high + 1}" + (f":{step}" if step > 1 else "")
    else:
        text = f"{high}:{low - 1 if low else ''}:{step}"
    return text, range(low, high + 1, abs(step))
