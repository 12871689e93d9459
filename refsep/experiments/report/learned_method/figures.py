"""The learned method's figure."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from refsep.evaluation.config import load_config
from refsep.evaluation.project import read_metrics
from refsep.experiments.report.springer_weiss.figures import set_density_axis
from refsep.experiments.report.style import FigureSpec, plot_estimates

# The label and the colour of each curve, in the left and in the right panel.
PSNR_CURVES = {
    "suggested": ("learned, suggested", "C0"),
    "learned": ("learned, random edges", "C3"),
    "gmm-c": ("GMM-C, random edges", "C2"),
}
GAIN_CURVES = {
    "paper": ("the paper's user", "C3"),
    "realistic": ("realistic user", "C4"),
    "whole": ("whole images", "C5"),
}


def draw_psnr_by_pick_count(figure: Figure, curves: Sequence[str]) -> None:
    """Draw each of the two panels that has a curve in `curves`."""
    metrics = read_metrics("learned")
    psnr_keys, gain_keys = ([c for c in curves if c in each] for each in (PSNR_CURVES, GAIN_CURVES))
    panels = figure.subplots(1, bool(psnr_keys) + bool(gain_keys), squeeze=False)[0]
    for key in psnr_keys:
        axes, (label, colour), curve = (
            panels[0],
            PSNR_CURVES[key],
            metrics["suggested"][key]["psnr"],
        )
        plot_estimates(axes, list(map(int, curve)), curve.values(), label=label, color=colour)
        if key == "gmm-c":
            axes.axhline(
                list(curve.values())[-1]["value"], color=colour, linestyle=":", linewidth=1
            )
    if psnr_keys:
        panels[0].set(xlabel="picks", ylabel="mean PSNR (dB)", xlim=(0, None))
        panels[0].legend(loc="lower right")

    for key in gain_keys:
        label, colour = GAIN_CURVES[key]
        densities = [spacing**-2 for spacing in load_config(f"users.{key}.spacings", list[float])]
        gains = metrics[key]["learned_over_gmm-c"]["psnr"]
        estimates = [gains[count] for count in metrics[key]["learned"]["psnr"]]
        plot_estimates(panels[-1], densities, estimates, label=label, color=colour)
    if gain_keys:
        set_density_axis(panels[-1], load_config("users.paper.spacings", list[float]))
        panels[-1].axhline(0, color="C2", linewidth=1)
        panels[-1].set_ylabel("gain over GMM-C (dB)")
        # The space between the curves and the line at 0 dB is empty.
        panels[-1].legend(loc="lower left", bbox_to_anchor=(0, 0.05))


FIGURES = {"picks": FigureSpec(draw_psnr_by_pick_count, curves=(*PSNR_CURVES, *GAIN_CURVES))}
