"""One page or notebook output: its requests come in, and messages go out."""

import threading
from functools import partial
from pathlib import Path

from refsep.guided.annotations import PatchAnnotation, Undecided
from refsep.images import encode_for_display, read_thumbnail
from refsep.utils.errors import InputError
from refsep.utils.progress import Progress
from refsep.widgets.annotator import edits
from refsep.widgets.annotator.directories import describe_directory, resolve_browsed_path
from refsep.widgets.annotator.exporter import Exporter, describe_formats
from refsep.widgets.annotator.session import PhotoSession
from refsep.widgets.annotator.worker import Worker
from refsep.widgets.annotator.workspace import PhotoEntry, Workspace
from refsep.widgets.messages import (
    Message,
    Send,
    describe_error,
    encode_image,
    make_notice,
)
from refsep.workflows import ExportOptions

THUMBNAIL_SIZE = 192


class View:
    """Every request is acknowledged, with its error if it failed; an edit only once it is saved.

    An edit names its photo and its mark, so it cannot apply to another that has come since.
    """

    def __init__(self, workspace: Workspace, exporter: Exporter, send: Send) -> None:
        self._workspace, self._exporter, self._send = workspace, exporter, send
        self._loader, self._filmstrip_worker = (
            Worker(self._report_error),
            Worker(self._report_error),
        )
        self._lock = threading.Lock()
        self._session_id: int | None = None
        self._session: PhotoSession | None = None
        self._filmstrip_entries: set[PhotoEntry] = set()
        workspace.listeners.append(self._forward_broadcast)

    def receive(self, request: Message) -> None:
        error_text = None
        try:
            self._dispatch_request(request)
        except Exception as error:
            error_text = describe_error(error)
        self._send({"type": "ack", "id": request.get("id"), "error": error_text})

    def close(self) -> None:
        self._workspace.listeners.remove(self._forward_broadcast)
        self._loader.close()
        self._filmstrip_worker.close()
        self._close_session(next_session_id=None)

    def _dispatch_request(self, request: Message) -> None:
        workspace, session = self._workspace, self._session
        match request:
            case {"type": "hello"}:
                self._send({"type": "formats", "formats": describe_formats()})
                self._send(workspace.describe())
            case {"type": "open", "photo": photo_id, "session": session_id}:
                workspace.current_entry = entry = workspace.entries[photo_id]
                self._close_session(next_session_id=session_id)
                self._loader.submit(partial(self._open_session, session_id, entry))
            case {"type": "poll"}:
                self._poll_files()
            case {"type": "set_window", "session": session_id, "request": window_request}:
                if session and session.id == session_id:
                    session.renderer.set_window(window_request)
            case {"type": "pause_refinement"}:
                if session:
                    session.renderer.pause_refinement()
            case {"type": "find_candidates", "request": number, "location": location}:
                session = self._get_session(request)
                patch_location = location["row"], location["col"], location["size"]
                session.picker.request_candidates(
                    number, patch_location, session.renderer.preview_layers
                )
            case {"type": "suggest", "request": number}:
                session, share = self._get_session(request), workspace.separation.reflection_share
                session.picker.request_suggestion(number, session.renderer.preview_layers, share)
            case {"type": "set_method", "method": method}:
                workspace.set_method(method)
            case {"type": "get_thumbnails", "photos": photo_ids}:
                for entry in (workspace.entries[photo_id] for photo_id in photo_ids):
                    self._filmstrip_entries.add(entry)
                    self._filmstrip_worker.submit(
                        partial(self._send_thumbnail, entry), ("image", entry)
                    )
            case {"type": "browse", "path": path}:
                self._browse_path(workspace.entries[request["photo"]].source.path.parent / path)
            case {"type": "export", "photos": photo_ids, "options": options}:
                self._exporter.submit(
                    [workspace.entries[photo_id] for photo_id in photo_ids],
                    ExportOptions(**options),
                    skip_current=request.get("skipCurrent", False),
                    overwrite=request.get("overwrite", False),
                )
            case {"type": "cancel_export"}:
                self._exporter.cancel()
            case _:
                self._apply_edit(request)

    def _apply_edit(self, request: Message) -> None:
        entry, mark_id = self._workspace.entries[request["photo"]], request.get("mark")
        document = entry.document or entry.open_document()

        def set_patch(patch: PatchAnnotation) -> None:
            shape = document.load_photo().photo.image.shape
            document.edit(lambda marks: edits.set_patch(marks, patch, shape, mark_id))

        match request:
            case {"type": "add_strokes", "brush": brush, "paths": paths, "radius": radius}:
                document.edit(lambda marks: edits.add_strokes(marks, brush, paths, radius))
            case {"type": "update_stroke"}:
                brush, radius = request.get("brush"), request.get("radius")
                document.edit(
                    lambda marks: edits.update_stroke(marks, request["mark"], brush, radius)
                )
            case {"type": "remove"}:
                document.edit(lambda marks: edits.remove_mark(marks, request["mark"]))
            case {"type": "swap"}:
                document.edit(lambda marks: edits.swap_layers(marks, mark_id))
            case {"type": "adjust", "name": name, "value": value}:
                group = name if request.get("isStep") else None
                document.edit(lambda marks: edits.set_adjustment(marks, name, value), group=group)
            case {"type": "choose", "request": number, "index": index}:
                set_patch(self._get_session(request).picker.get_candidate(number, index))
            case {"type": "mark_undecided", "location": location}:
                set_patch(Undecided(**location))
            case {"type": "undo"}:
                document.undo()
            case {"type": "redo"}:
                document.redo()
            case _:
                raise ValueError(f"unknown request {request!r}")
        entry.seen_annotations = document.annotations

    def _get_session(self, request: Message) -> PhotoSession:
        session = self._session
        if session is None or session.entry.id != request["photo"]:
            raise InputError("that photo is not open")
        return session

    def _open_session(self, session_id: int, entry: PhotoEntry, progress: Progress) -> None:
        try:
            on_change = partial(self._schedule_status, entry)
            session = PhotoSession(session_id, self._workspace, entry, self._send, on_change)
        except Exception as error:
            self._send(
                {"type": "open_failed", "session": session_id, "error": describe_error(error)}
            )
            return
        with self._lock:
            if session_id == self._session_id:
                self._session = session
                session.start()
            else:
                session.close()

    def _close_session(self, next_session_id: int | None) -> None:
        with self._lock:
            if self._session:
                self._session.close()
            self._session, self._session_id = None, next_session_id

    def _poll_files(self) -> None:
        if not (session := self._session):
            return
        if session.document.is_stale:
            self._send({"type": "navigate", "photo": session.entry.id, "session": session.id})
            return
        try:
            session.document.poll_file()
        except (InputError, OSError) as error:
            self._report_error(error)

    def _browse_path(self, path: Path) -> None:
        root_directories = self._workspace.root_directories
        path = resolve_browsed_path(path, root_directories)
        if path.is_dir():
            self._send(describe_directory(path, root_directories))
        else:
            self._send({"type": "navigate", "photo": self._workspace.add_browsed_photo(path).id})

    def _forward_broadcast(self, message: Message) -> None:
        self._send(message)
        if message["type"] == "workspace":  # The method may have changed.
            if session := self._session:
                session.publish_document()
            for entry in list(self._filmstrip_entries):
                self._schedule_status(entry)

    def _schedule_status(self, entry: PhotoEntry) -> None:
        def broadcast_status(progress: Progress) -> None:
            self._workspace.broadcast(self._exporter.describe_status(entry))

        if len(self._workspace.entries) > 1:
            self._filmstrip_worker.submit(broadcast_status, ("status", entry))

    def _send_thumbnail(self, entry: PhotoEntry, progress: Progress) -> None:
        status = self._exporter.describe_status(entry)
        try:
            if entry.source.is_array:
                working = entry.open_document().load_photo().photo.working
                pixels = encode_for_display(working, linear=entry.source.linear)
            else:
                pixels = read_thumbnail(entry.source.path, THUMBNAIL_SIZE)
            self._send(
                {"type": "thumbnail", "photo": entry.id}, encode_image(pixels, lossless=False)
            )
        except InputError as error:
            status["error"] = str(error)
        self._send(status)

    def _report_error(self, error: Exception) -> None:
        self._send(make_notice(describe_error(error), is_error=True))
