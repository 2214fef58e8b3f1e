from tagwire_cli.mpiexec import main

main()
