"""From a request to a plan. Nothing here looks at the machine: `resolve` is handed what the survey found."""
