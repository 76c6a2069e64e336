"""Trained models: making one, saving it, and asking it for lists."""
