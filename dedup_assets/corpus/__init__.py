"""A snapshot's records, as the stages have left them."""
