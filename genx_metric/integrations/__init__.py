"""Thin adapters for evaluate, Trainer and Ray."""
