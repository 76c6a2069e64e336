"""What the families of signals are made of."""
