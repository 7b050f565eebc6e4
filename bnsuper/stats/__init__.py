"""Private: what the scores and the tests of independence compute from the rows. `Statistics` holds what they share."""
