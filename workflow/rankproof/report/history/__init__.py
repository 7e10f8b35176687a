"""The page, the summary and the tables of a history."""
