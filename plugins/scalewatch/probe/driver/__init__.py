"""What runs once per job, on its first node: builds, then one launch after another."""
