"""Whole jobs: fitting, cross-validation, tuning, pretraining and checking data."""
