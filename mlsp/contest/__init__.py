"""Cross-validation, submissions, ablation and leaderboards."""
