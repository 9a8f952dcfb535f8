from objecttwin.cli import main

main(prog_name="objecttwin")
