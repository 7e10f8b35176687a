"""What a hunt knows of cases: how to draw one, what sets it apart, and which are simpler. No ranks and no files."""
