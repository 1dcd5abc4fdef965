"""Timing, caching and reporting: everything but what is measured."""
