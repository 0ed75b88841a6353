"""Measurements for docs/performance.md. They are programs, not tests."""
