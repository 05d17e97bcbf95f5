"""Pictures, with Matplotlib. Each function draws on `ax`, or on a new figure, and returns the axes.

One with several panels returns its own figure.
"""

from trackdown.core.extras import needs_extra

with needs_extra("plot"):
    from trackdown.plot.caves import cave_belief
    from trackdown.plot.diagnostics import residuals
    from trackdown.plot.games import game_graph
    from trackdown.plot.grids import grid_policy, grid_values
    from trackdown.plot.hunt import hunt_frame, save_gif
    from trackdown.plot.paths import grid_path, trial_costs
    from trackdown.plot.series import beliefs, decoded
    from trackdown.plot.style import save
    from trackdown.plot.tracks import track_frames, track_on_plan

__all__ = [
    "beliefs",
    "cave_belief",
    "decoded",
    "game_graph",
    "grid_path",
    "grid_policy",
    "grid_values",
    "hunt_frame",
    "residuals",
    "save",
    "save_gif",
    "track_frames",
    "track_on_plan",
    "trial_costs",
]
