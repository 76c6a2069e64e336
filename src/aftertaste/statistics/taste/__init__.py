"""Lasting taste: whether a user's earlier visits tell about their later ones."""
