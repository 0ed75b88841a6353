"""What people do with a result: label pairs, and fit settings to the labels."""
