"""Three-way merge of annotation lists that were edited concurrently."""

from collections import Counter
from collections.abc import Iterable, Sequence

from refsep.guided.annotations.types import Adjustment, Annotation


def merge_annotations(
    base: Sequence[Annotation], edited: Sequence[Annotation], current: Sequence[Annotation]
) -> list[Annotation]:
    """Apply to `edited` the additions and removals that turned `base` into `current`.

    Where both sides changed one type of adjustment, such as `Haze`, `edited` wins.
    """
    base_counts, edited_counts, current_counts = Counter(base), Counter(edited), Counter(current)
    added, removed = edited_counts - base_counts, base_counts - edited_counts
    merged = _remove_counted(edited, base_counts - current_counts - removed)
    adjusted_types = {type(each) for each in added + removed if isinstance(each, Adjustment)}
    concurrent = [
        annotation
        for annotation in _remove_counted(current, base_counts + added)
        if type(annotation) not in adjusted_types
    ]
    # What `edited` appended is the more recent, so it stays last.
    index = len(merged)
    while index and merged[index - 1] in added:
        index -= 1
    return [*merged[:index], *concurrent, *merged[index:]]


def _remove_counted(
    annotations: Iterable[Annotation], counts: Counter[Annotation]
) -> list[Annotation]:
    remaining = []
    for annotation in annotations:
        counts[annotation] -= 1
        if counts[annotation] < 0:
            remaining.append(annotation)
    return remaining
