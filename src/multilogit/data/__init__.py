"""Files and frames to columns with labels, and the sources of blocks."""
