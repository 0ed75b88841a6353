SELECT leak_cuts.*
FROM leak_cuts
SEMI JOIN decontaminated_set AS kept ON leak_cuts.record = kept.record;
