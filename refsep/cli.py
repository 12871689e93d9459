"""The `refsep` command. Commands import what they need, so that `--help` answers at once."""

import argparse
import atexit
import gc
import logging
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import refsep
from refsep.guided import methods as guided_methods
from refsep.polarized import methods as polarized_methods
from refsep.utils.console import (
    escape_control_characters,
    get_signal_number,
    raise_on_termination,
    tolerate_closed_pipes,
)
from refsep.utils.errors import InputError
from refsep.utils.progress import progress_bar
from refsep.workflows.paths import check_writable_directory, expand_user, expand_wildcards

if TYPE_CHECKING:
    from refsep.workflows.options import ExportOptions

EXIT_FAILURE, EXIT_USAGE, EXIT_SIGNAL_OFFSET = 1, 2, 128
_USER_ERRORS = (InputError, MemoryError)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    # The interpreter's last garbage collection would take 0.3 s once SciPy and Numba are loaded.
    atexit.register(gc.freeze)
    with tolerate_closed_pipes():
        arguments = _build_parser().parse_args(argv)
        # Decoders warn about harmless flaws in files. What matters is raised as an InputError.
        warnings.filterwarnings("ignore", module=r"PIL\.")
        for logger_name in ("imagecodecs", "tifffile"):
            logging.getLogger(logger_name).setLevel(logging.CRITICAL)
        try:
            with raise_on_termination():
                return arguments.run(arguments)
        except _USER_ERRORS as error:
            _print_error(_format_error(error))
            return EXIT_FAILURE
        except KeyboardInterrupt as interrupt:
            signal_number = get_signal_number(interrupt)
            _print_error("interrupted" if signal_number == signal.SIGINT else "terminated")
            return EXIT_SIGNAL_OFFSET + signal_number


def _run_demo(arguments: argparse.Namespace) -> int:
    from refsep.workflows.demo import run_demo

    with progress_bar("demo") as progress:
        result = run_demo(arguments.output, progress)
    count = result.annotation_count
    print("Mixed two public-domain photos into one photo through glass, and separated it.")
    if result.is_simulated:
        print(f"A simulated user, who sees the true layers, corrected it with {count} annotations.")
    else:
        print(f"Used the {count} annotations already saved there, not simulated ones.")
    _print_paths(result.paths)
    print("The last file shows before and after. Try `refsep annotate` on the first.")
    return 0


def _run_annotate(arguments: argparse.Namespace) -> int:
    _serve_annotator(expand_wildcards(arguments.paths), arguments)
    return 0


def _run_separate(arguments: argparse.Namespace) -> int:
    from refsep.workflows import SeparationBatch, SeparationOptions, list_photos

    separation = SeparationOptions(
        method=arguments.method,
        reflection_share=arguments.reflection_share,
        prior=arguments.prior and refsep.load_prior(arguments.prior),
        linear=arguments.linear,
    )
    options = _get_export_options(arguments)
    if arguments.output:
        check_writable_directory(arguments.output)
    batch = SeparationBatch(
        list_photos(arguments.paths),
        arguments.output,
        separation=separation,
        options=options,
        annotation_file=arguments.annotations,
        overwrite=arguments.overwrite,
    )
    named_paths = set(expand_wildcards(arguments.paths))
    photo_count, skipped_count, failed_names = len(batch.photo_paths), 0, []
    for number, photo_path in enumerate(batch.photo_paths, start=1):
        label = photo_path.name + (f" ({number}/{photo_count})" if photo_count > 1 else "")
        try:
            with progress_bar(escape_control_characters(label)) as progress:
                result = batch.separate(photo_path, progress)
        except _USER_ERRORS as error:
            _print_error(_format_error(error))
            failed_names.append(str(photo_path))
            continue
        skipped_count += result.was_skipped
        # A script that names a photo reads its layers' paths, whether or not they are new.
        if not result.was_skipped or photo_path in named_paths:
            _print_paths(result.paths)
    if skipped_count:
        _print_error(f"skipped {skipped_count} of {photo_count}: already up to date")
    if failed_names and photo_count > 1:
        failed_count = len(failed_names)
        _print_error(f"{failed_count} of {photo_count} photos failed: {', '.join(failed_names)}")
    return EXIT_FAILURE if failed_names else 0


def _run_unmix(arguments: argparse.Namespace) -> int:
    from refsep.workflows.listing import remove_layer_files
    from refsep.workflows.unmixing import unmix_photos

    with progress_bar("unmixing") as progress:
        result = unmix_photos(
            remove_layer_files(expand_wildcards(arguments.paths)),
            arguments.output,
            method=arguments.method,
            linear=arguments.linear,
            mosaic=arguments.mosaic,
            options=_get_export_options(arguments),
            overwrite=arguments.overwrite,
            progress=progress,
        )
    if result.note:
        _print_error(result.note)
    _print_paths(result.paths)
    if arguments.annotate:
        _serve_annotator(result.paths[:1], arguments)
    return 0


def _run_train_prior(arguments: argparse.Namespace) -> int:
    from refsep.workflows.training import train_prior_on_directory

    with progress_bar("training") as progress:
        train_prior_on_directory(
            arguments.directory,
            arguments.output,
            arguments.components,
            seed=arguments.seed,
            progress=progress,
        )
    _print_paths([arguments.output])
    return 0


def _serve_annotator(paths: Sequence[Path], arguments: argparse.Namespace) -> None:
    from refsep.widgets.annotator.server import serve

    serve(paths, linear=arguments.linear, port=arguments.port, open_browser=arguments.browser)


