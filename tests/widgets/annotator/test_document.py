from functools import partial

import numpy as np
import pytest

from refsep import (
    Clear,
    Haze,
    InputError,
    Stroke,
    Undecided,
    candidates,
    read_image,
    save_annotations,
)
from refsep.widgets.annotator import edits
from refsep.widgets.annotator.document import PhotoSource, open_document
from refsep.workflows import get_annotation_path

FOREIGN_STROKE = Stroke([(9, 9)], "transmission", 2)


@pytest.fixture
def document(photo_path):
    return open_document(PhotoSource(photo_path, None, False))


def add_dab(document, row):
    document.edit(lambda marks: edits.add_strokes(marks, "reflection", [[(row, 5)]], 3))
    return Stroke([(row, 5)], "reflection", 3)


def append_externally(photo_path, document):
    annotations = [*document.annotations, FOREIGN_STROKE]
    save_annotations(get_annotation_path(photo_path), annotations, read_image(photo_path))


def test_file_and_marks_match_a_reference_history(document, photo_path, read_saved):
    rng = np.random.default_rng(0)
    states, index = [[]], 0
    for row, action in enumerate(rng.choice(["add", "add", "remove", "undo", "undo", "redo"], 80)):
        if action == "add":
            states[index + 1 :] = [[*states[index], add_dab(document, row)]]
            index += 1
        elif action == "remove" and states[index]:
            position = rng.integers(len(states[index]))
            document.edit(partial(edits.remove_mark, mark_id=list(document.marks)[position]))
            states[index + 1 :] = [states[index][:position] + states[index][position + 1 :]]
            index += 1
        elif action == "undo":
            document.undo()
            index = max(index - 1, 0)
        elif action == "redo":
            document.redo()
            index = min(index + 1, len(states) - 1)
        assert list(document.annotations) == read_saved(photo_path) == states[index]
        assert (document.can_undo, document.can_redo) == (index > 0, index < len(states) - 1)


def test_an_id_survives_other_edits_and_is_never_reused(document):
    add_dab(document, 1), add_dab(document, 2), add_dab(document, 3)
    first_id, second_id, third_id = document.marks
    document.undo()
    document.edit(lambda marks: edits.remove_mark(marks, first_id))
    document.edit(lambda marks: edits.update_stroke(marks, second_id, "clear", None))
    assert document.marks == {second_id: Clear([(2, 5)], 3)}
    add_dab(document, 4)
    with pytest.raises(InputError, match="no longer exists"):
        document.edit(lambda marks: edits.remove_mark(marks, third_id))
    assert len(document.marks) == 2


def test_edits_and_undo_keep_what_another_process_saved(document, photo_path, read_saved):
    first = add_dab(document, 1)
    append_externally(photo_path, document)
    second = add_dab(document, 2)
    assert read_saved(photo_path) == [first, FOREIGN_STROKE, second]
    document.undo(), document.undo(), document.undo()
    assert read_saved(photo_path) == [FOREIGN_STROKE]


def test_poll_file_notifies_listeners_of_an_external_change(document, photo_path):
    notified = []
    document.listeners.append(lambda: notified.append(document.annotations))
    document.poll_file()
    append_externally(photo_path, document)
    document.poll_file()
    assert notified == [(FOREIGN_STROKE,)]


def test_steps_of_one_slider_are_undone_together(document):
    stroke = add_dab(document, 1)
    for level in 0.01, 0.02, 0.03:
        document.edit(partial(edits.set_adjustment, name="haze", value=level), group="haze")
    assert document.annotations == (stroke, Haze(0.03))
    document.undo()
    assert document.annotations == (stroke,)


def test_a_damaged_file_refuses_the_edit_and_is_kept(document, photo_path):
    stroke = add_dab(document, 1)
    get_annotation_path(photo_path).write_text("{")
    with pytest.raises(InputError, match="damaged"):
        add_dab(document, 2)
    assert document.annotations == (stroke,)
    assert get_annotation_path(photo_path).read_text() == "{"


def test_a_rewritten_photo_gets_a_new_document(document, photo_path, write_photo):
    assert open_document(document.source) is document
    write_photo(photo_path, shape=(60, 80))
    with pytest.raises(InputError, match="changed on disk"):
        add_dab(document, 1)
    assert open_document(document.source).load_photo().photo.image.shape == (60, 80, 3)


def test_set_patch_replaces_the_same_square_and_the_named_mark(photo_path):
    image = read_image(photo_path)
    first, second = candidates(image, 50, 50, n=2)
    (larger,) = candidates(image, 50, 50, size=16, n=1)
    marks = edits.set_patch({}, Undecided(50, 50, 8), image.shape, None)
    for patch in first, second, Undecided(50, 50, 8):
        marks = edits.set_patch(marks, patch, image.shape, None)
    assert list(marks.values()) == [second]
    assert list(edits.set_patch(marks, larger, image.shape, None).values()) == [second, larger]
    assert list(edits.set_patch(marks, larger, image.shape, *marks).values()) == [larger]


def test_swap_layers_changes_only_strokes_and_picks():
    marks = {1: FOREIGN_STROKE, 2: Clear([(1, 1)], 2), 3: FOREIGN_STROKE}
    swapped = FOREIGN_STROKE.swapped()
    assert edits.swap_layers(marks, None) == marks | {1: swapped, 3: swapped}
    assert edits.swap_layers(marks, 3) == marks | {3: swapped}
