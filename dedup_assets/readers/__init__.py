"""Files in, Arrow tables out."""
