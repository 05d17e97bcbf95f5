"""Pictures, with Matplotlib. Each function draws on `ax`, or on a new figure, and returns the axes."""

from trackdown.core.extras import needs_extra

with needs_extra("plot"):
    from trackdown.plot.grids import grid_policy, grid_values
    from trackdown.plot.series import beliefs, decoded

__all__ = ["beliefs", "decoded", "grid_policy", "grid_values"]
