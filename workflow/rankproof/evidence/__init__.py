"""Reading back what ranks and launchers wrote. Both the runner of a study and the collection use it."""
