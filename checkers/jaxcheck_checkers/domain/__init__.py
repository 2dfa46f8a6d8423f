"""The values, frames and events of the analysis: data and pure functions."""
