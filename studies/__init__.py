"""The studies that ship with disbench."""
