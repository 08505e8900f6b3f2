"""Telling people about findings: forges, e-mail and chat."""
