"""Predictions, margins, changes, hypothesis tests and measures of fit."""
