"""Behavioural states of tracks: what is observed, the fit, and its bouts, budgets, checks and maps."""
