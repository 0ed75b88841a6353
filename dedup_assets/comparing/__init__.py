"""Second tests: what a pair that passed on its shingles must also pass, judged on the two texts themselves."""
