from tagwire_cli import run
from tagwire_cli.stand_in import stand_in

TAKES_PROGRAM = True

command = stand_in(run.make_parser(), run.main)
