"""Turns an order into a job's folder, and the folder back into rows."""
