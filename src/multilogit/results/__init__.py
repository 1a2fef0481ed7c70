"""What fits and tests return, and the saved format."""
