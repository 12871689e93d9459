"""Exports a workspace's photos in the background, and tells every view how far it is."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from refsep.images import OUTPUT_FORMATS
from refsep.utils.errors import InputError
from refsep.utils.files import PathLike
from refsep.utils.progress import Progress
from refsep.widgets.annotator.worker import JobCancelledError, Worker
from refsep.widgets.annotator.workspace import PhotoEntry, Workspace
from refsep.widgets.messages import Message, describe_error, make_notice
from refsep.workflows import ExportOptions, OutputConflictError, SeparationBatch, export_photo


@dataclass
class _Report:
    """The outcomes since the queue was last empty."""

    written: dict[PhotoEntry, tuple[Path, ...]] = field(default_factory=dict)
    skipped: set[PhotoEntry] = field(default_factory=set)
    failed: dict[PhotoEntry, str] = field(default_factory=dict)
    conflicting: set[PhotoEntry] = field(default_factory=set)
    outdated: set[PhotoEntry] = field(default_factory=set)

    def add_success(self, entry: PhotoEntry, paths: tuple[Path, ...], is_current: bool) -> None:
        if paths:
            self.written[entry] = paths
        elif entry not in self.written:
            self.skipped.add(entry)
        self.failed.pop(entry, None)
        self.conflicting.discard(entry)
        self.outdated = self.outdated - {entry} if is_current else self.outdated | {entry}

    def make_notice(self) -> Message:
        sentences = []
        if self.written:
            paths = next(iter(self.written.values()))
            names = " and ".join(path.name for path in paths)
            subject = names if len(self.written) == 1 else f"{len(self.written)} photos"
            directories = {written_paths[0].parent for written_paths in self.written.values()}
            destination = paths[0].parent if len(directories) == 1 else "their directories"
            sentences.append(f"Exported {subject} to {destination}.")
        if self.outdated:
            sentences.insert(0, "Edits made during the export are not in it: export again.")
        if self.skipped:
            sentences.append(f"{len(self.skipped)} already up to date.")
        if self.failed:
            sentences.append(f"{len(self.failed)} not exported: {next(iter(self.failed.values()))}")
        notice = make_notice(" ".join(sentences), is_error=bool(self.failed or self.outdated))
        return notice | {"conflictingPhotos": sorted(entry.id for entry in self.conflicting)}


class Exporter:
    """A new request for a photo replaces a running one, so the files hold the newest edits."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._worker = Worker(self._report_error)
        self._report = _Report()

    def export_entry(
        self,
        entry: PhotoEntry,
        output_directory: PathLike | None,
        options: ExportOptions,
        *,
        overwrite: bool,
        progress: Progress,
    ) -> tuple[tuple[Path, ...], bool]:
        """Export on this thread. Return the paths, and whether they hold the latest edits."""
        document, separation = entry.open_document(), self._workspace.separation
        loaded, annotations = document.load_photo(), document.annotations
        paths = export_photo(
            loaded.store,
            loaded.photo,
            annotations,
            output_directory,
            separation=separation,
            options=options,
            overwrite=overwrite,
            progress=progress,
        )
        self._workspace.broadcast(self.describe_status(entry))
        return paths, (document.annotations, self._workspace.separation) == (
            annotations,
            separation,
        )

    def submit(
        self,
        entries: Iterable[PhotoEntry],
        options: ExportOptions,
        *,
        skip_current: bool,
        overwrite: bool,
    ) -> None:
        if options != self._workspace.export_options:
            self._workspace.export_options = options
            self._workspace.broadcast(self._workspace.describe())  # The badges depend on them.
        jobs = {
            entry.id: partial(self._run_job, entry, options, skip_current, overwrite)
            for entry in entries
        }
        self._worker.submit_all(jobs)

    def cancel(self) -> None:
        self._worker.cancel()
        self._worker.submit(self._finish_cancelled)

    def close(self) -> None:
        self._worker.close()

    def describe_status(self, entry: PhotoEntry) -> Message:
        """Return what the filmstrip shows for `entry`. No pixels are decoded."""
        message: Message = {"type": "photo_status", "photo": entry.id}
        if entry.source.is_array:
            return message | {"isMarked": bool(entry.document and entry.document.marks)}
        try:
            batch = self._make_batch(entry, self._workspace.export_options)
            is_marked, is_exported, is_up_to_date = batch.get_status(entry.source.path)
        except (InputError, OSError) as error:
            return message | {"error": str(error)}
        export_status = "current" if is_up_to_date else "outdated" if is_exported else None
        return message | {"isMarked": is_marked, "exportStatus": export_status}

    def _export_file(
        self, entry: PhotoEntry, options: ExportOptions, progress: Progress
    ) -> tuple[tuple[Path, ...], bool]:
        """Like `export_entry`, with no paths if the export was up to date already.

        It bypasses the cache of photos, which would otherwise evict the one being edited.
        """
        batch = self._make_batch(entry, options)
        paths, was_skipped = batch.separate(entry.source.path, progress)
        self._workspace.broadcast(self.describe_status(entry))
        return () if was_skipped else paths, batch.get_status(entry.source.path).is_up_to_date

    def _make_batch(self, entry: PhotoEntry, options: ExportOptions) -> SeparationBatch:
        return SeparationBatch(
            [entry.source.path],
            separation=self._workspace.separation,
            options=options,
            annotation_file=entry.source.annotation_file,
        )

    def _run_job(
        self,
        entry: PhotoEntry,
        options: ExportOptions,
        skip_current: bool,
        overwrite: bool,
        check_cancelled: Progress,
    ) -> None:
        def report_progress(fraction: float) -> None:
            check_cancelled(fraction)
            name, remaining_count = entry.source.path.name, self._worker.pending_count
            progress = {
                "name": name,
                "fraction": float(fraction),
                "remainingCount": remaining_count,
            }
            self._workspace.broadcast({"type": "exporting", "progress": progress})

        report = self._report
        report_progress(0)
        try:
            if skip_current and not entry.source.is_array:
                paths, is_current = self._export_file(entry, options, report_progress)
            else:
                paths, is_current = self.export_entry(
                    entry, None, options, overwrite=overwrite, progress=report_progress
                )
            report.add_success(entry, paths, is_current)
        except JobCancelledError:
            raise
        except Exception as error:
            report.failed[entry] = describe_error(error)
            if isinstance(error, OutputConflictError):
                report.conflicting.add(entry)
            self._workspace.broadcast(self.describe_status(entry) | {"error": report.failed[entry]})
        if not self._worker.pending_count:
            self._finish(report.make_notice())

    def _finish_cancelled(self, progress: Progress) -> None:
        self._finish(make_notice("The export was cancelled."))

    def _report_error(self, error: Exception) -> None:
        self._finish(make_notice(describe_error(error), is_error=True))

    def _finish(self, notice: Message) -> None:
        self._report = _Report()
        self._workspace.broadcast({"type": "exporting", "progress": None})
        self._workspace.broadcast(notice)


def describe_formats() -> list[Message]:
    """Return each output format with the options that it accepts."""

    def is_accepted(**options: Any) -> bool:
        try:
            ExportOptions(**options)
        except InputError:
            return False
        return True

    return [
        {
            "name": name,
            "hasQuality": is_accepted(format=name, quality=90),
            "hasSixteenBits": is_accepted(format=name, bit_depth=16),
        }
        for name in OUTPUT_FORMATS
    ]
