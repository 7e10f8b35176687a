"""Timing two stacks against each other, in turns."""
