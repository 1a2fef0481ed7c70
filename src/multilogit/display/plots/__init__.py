"""Plots for a journal, drawn from long frames whose label columns are already text.

Labels are drawn in the order in which they first appear. Each plot returns a matplotlib figure that pyplot does
not know of; `figure.show()` opens it from a script.
"""

from multilogit.display.plots.figure import figure_svg, save_figure
from multilogit.display.plots.rows import intervals, odds
from multilogit.display.plots.series import calibration, curves, lines, stacked

__all__ = ["calibration", "curves", "figure_svg", "intervals", "lines", "odds", "save_figure", "stacked"]
