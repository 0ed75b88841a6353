"""Threads, memory and Ray."""
