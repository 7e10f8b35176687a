"""What ranks do, as plain data. The executor runs a program, and a reproducer prints one."""
