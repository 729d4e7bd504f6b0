"""Drivers for other people's clients, and what those clients must see."""
