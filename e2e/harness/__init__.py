"""Starts servers, and runs checks against them."""
