"""Asking less, and watching how people answer: plans, standing approvals, insights, replay and locking."""
