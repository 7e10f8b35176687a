from rankproof.cli import main

main(prog_name="rankproof")
