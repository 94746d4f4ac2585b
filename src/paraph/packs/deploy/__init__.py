"""Approving one artifact on one target, with its evidence."""
