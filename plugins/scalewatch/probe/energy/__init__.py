"""Reading sensors around the timed rounds, and adding up what they read."""
