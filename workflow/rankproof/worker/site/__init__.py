"""What a rank finds around it: its cores and GPU, the libraries that it has loaded, and their settings."""
