"""Plays AgentDojo through vicar's Python SDK."""
