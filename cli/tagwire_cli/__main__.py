from tagwire_cli.main import main

main()
