"""From an order to a job's folder, and from the folder back to rows."""
