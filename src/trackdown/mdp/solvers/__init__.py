"""Dynamic programming in floating point. Every answer comes with a bound on its error."""
