"""From tables to a verdict, groups of failures, and slow ranks and links."""
