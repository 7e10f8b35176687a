from rankproof.plan.job import Job


class Settings(Job):
    """Starting the ranks again and again."""

    name: str = "starts"
    """Its name in the report."""
    times: int = 2
    """How often."""
