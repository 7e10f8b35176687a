"""One adapter for each library under test."""
