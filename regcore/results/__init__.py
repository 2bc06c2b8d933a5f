"""What a run leaves: findings, the folder and its page."""