def _get_export_options(arguments: argparse.Namespace) -> ExportOptions:
    from refsep.workflows import ExportOptions

    return ExportOptions(
        scene_only=arguments.scene_only,
        format=arguments.format,
        quality=arguments.quality,
        bit_depth=arguments.bit_depth,
        keep_location=arguments.keep_location,
    )


def _format_error(error: Exception) -> str:
    return "there is not enough memory" if isinstance(error, MemoryError) else str(error)


def _print_paths(paths: Iterable[Path]) -> None:
    for path in paths:
        print(escape_control_characters(str(path)))


def _print_error(message: str) -> None:
    print(f"refsep: {escape_control_characters(message)}", file=sys.stderr)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _print_error(f"{message} (see `{self.prog} --help`)")
        sys.exit(EXIT_USAGE)


def _parse_fraction(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number between 0 and 1, got {text!r}")


def _parse_natural_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, got {text!r}")
    return int(text)


def _parse_format(text: str) -> str:
    return {"jpg": "jpeg", "tif": "tiff"}.get(text.lower(), text.lower())


def _build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="refsep",
        description="Separate a photo taken through glass into the scene and the reflection.",
        epilog="Start with `refsep demo`.",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add_command(name: str, run: Callable[[argparse.Namespace], int], summary: str) -> _Parser:
        subparser = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        subparser.set_defaults(run=run)
        return subparser

    _add_demo_arguments(
        add_command("demo", _run_demo, "separate a synthetic photo and show before and after")
    )
    _add_annotate_arguments(
        add_command("annotate", _run_annotate, "correct and export photos in the browser")
    )
    _add_separate_arguments(
        add_command("separate", _run_separate, "separate photos, using any saved annotations")
    )
    _add_unmix_arguments(
        add_command("unmix", _run_unmix, "separate shots taken at several polarizer angles")
    )
    _add_training_arguments(
        add_command("train-prior", _run_train_prior, "train a prior on your own photos")
    )
    return parser


def _add_demo_arguments(parser: _Parser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        type=expand_user,
        default="refsep-demo",
        help="directory for the results (default: %(default)s)",
    )


def _add_annotate_arguments(parser: _Parser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="photos, or directories of photos")
    _add_linear_argument(parser)
    _add_server_arguments(parser)


def _add_separate_arguments(parser: _Parser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="photos, or directories of photos")
    _add_layer_arguments(parser, guided_methods.METHODS, guided_methods.DEFAULT_METHOD)
    parser.add_argument(
        "-a",
        "--annotations",
        metavar="FILE",
        type=expand_user,
        help="one annotation file for all photos (default: each photo's own, if it has one)",
    )
    parser.add_argument(
        "--reflection-share",
        metavar="SHARE",
        type=_parse_fraction,
        help="the reflection's share of the contrast; 0.5 is the published, symmetric model "
        "(default: estimated)",
    )
    parser.add_argument(
        "--prior",
        metavar="FILE",
        type=expand_user,
        help=f"a prior from train-prior, for {' and '.join(guided_methods.METHODS_WITH_PRIOR)}",
    )


def _add_unmix_arguments(parser: _Parser) -> None:
    parser.add_argument("paths", metavar="PHOTO", nargs="+", help="two or more shots of one scene")
    _add_layer_arguments(parser, polarized_methods.METHODS, polarized_methods.DEFAULT_METHOD)
    parser.add_argument(
        "--mosaic",
        action="store_true",
        help="the one photo is a polarization camera's mosaic, grey (2×2) or colour (4×4)",
    )
    parser.add_argument(
        "--annotate",
        action="store_true",
        help="then open the scene in the annotator, to remove what is left of the reflection",
    )
    _add_server_arguments(parser)


def _add_training_arguments(parser: _Parser) -> None:
    parser.add_argument(
        "directory", metavar="DIR", type=expand_user, help="photos without reflections"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        type=expand_user,
        required=True,
        help="the prior's file (.npz)",
    )
    parser.add_argument(
        "--components",
        metavar="K",
        type=_parse_natural_number,
        default=200,
        help="default: %(default)s",
    )
    parser.add_argument(
        "--seed", type=_parse_natural_number, default=0, help="default: %(default)s"
    )


def _add_layer_arguments(parser: _Parser, methods: Sequence[str], default_method: str) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        type=expand_user,
        help="directory for the layers (default: separated/ beside the photo)",
    )
    parser.add_argument(
        "--method", choices=methods, default=default_method, help="default: %(default)s"
    )
    _add_linear_argument(parser)
    group = parser.add_argument_group("export options")
    group.add_argument("--scene-only", action="store_true", help="do not write the reflection")
    group.add_argument(
        "--format",
        type=_parse_format,
        help="jpeg, png, tiff, webp, avif or jxl (default: the photo's)",
    )
    group.add_argument(
        "--quality", metavar="Q", type=_parse_natural_number, help="1 to 100, for lossy formats"
    )
    group.add_argument(
        "--bit-depth", type=int, choices=(8, 16), help="bits per channel (default: the photo's)"
    )
    group.add_argument(
        "--no-location",
        dest="keep_location",
        action="store_false",
        help="leave the location out of the scene's metadata (the reflection never has it)",
    )
    group.add_argument(
        "--overwrite",
        action="store_true",
        help="replace existing layer files, even if they are up to date or from another photo",
    )


def _add_linear_argument(parser: _Parser) -> None:
    parser.add_argument(
        "--linear", action="store_true", help="the stored values are already linear light"
    )


def _add_server_arguments(parser: _Parser) -> None:
    parser.add_argument(
        "--port", type=_parse_natural_number, help="the annotator's port (default: any free one)"
    )
    parser.add_argument(
        "--no-browser",
        dest="browser",
        action="store_false",
        help="only print the annotator's address",
    )
