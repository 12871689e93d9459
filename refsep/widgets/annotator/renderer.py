"""Keeps one view's images of one photo up to date."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from refsep.guided import preview, preview_draft, preview_terms, render_transmission
from refsep.guided.annotations import Adjustment, Undecided
from refsep.guided.separation import Layers
from refsep.images import encode_for_display
from refsep.utils.progress import Progress
from refsep.widgets.annotator.document import Document
from refsep.widgets.annotator.loaded_photos import SeparationParameters
from refsep.widgets.annotator.marks import describe_adjustments
from refsep.widgets.annotator.picker import build_candidate_tables
from refsep.widgets.annotator.windows import Window, compute_window_layers, make_window
from refsep.widgets.annotator.worker import JobCancelledError, Worker
from refsep.widgets.messages import (
    Box,
    Message,
    Send,
    encode_array,
    encode_image,
)

# The time that a page gets to draw a preview, before the next pass competes for its cores.
DRAW_SECONDS = 0.04


class _Preview(NamedTuple):
    revision: int
    parameters: SeparationParameters
    layers: Layers


class Renderer:
    """Answers each change in two passes, on separate threads.

    The first sends the working-size reflection, after a quick approximation if there is one. The
    second sends the sliders' terms and the layers of the visible window; an edit or a new window
    cancels it. A revision number counts the changes.
    """

    def __init__(
        self, document: Document, send: Send, on_error: Callable[[Exception], None]
    ) -> None:
        self._revision = 0
        self._document, self._send = document, send
        self._preview_worker, self._window_worker = Worker(on_error), Worker(on_error)
        self._lock = threading.Lock()
        self._parameters: SeparationParameters | None = None
        self._preview: _Preview | None = None
        self._window_request: Message | None = None
        self._is_paused = False
        self._sent_window: Window | None = None
        self._sent_terms: SeparationParameters | None = None

    @property
    def preview_layers(self) -> Layers | None:
        """The newest separation, at the photo's working size."""
        latest = self._preview
        return latest.layers if latest else None

    def get_revision(self, parameters: SeparationParameters) -> int:
        """Return the revision of the preview that `set_parameters(parameters)` leads to."""
        return self._revision + (_exclude_annotations(parameters, Undecided) != self._parameters)

    def set_parameters(self, parameters: SeparationParameters) -> None:
        parameters = _exclude_annotations(parameters, Undecided)
        with self._lock:
            if parameters != self._parameters:
                self._parameters = parameters
                self._revision += 1
                self._preview_worker.submit(partial(self._send_preview, self._revision, parameters))
                self._schedule_window()

    def set_window(self, request: Message) -> None:
        """Render `request["box"]` at `request["step"]`. The reply repeats `request`."""
        with self._lock:
            if self._is_paused or request != self._window_request:
                self._window_request = request
                self._schedule_window()

    def pause_refinement(self) -> None:
        """Cancel the second pass until the next change or `set_window`."""
        with self._lock:
            self._is_paused = True
            self._window_worker.cancel()

    def close(self) -> None:
        self._preview_worker.close()
        self._window_worker.close()

    def _schedule_window(self) -> None:
        self._is_paused = False
        is_current = self._preview is not None and self._preview.revision == self._revision
        if self._window_request:
            current = self._preview if is_current else None
            self._window_worker.submit(partial(self._send_window, self._window_request, current))

    def _send_preview(
        self, revision: int, parameters: SeparationParameters, check_cancelled: Progress
    ) -> None:
        def report_progress(fraction: float) -> None:
            check_cancelled(fraction)
            if 0 < fraction < 1:
                self._send({"type": "separating", "fraction": float(fraction)})

        message = {
            "type": "preview",
            "revision": revision,
            "adjustments": describe_adjustments(parameters.annotations),
        }
        try:
            build_candidate_tables()
            photo, options = self._document.load_photo().photo, parameters.get_options()
            if draft := preview_draft(photo, parameters.annotations, **options):
                self._send(message, encode_array(draft.reflection))
                time.sleep(DRAW_SECONDS)
            layers = preview(photo, parameters.annotations, progress=report_progress, **options)
        except JobCancelledError:
            raise
        except Exception:
            self._preview = None
            self._send(message)  # The page must not keep showing the previous layers.
            raise
        self._send(message, encode_array(layers.reflection))
        with self._lock:
            self._preview = _Preview(revision, parameters, layers)
            if not self._is_paused:
                self._schedule_window()

    def _send_window(
        self, request: Message, current: _Preview | None, check_cancelled: Progress
    ) -> None:
        photo = self._document.load_photo().photo
        window = make_window(photo.image.shape, Box(**request["box"]), request["step"])

        def encode(image: np.ndarray) -> bytes:
            check_cancelled(0)
            display_values = encode_for_display(image, linear=self._document.source.linear)
            return encode_image(display_values, lossless=window.step == 1)

        if window != self._sent_window:
            image_file = encode(window.crop_image(photo.image))
            self._send({"type": "photo_window", "box": window.box._asdict()}, image_file)
            self._sent_window = window
        if current is None:
            return
        revision, parameters, preview_layers = current
        time.sleep(DRAW_SECONDS)
        check_cancelled(0)
        self._send_terms(parameters, check_cancelled)
        layers = compute_window_layers(photo, parameters, preview_layers, window, check_cancelled)
        self._send(
            {"type": "layer_window", "revision": revision, "request": request},
            encode(render_transmission(layers, parameters.annotations)),
            encode(layers.reflection),
        )

    def _send_terms(self, parameters: SeparationParameters, check_cancelled: Progress) -> None:
        parameters = _exclude_annotations(parameters, Adjustment)
        if parameters != self._sent_terms:
            photo, options = self._document.load_photo().photo, parameters.get_options()
            terms = preview_terms(
                photo, parameters.annotations, progress=check_cancelled, **options
            )
            self._send(
                {"type": "terms"},
                *map(encode_array, (photo.working, terms.reflection, terms.veil)),
                encode_array(terms.haze_weights, channel_count=1),
            )
            self._sent_terms = parameters


def _exclude_annotations(parameters: SeparationParameters, kind: Any) -> SeparationParameters:
    kept = (annotation for annotation in parameters.annotations if not isinstance(annotation, kind))
    return parameters._replace(annotations=tuple(kept))
