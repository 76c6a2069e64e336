"""What is measured on a log and on its nulls."""
