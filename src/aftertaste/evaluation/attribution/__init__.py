"""A recommender's accuracy, split by cause."""
