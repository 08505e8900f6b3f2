"""Sensors, reading them around the timed rounds, and adding up what they read."""
