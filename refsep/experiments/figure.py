"""Write one figure for a report, in a chosen format and size and with chosen curves."""

import argparse

from refsep.experiments.report.figures import draw_figure, iterate_specs, save_figure
from refsep.utils.failures import prefix_errors_with_path


def main(*arguments: str) -> None:
    figures = (f"  {name:<22}{' '.join(spec.curves)}" for name, spec in iterate_specs())
    parser = argparse.ArgumentParser(
        prog="python -m refsep.experiments figure",
        description=__doc__,
        epilog="\n".join(["figures and their curves:", *figures]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", help="the figure, such as figure6")
    parser.add_argument("-o", "--output", help="a .pdf, .svg or .png file (default: NAME.pdf)")
    parser.add_argument("--size", nargs=2, type=float, metavar=("WIDTH", "HEIGHT"), help="inches")
    parser.add_argument("--curves", nargs="+", metavar="CURVE", help="default: all")
    options = parser.parse_args(arguments)
    figure = draw_figure(options.name, size=options.size, curves=options.curves)
    output_path = options.output or f"{options.name}.pdf"
    with prefix_errors_with_path(output_path):
        save_figure(figure, output_path)
    print(output_path)
