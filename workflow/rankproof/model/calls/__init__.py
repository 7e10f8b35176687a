"""What a call can be: its collective, its elements, and where they lie."""
