from tagwire_cli import submit
from tagwire_cli.stand_in import stand_in

TAKES_PROGRAM = True

command = stand_in(submit.make_parser(), submit.main)
