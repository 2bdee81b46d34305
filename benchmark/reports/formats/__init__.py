"""A `Document` as text, CSV, Markdown, LaTeX or HTML. Each format escapes what users named."""
