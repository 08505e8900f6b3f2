"""Says where the time went between two sets of profiles."""
