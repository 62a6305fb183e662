"""The public `Index`: building one, its files, and the cache of those built implicitly."""

from genx_metric.index.index import Index

__all__ = ["Index"]
