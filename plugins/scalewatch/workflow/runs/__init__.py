"""Opens a run, and plans its jobs."""
