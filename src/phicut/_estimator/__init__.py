"""From features to decisions: learn the scores, then tune the rule on held-out ones."""
