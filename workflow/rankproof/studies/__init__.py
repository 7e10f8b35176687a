"""The kinds of study, a folder for each. `rankproof.model.kinds` says what a folder may hold."""
