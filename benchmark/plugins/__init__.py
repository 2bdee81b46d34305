"""Users' own code: a file named as `file.py:Class`, or a class in memory.

A plugin is known by a hash of its source and by a witness of what it computes. Workers load a copy
that is kept with the results, so an edit can neither reach a queued job nor pass for old results.
"""

from disbench.plugins.files import FilePlugin
from disbench.plugins.live import LivePlugin

Plugin = FilePlugin | LivePlugin

__all__ = ["FilePlugin", "LivePlugin", "Plugin"]
