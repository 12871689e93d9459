"""Answers one view's requests for candidates and suggestions."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from refsep.guided.annotations import PatchLocation, Pick
from refsep.guided.candidates import candidates, get_rejection_reason
from refsep.guided.photo import Photo
from refsep.guided.separation import Layers
from refsep.guided.suggestions import suggest
from refsep.prior.patches import PATCH_SIZE
from refsep.utils.errors import InputError
from refsep.utils.parallel import limit_blas_threads
from refsep.utils.progress import Progress
from refsep.widgets.annotator.candidate_grid import build_candidate_grid
from refsep.widgets.annotator.document import Document
from refsep.widgets.annotator.marks import describe_patch
from refsep.widgets.annotator.tiles import (
    encode_context_crop,
    encode_sprite_sheet,
    make_normalised_tiles,
    make_preview_tiles,
)
from refsep.widgets.annotator.worker import Worker
from refsep.widgets.messages import Box, Message, Send, describe_error


@cache
def build_candidate_tables() -> None:
    """Do the work of a first click that does not depend on the photo.

    Call it before a separation: the encoder would otherwise hold every core while a click waits.
    """
    candidates(np.eye(PATCH_SIZE), 0, 0, n=1)


class Picker:
    """The view numbers its requests. Each reply, an error included, repeats the number."""

    def __init__(
        self, document: Document, send: Send, on_error: Callable[[Exception], None]
    ) -> None:
        self._document, self._send = document, send
        self._worker = Worker(on_error)
        self._offer: tuple[int, list[Pick]] = 0, []

    def request_candidates(
        self, request: int, location: PatchLocation, layers: Layers | None
    ) -> None:
        self._worker.submit(
            partial(self._answer_request, request, lambda photo: location, layers, False)
        )

    def request_suggestion(
        self, request: int, layers: Layers | None, reflection_share: float | None
    ) -> None:
        def suggest_location(photo: Photo) -> PatchLocation:
            annotations = self._document.annotations
            locations = suggest(
                photo, annotations, reflection_share=reflection_share, layers=layers
            )
            if not locations:
                raise InputError("there is no other patch to suggest")
            return locations[0]

        self._worker.submit(partial(self._answer_request, request, suggest_location, layers, True))

    def get_candidate(self, request: int, index: int) -> Pick:
        offered_request, picks = self._offer
        if request != offered_request:
            raise InputError("those candidates are out of date: click the patch again")
        return picks[index]

    def close(self) -> None:
        self._worker.close()

    def _answer_request(
        self,
        request: int,
        get_location: Callable[[Photo], PatchLocation],
        layers: Layers | None,
        is_suggestion: bool,
        check_cancelled: Progress,
    ) -> None:
        message = {"type": "candidates", "request": request, "isSuggestion": is_suggestion}
        try:
            photo = self._document.load_photo().photo
            with limit_blas_threads():  # More threads would spin on the browser's cores.
                picks, content, buffers = self._describe_candidates(
                    photo, get_location(photo), layers
                )
        except Exception as error:
            self._send(message | {"error": describe_error(error)})
            return
        check_cancelled(1)
        self._offer = request, picks
        self._send(message | content, *buffers)

    def _describe_candidates(
        self, photo: Photo, location: PatchLocation, layers: Layers | None
    ) -> tuple[list[Pick], Message, list[bytes]]:
        linear = self._document.source.linear
        rejection_reason = get_rejection_reason(photo.image, *location)
        content = describe_patch(location, photo.image.shape)
        boxes, context_file = encode_context_crop(photo, Box(**content["box"]), linear=linear)
        content |= boxes | {"rejectionReason": rejection_reason}
        if rejection_reason:
            return [], content, [context_file]
        picks, content["groups"] = build_candidate_grid(photo.image, location, linear=linear)
        chosen = set(self._document.annotations)
        content["chosenIndices"] = [index for index, pick in enumerate(picks) if pick in chosen]
        tiles = (
            make_normalised_tiles(picks),
            make_preview_tiles(picks, photo, layers, linear=linear),
        )
        return picks, content, [context_file, *map(encode_sprite_sheet, tiles)]
