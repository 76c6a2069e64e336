"""Files and tables to a `Log`, and back."""
