"""Sealing the log, issuing receipts, and checking both."""
