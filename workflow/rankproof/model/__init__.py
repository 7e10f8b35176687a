"""What is tested and what is recorded. Standard library only, so that a bare rank can import it."""
