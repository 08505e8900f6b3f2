"""The task graphs."""
