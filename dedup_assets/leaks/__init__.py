"""Looking for evaluation items in training text: by their tokens, by their meaning, and through a judge."""
