"""What is going on: runs under way, their progress, and logs. Nothing here stores a row."""
