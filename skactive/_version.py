"""The version, which lower layers need too."""

__version__ = "0.2.0.dev0"
