"""Results as people read them: differences between texts and between runs, and the HTML report."""

REMOVALS = {
    "exact_removed": "exact copies",
    "near_dup_removed": "near copies",
    "containment_removed": "contained in another record",
    "semantic_removed": "paraphrases",
    "earlier_snapshot_removed": "copies of records in earlier snapshots",
    "decontam_removed": "evaluation leaks",
}
LAYERS = {"copies": "copies", "overlap": "13-grams and whole fields", "semantic": "paraphrases"}
