"""What is tested and what is recorded. It imports nothing slow, since every rank needs it."""
