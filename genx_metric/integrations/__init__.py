"""Thin adapters for evaluate and Trainer."""
