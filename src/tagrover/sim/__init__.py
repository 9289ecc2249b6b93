"""Simulated shops, robots and radio."""
