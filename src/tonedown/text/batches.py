"""Group rows of like length, so that a batch's memory is bounded and little of it is padding."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched


def chunked[Item](items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    return map(list, batched(items, size, strict=False))


def by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices, in batches whose row count times longest row stays within `budget` (or of one row)."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > budget:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
