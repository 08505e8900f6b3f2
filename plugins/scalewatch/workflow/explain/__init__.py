"""Says why one commit, variant or placement takes longer than another."""
