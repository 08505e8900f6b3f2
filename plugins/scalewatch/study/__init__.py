"""The study file: parsing, validation and expansion."""
