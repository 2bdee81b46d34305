"""What mkdocs.yml calls. MkDocs puts this folder on the path, so `docsite` can be imported."""

from docsite.pages import on_files

__all__ = ["on_files"]
