"""The reasoning behind detect, confirm and conclude."""
