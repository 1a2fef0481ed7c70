"""One table model with a renderer for each format, the plots and the report page."""
