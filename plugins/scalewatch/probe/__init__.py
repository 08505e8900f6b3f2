"""What runs on compute nodes. Python 3.9, and nothing else from scalewatch."""
