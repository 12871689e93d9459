"""The figure of the results on real photos."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from refsep.evaluation.project import read_metrics
from refsep.experiments.report.real_photos.report_section import USER_LABELS, list_trials
from refsep.experiments.report.style import PAGE_WIDTH, FigureSpec, add_legend, plot_estimates


def draw_gain_by_action_count(figure: Figure, users: Sequence[str]) -> None:
    metrics = read_metrics("real_photos")
    gains, panels = metrics["gains"], figure.subplots(1, 2)
    for axes, score, name in zip(panels, ("psnr", "edge"), ("PSNR gain", "edge gain"), strict=True):
        for user in users:
            if not (trials := list_trials(gains, user)):
                continue  # `real_photos.splits` leaves this user out.
            counts = [int(trial.partition("/")[2]) for trial in trials]
            options = {"label": USER_LABELS[user], "color": f"C{list(USER_LABELS).index(user)}"}
            plot_estimates(axes, counts, [gains[trial][score] for trial in trials], **options)
        unannotated = gains["automatic"][score]["value"]
        axes.axhline(unannotated, color="grey", linestyle="--", linewidth=1, label="no annotations")
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set(xlabel="actions", ylabel=f"{name} (dB)")
    darkened = gains[list_trials(gains, "darkening")[0]]["psnr"]["value"]
    panels[0].axhline(darkened, color="grey", linestyle=":", linewidth=1, label="best darkening")
    add_legend(figure)


FIGURES = {
    "real_photos": FigureSpec(draw_gain_by_action_count, (PAGE_WIDTH, 3.8), tuple(USER_LABELS))
}
