"""Model in, draws out."""
