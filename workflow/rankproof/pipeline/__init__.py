"""What the Snakefile and `rankproof run` share: opening a run in its folder, and the stages that the rules call."""
