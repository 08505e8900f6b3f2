"""The command-line front door. Commands import their work late, to start quickly."""
