from tagwire_cli import join
from tagwire_cli.stand_in import stand_in

TAKES_PROGRAM = True

command = stand_in(join.make_parser(), join.main)
