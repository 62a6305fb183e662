"""Thin adapters for evaluate and for Trainer."""
