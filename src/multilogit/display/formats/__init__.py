"""A renderer for each format: `file(table)` gives the bytes to save, and `render(table)` a text format's string."""
