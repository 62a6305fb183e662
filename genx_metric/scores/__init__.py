"""Scores, verdicts and statistics: pure functions of what the searches found."""
